"""Changing one member of a JSON5 object while the rest of its text stays as it was typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Comments match without the group. An unclosed string ends with its line: broken text is searched too.
_TOKEN = re.compile(
    r"""//[^\r\n]* | /\*.*?(?:\*/|\Z)
    | ( "(?:[^"\\\r\n]|\\\r\n|\\.)*+"? | '(?:[^'\\\r\n]|\\\r\n|\\.)*+'? | [{}\[\]:,] | [^\s{}\[\]:,"'/]+ )""",
    re.VERBOSE | re.DOTALL,
)
_LINE_BREAK = re.compile(r"\r\n?|\n")


class Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if token[1]]


def members(text: str) -> Iterator[Member]:
    """The members of the outermost object, in order, as far as they can be made out."""
    tokens = _tokens(text)
    depth = 0
    key = value = None
    for index, token in enumerate(tokens):
        if depth == 1 and key and value and token[0] in (",", "}"):
            yield Member(key[0].strip("\"'"), key.start(), value.start(), tokens[index - 1].end())
            key = value = None
        elif depth == 1 and not key and token[0] == ":" and index + 1 < len(tokens):
            key, value = tokens[index - 1], tokens[index + 1]
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
    if key and value:
        yield Member(key[0].strip("\"'"), key.start(), value.start(), len(text))


def is_blank(text: str) -> bool:
    """Whether there is nothing but comments and white space."""
    return not any(token[1] for token in _TOKEN.finditer(text))


def with_member(text: str, key: str, value: str, spellings: set[str]) -> str:
    """`text`, a valid object, with the JSON text `value` under `key`, which replaces its `spellings`."""
    text = _without_trailing_commas(text)
    found = [member for member in members(text) if member.key in spellings]
    for member in reversed(found):
        name = text[member.start : member.value_start].replace(member.key, key, 1)
        text = text[: member.start] + name + value + text[member.end :]
    return text if found else _appended(text, f'"{key}": {value}')


def _without_trailing_commas(text: str) -> str:
    # The mod's later releases do not start if there is one.
    tokens = _tokens(text)
    for index in reversed(range(1, len(tokens))):
        if tokens[index][0] in ("}", "]") and tokens[index - 1][0] == ",":
            text = text[: tokens[index - 1].start()] + text[tokens[index - 1].end() :]
    return text


def _appended(text: str, member: str) -> str:
    *_, last, brace = _tokens(text)
    line_break = found[0] if (found := _LINE_BREAK.search(text)) else "\n"
    indent = found[1] if (found := re.search(r"[\r\n]([ \t]+)\S", text)) else "  "
    comma = "" if last[0] == "{" else ","
    comments = text[last.end() : brace.start()].rstrip()
    head, tail = text[: last.end()], text[brace.start() :]
    return f"{head}{comma}{comments}{line_break}{indent}{member}{line_break}{tail}"
