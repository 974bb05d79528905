import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.markup.chat import render
from mineclawd_net.server import lines
from mineclawd_net.terminal.conversation import Ending, command_for
from mineclawd_net.terminal.history import MAX_LINES, PrivateHistory, without_keys
from mineclawd_net.terminal.markdown import MAX_OPEN_CHARS, Blocks
from mineclawd_net.terminal.screen import RichScreen
from mineclawd_net.wire.bridge import Chat

ANSWER = """# Plan

First *line*
second line

1. One

2. Two
   - nested

```js
let a = 1

let b = 2
```

| Item | Count |
|---|---|
| torch | 16 |

#1 is no heading.
"""


def shown(markdown, step=7, width=60):
    screen = RichScreen()
    screen.console.file, screen.console.width = io.StringIO(), width
    for start in range(0, len(markdown), step):
        screen.write(markdown[start : start + step])
    screen.end(Ending.DONE, "")
    return re.sub(r"\x1b\[[0-9;]*m", "", screen.console.file.getvalue())


def filled_lines(text):
    return [line for line in text.split("\n") if line]


@given(st.integers(1, 60))
def test_an_answer_looks_the_same_however_it_was_split(step):
    assert filled_lines(shown(ANSWER, step)) == filled_lines(shown(ANSWER, len(ANSWER)))


def test_finished_blocks_leave_the_live_area():
    blocks = Blocks()
    assert [each.source for each in blocks.feed("One.\n\nTwo.\nThr")] == ["One.\n\n"]
    assert blocks.open.source == "Two.\nThr"


@pytest.mark.parametrize("unit", ["word ", "x", "- item\n", "\n", "> quote\n", "| a | b |\n|-|-|\n"])
def test_the_open_block_stays_small(unit):
    blocks = Blocks()
    for _ in range(20):
        list(blocks.feed(unit * 400))
        assert len(blocks.open.source) <= MAX_OPEN_CHARS


@pytest.mark.parametrize("lead", ["", "1. Step:\n"])
@pytest.mark.parametrize("count", [*range(205, 275, 3), 700])
def test_long_code_stays_code_and_what_follows_does_not(lead, count):
    code = [f"**x{number:03}**" for number in range(count)]
    indent = "   " if lead else ""
    fenced = "".join(f"{indent}{line}\n" for line in ["```", *(f"{each} +" for each in code), "```"])
    text = shown(f"{lead}{fenced}\nAnd then a **closing** remark of some length.", step=40)
    assert re.findall(r"\*\*x\d+\*\*", text) == code
    assert text.endswith("\nAnd then a closing remark of some length.\n")


def test_a_long_list_keeps_its_numbers():
    text = shown("".join(f"{number}. item{number}\n" for number in range(1, 500)), step=50)
    assert re.findall(r"(\d+) item(\d+)", text) == [(str(number),) * 2 for number in range(1, 500)]


def test_text_stays_text():
    text = shown("[red]a[/red] :smile: <player> &#x202e;b [here](https://example.org/x)\n\n[1]: note")
    assert text == "[red]a[/red] :smile: <player> b here (https://example.org/x)\n\n[1]: note\n"


def test_an_action_is_shown_whole_and_behind_its_bar():
    screen = RichScreen()
    screen.console.file, screen.console.width = io.StringIO(), 20
    action = f"say [b]{'x' * 40} and more words\n\n  second line"
    for component, plain in render(lines.spoken("Yes?", *lines.quoted(action)), ""):
        screen.say(Chat(0, component, plain))
    heading, *rows = screen.console.file.getvalue().splitlines()
    assert (heading, {row[0] for row in rows}) == ("Yes?", {"│"})
    assert "".join("".join(row[1:].split()) for row in rows) == "".join(action.split())


def test_a_narrow_table_loses_nothing():
    text = shown("| Id |\n|---|\n| a_very_long_item_identifier_indeed |\n", width=20)
    assert "a_very_long_item_identifier_indeed" in "".join(text.split())


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("make it day", "mclawd make it day"),
        ("/undo", "mineclawd undo"),
        ("/mineclawd sessions new", "mineclawd sessions new"),
        ("/mclawd stop the rain", "mclawd stop the rain"),
    ],
)
def test_what_a_line_means(typed, command):
    assert command_for(typed) == command


@pytest.mark.parametrize(
    "line",
    [
        "/config api-key hunter2",
        "/MineClawd  CONFIG vertex_api_key hunter2",
        "mineclawd config key hunter2",
        "/config api-kye hunter2",
        "/confg api-key hunter2hunter2",
        "/config endpoint https://me:hunter2@example.org/v1",
        "use sk-proj-hunter2hunter2hunter2 please",
    ],
)
def test_a_key_is_neither_shown_nor_kept(tmp_path, line):
    history = PrivateHistory(tmp_path / "history")
    history.append_string(line)
    assert "hunter2" not in without_keys(line)
    assert history.get_strings() == history.load_history_strings() == []


def test_history_is_bounded_and_survives_damage(tmp_path):
    path = tmp_path / "history"
    path.write_bytes(b"\xff[broken")
    PrivateHistory(path).append_string("/config model small")
    assert PrivateHistory(path).load_history_strings() == ["/config model small"]
    path.write_text(str(["old"] * MAX_LINES).replace("'", '"'))
    PrivateHistory(path).append_string("new\nlines")
    assert PrivateHistory(path).load_history_strings() == ["new\nlines", *["old"] * (MAX_LINES - 1)]
