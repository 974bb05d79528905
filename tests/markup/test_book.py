import json

import pytest

from mineclawd_net.markup.book import pages
from mineclawd_net.markup.chat import Span
from mineclawd_net.text import units

LIMIT = 262_144


def book(*entries, limit=LIMIT):
    return pages([Span("Cover")], reversed(entries), limit)


def words(page):
    return "".join(part["text"] for part in page["extra"])


def test_a_short_conversation():
    cover, page = book((False, "**rain** §c"), (True, "**Done**: `x` [a](http://b)"))
    assert words(cover) == "Cover"
    assert page["extra"] == [
        {"text": "You: ", "color": "dark_blue", "bold": True},
        {"text": "**rain** \u2e39c\n\n"},
        {"text": "MineClawd: ", "color": "dark_purple", "bold": True},
        {"text": "Done", "bold": True},
        {"text": ": "},
        {"text": "x", "color": "dark_red"},
        {"text": " "},
        {"text": "a", "underlined": True},
        {"text": " (http://b)\n"},
    ]


def test_an_empty_conversation_says_so():
    assert "Nothing has been said" in words(book()[1])


@pytest.mark.parametrize(
    ("text", "full_page"),
    [
        ("m" * 900, "m" * 19 * 14),
        ("i" * 2000, "i" * 57 * 14),
        ("**" + "m" * 900 + "**", "m" * 16 * 14),
        ("字" * 900, "字" * 12 * 14),
        ("mmmmmmmm " * 99, "mmmmmmmm " * 2 * 14),
        ("a\n" * 99, "a\n" * 14),
    ],
)
def test_a_page_holds_fourteen_wrapped_lines_and_nothing_is_lost(text, full_page):
    body = [words(page) for page in book((True, text))[1:]]
    assert body[1] == full_page
    assert "".join(body) == f"MineClawd: {text.strip().strip('*')}\n"


@pytest.mark.parametrize("filler", ["word " * 200, "😀" * 500, "*i* `l` " * 300, "long\n" * 1_000_000])
def test_the_oldest_text_gives_way(filler):
    result = book((False, "first"), *[(True, filler)] * 299, (False, "last"))
    assert 20 < len(result) <= 100
    assert units(json.dumps(result, ensure_ascii=False, separators=(",", ":"))) <= LIMIT
    assert "did not fit" in words(result[0])
    assert "first" not in words(result[1])
    assert words(result[-1]).endswith("You: last\n")


def test_entries_that_cannot_fit_are_not_read():
    entries = iter([(True, "word " * 2000)] * 300)
    pages([Span("Cover")], entries, LIMIT)
    assert len(list(entries)) > 290


def test_code_stays_literal_when_its_start_is_dropped():
    last = book((True, "```\n" + "__a__\n" * 20_000 + "```\n**end**"))[-1]
    assert words(last).endswith("__a__\nend\n")
