import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.markup.markdown import LOOKAHEAD_CHARS, clean, read
from mineclawd_net.markup.minedown import MineDownStream, escape, to_minedown
from tests.markup import overlay
from tests.markup.texts import texts

PROSE = [
    "It is day now. Anything else?",
    "snake_case, a_b_c and _private",
    "2 * 3 * 4 and 2*3*4",
    "salt & pepper && more &",
    "Really?? Yes.",
    "see [1] and [a [b] c] (twice)",
    "/tp @s ~ ~1 ~-2",
    "#1 in C#, -5 degrees, +3, >9000",
    "*.js and *.json",
    "https://example.com/a__b?x=1&b=2#top is the page",
    "1. first\n2. second\n\n  indented\n",
    "|x| is a size",
    "下雨了 😀",
]
CONVERSIONS = [
    ("**bold** and __bold__", "**bold** and **bold**"),
    ("*one* _two_ ~~three~~", "##one## ##two## ~~three~~"),
    ("***both***", "[both](bold italic)"),
    ("**bold *both***", "**bold **[both](bold italic)"),
    ("*it **both** it*", "##it ##[both](bold italic)## it##"),
    ("这是**重点**内容", "这是**重点**内容"),
    ("**2 * 3**", "**2 * 3**"),
    ("**a `**` b**", r"**a **[\*\*](gold bold)** b**"),
    ("run `/time set day`", "run [/time set day](gold)"),
    ("`` a`b ``", "[a`b](gold)"),
    ("## Plan\nnext", "**Plan**\nnext"),
    ("- a\n  * b\n+ **c**", "• a\n  • b\n• **c**"),
    ("> - quoted", "[│ ](gray)• quoted"),
    ("a\n* * *\nb", "a\n[────────────](gray)\nb"),
    ("[docs](https://a.org/x_(y))", "[docs](aqua underline) (https://a.org/x_(y))"),
    ("| A | B |\n|:--|--:|\n| 1 | a\\|b |", "**A** [│ ](gray)**B**\n1 [│ ](gray)a|b"),
    ("```js\nlet a\n\n# b\n```\n*c*", "&gold&let a\n\n&gold&# b\n##c##"),
    ("````\n```\n````\n", "&gold&```\n"),
    ("~~~\n- never closed", "&gold&- never closed"),
    (r"\*not\* C:\Users", r"*not* C:\\Users"),
    ("R&D, &6, §c", r"R\&D, \&6, \§c"),
    ("**never\nclosed**", "*\\*never\nclosed*\\*"),
    ("[x](run_command=/op me)", r"[x]\(run_command=/op me)"),
    ("a\r\nb\rc\u2028d", "a\nb\nc\u2028d"),
    ("hi\n\x01usr:op me\x1b[0m", "hi\nusr:op me[0m"),
]
CODE = ["&6Gold", "§c", "a[0](b)", "__init__", "2 ** 3 ** 4", "a ?? b ?? c", "## x ##", "\\n\\", "a.js/[&6"]


def streamed(parts):
    stream = MineDownStream()
    return "".join(map(stream.feed, parts)) + stream.finish()


@pytest.mark.parametrize(("markdown", "minedown"), [*zip(PROSE, PROSE, strict=True), *CONVERSIONS])
def test_conversion_whole_and_by_character(markdown, minedown):
    assert to_minedown(markdown) == minedown
    assert streamed(markdown) == minedown


@pytest.mark.parametrize("code", CODE)
@pytest.mark.parametrize("form", ["`{}`", "```\n{}"])
def test_code_stays_literal(code, form):
    assert overlay.glyphs(to_minedown(form.format(code))) == [(character, {"gold"}) for character in code]


def test_prose_is_not_held_back():
    stream = MineDownStream()
    for piece in ["Hello", ",", " snake_", "case", " 2 * ", "3?", " [1] ", "and/", "or", "\n", "Next", " ~1"]:
        assert stream.feed(piece) == piece


def test_a_span_is_sent_as_soon_as_it_is_settled():
    stream = MineDownStream()
    assert [stream.feed(piece) for piece in ["a *", "*b*", "*", " c"]] == ["a ", "", "", "**b** c"]


@pytest.mark.parametrize("opening", ["a **", "a `", "a [", "# ", "| ", "```", " " * 2 * LOOKAHEAD_CHARS])
def test_an_unclosed_mark_holds_a_bounded_amount(opening):
    text = opening + "x" * LOOKAHEAD_CHARS
    assert overlay.shown("".join(map(MineDownStream().feed, text))) == text


def test_a_finished_stream_starts_afresh():
    stream = MineDownStream()
    assert stream.feed("```\ncode &") + stream.finish() == "&gold&code &"
    assert stream.feed("# Title") + stream.finish() == "**Title**"


@pytest.mark.parametrize("unit", ["*a ", "[", "`a``", "_a ~~b ", "> ", "&", "\\", "[a](http://", "- ", "|"])
def test_long_lines_of_marks_convert_alike_in_pieces(unit):
    text = unit * 3000
    assert streamed(text[at : at + 7] for at in range(0, len(text), 7)) == to_minedown(text)


@given(texts("a.org/", "x" * (LOOKAHEAD_CHARS - 4)), st.lists(st.integers(0, 60)))
def test_output_does_not_depend_on_the_split(text, cuts):
    whole = to_minedown(text)
    assert streamed(text[a:b] for a, b in pairwise([0, *sorted(cuts), None])) == whole
    assert streamed(text) == whole


@given(texts())
def test_the_overlay_shows_what_was_read(text):
    minedown = to_minedown(text)
    assert overlay.shown(minedown) == "".join(run[0] for run in read(text))
    assert overlay.styles(minedown) <= {
        "bold",
        "italic",
        "strikethrough",
        "underline",
        "gold",
        "gray",
        "aqua",
    }
    assert minedown.replace("\n", "").isprintable()


@given(texts())
def test_escaped_text_stays_text(text):
    assert overlay.glyphs(escape(text)) == [(character, set()) for character in clean(text)]


@given(texts("a.org/", "https://a.org/"))
def test_an_address_at_worst_shows_a_backslash(text):
    assert not overlay.styles(escape(text))
    expected = "".join(run[0] for run in read(text))
    assert re.sub(r"\\(?=[(?])", "", overlay.shown(to_minedown(text))) == re.sub(r"\\(?=[(?])", "", expected)
