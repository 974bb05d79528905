import json
import re

import pytest
from hypothesis import given

from mineclawd_net.markup.chat import Click, Span, from_markdown, render
from mineclawd_net.text import units
from tests.markup.texts import texts


def link(text, url):
    return Span(text, "aqua", underlined=True, hover=url, click=Click("open_url", url))


def plain(markdown):
    return "".join(text for _, text in render(from_markdown(markdown), ""))


def parts(spans, version=""):
    [(component, _)] = render(spans, version)
    return json.loads(component)["extra"]


@pytest.mark.parametrize(
    ("markdown", "spans"),
    [
        ("", []),
        ("```js\n**a**\n```", [Span("**a**", "gold")]),
        ("two\nlines &6", [Span("two\nlines &6")]),
        ("**b** *i*", [Span("b", bold=True), Span(" "), Span("i", italic=True)]),
        ("~~s~~`__c__`", [Span("s", strikethrough=True), Span("__c__", "gold")]),
        ("[docs](https://a.org/ü|%)", [link("docs", "https://a.org/%C3%BC%7C%25")]),
        ("(http://a.org/x_(y)).", [Span("("), link("http://a.org/x_(y)", "http://a.org/x_(y)"), Span(").")]),
        ("`http://a.org`", [Span("http://a.org", "gold")]),
        ("a [x](/op me) [y](file:///etc)", [Span("a [x](/op me) [y](file:///etc)")]),
        ("§kx\x1b\u202e", [Span("\u2e39kx")]),
    ],
)
def test_spans(markdown, spans):
    assert from_markdown(markdown) == spans


@pytest.mark.parametrize(
    "line",
    ["<Steve> hi", "[Server] hi", "  <Steve> hi", "\u200b\u3164<Steve> hi", "`<`Steve> hi", r"\[Rcon] hi"],
)
@pytest.mark.parametrize("before", ["", "Done.\n", "Done.\r", "Done.\u2028", "```\n"])
def test_a_line_cannot_pass_for_another_speaker(before, line):
    shown = plain(before + line).split("\n")[-1]
    assert shown.startswith("│ ") or shown[0] in "`\\"
    assert shown.endswith(" hi")


def test_a_console_sees_the_address_of_a_link_once():
    assert plain("[the **docs**](https://a.org), https://b.org") == "the docs (https://a.org), https://b.org"


@given(texts("https://a.org/", "[Server]"))
def test_untrusted_text_can_only_open_the_links_it_shows(text):
    [(component, shown)] = render(from_markdown(text), "")
    assert "§" not in component + shown
    assert shown.replace("\n", "").isprintable()
    assert not re.search(r"^ *(<Steve>|\[Server\])", shown, re.MULTILINE)
    for part in json.loads(component).get("extra", []):
        if click := part.get("clickEvent"):
            assert click == {"action": "open_url", "value": part["hoverEvent"]["contents"]}
            assert click["value"].startswith("https://")


@pytest.mark.parametrize("version", ["", "unknown", "1.20.1", "1.21", "1.21.4", "1.9", "24w46a"])
def test_the_older_component_format(version):
    assert parts([Span("Go", "red", hover="Tip", click=Click("run_command", "/a"))], version) == [
        {
            "text": "Go",
            "color": "red",
            "hoverEvent": {"action": "show_text", "contents": "Tip"},
            "clickEvent": {"action": "run_command", "value": "/a"},
        }
    ]


@pytest.mark.parametrize("version", ["1.21.5", "1.21.10", "1.21.5-pre1", "26.1", "26.1-snapshot-2", "25w14a"])
@pytest.mark.parametrize(
    ("action", "key"),
    [
        ("run_command", "command"),
        ("suggest_command", "command"),
        ("copy_to_clipboard", "value"),
        ("open_url", "url"),
    ],
)
def test_the_newer_component_format(version, action, key):
    assert parts([Span("Go", hover="Tip", click=Click(action, "x"))], version) == [
        {
            "text": "Go",
            "hover_event": {"action": "show_text", "value": "Tip"},
            "click_event": {"action": action, key: "x"},
        }
    ]


def test_any_span_is_made_harmless():
    [part] = parts([Span("§ca\x07", hover="§cb\ud800", click=Click("suggest_command", "/c §c\nd"))])
    assert part["text"] == "\u2e39ca"
    assert part["hoverEvent"]["contents"] == "\u2e39cb"
    assert part["clickEvent"]["value"] == "/c \u2e39c d"


def test_no_spans_make_a_valid_component():
    assert list(render([Span("")], "")) == [('{"text":""}', "")]


@pytest.mark.parametrize(
    "spans",
    [
        [Span("😀" * 70_000)],
        [Span("字" * 70_000)],
        [Span('"\n' * 100_000)],
        [Span("x", "red", bold=True, hover="y")] * 9_000,
        [Span('"' * 50_000, hover='"' * 200_000, click=Click("copy_to_clipboard", "😀" * 200_000))],
    ],
)
def test_long_text_is_split_within_every_limit_and_none_is_lost(spans):
    messages = list(render(spans, "1.21.1"))
    assert len(messages) > 1
    assert "".join(text.removeprefix("…") for _, text in messages) == "".join(span.text for span in spans)
    for component, text in messages:
        assert units(component) <= 262_144
        assert units(text) <= 32_767
        extra = json.loads(component)["extra"]
        assert "".join(part["text"] for part in extra) == text
        for part in extra:
            assert 3 * max(units(part["text"]), units(part.get("clickEvent", {}).get("value", ""))) <= 65_535
