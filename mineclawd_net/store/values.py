"""The kinds of value that a setting can have: how each is typed, stored and shown.

A value that does not fit raises `ValueError`, whose message completes "<the setting> must be ...".
It never repeats the value, which may be a key pasted in the wrong place.
"""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from mineclawd_net.redaction import MASK

EMPTY = "<empty>"
# The end of a key is shown, to tell two keys apart, only if that gives away little of it.
MIN_KEY_CHARS_FOR_HINT = 20
URL_SECRET = re.compile(r"(?:(?<=[?&]key=)|(?<=[?&]api[-_]key=))[^&#]+|(?<=:)[^/:@]+(?=@)")


class Kind:
    """Plain text, and the base of the other kinds."""

    suggestions: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return "text"

    def parse(self, text: str) -> Any:
        """The value of what a person typed, already trimmed."""
        return text

    def read(self, stored: object) -> Any:
        """The value of what the file holds. A quoted number or an unquoted name is as good as the other."""
        if isinstance(stored, dict | list):
            raise ValueError(self.description)
        return self._read_text(stored if isinstance(stored, str) else json.dumps(stored))

    def _read_text(self, text: str) -> Any:
        return self.parse(text.strip())

    def stored(self, value: Any) -> object:
        return value

    def show(self, value: Any) -> str:
        return str(value) or EMPTY


class Prose(Kind):
    suggestions = ("default",)

    def parse(self, text: str) -> str:
        return "" if text.lower() == "default" else text

    def _read_text(self, text: str) -> str:
        return text if text.strip() else ""

    def show(self, value: str) -> str:
        return value or "<default>"


class Key(Kind):
    @property
    def description(self) -> str:
        return "a key, with no spaces or quotes"

    def parse(self, text: str) -> str:
        if not re.fullmatch(r"[!#-&(-~]*", text):
            raise ValueError(self.description)
        return text

    def _read_text(self, text: str) -> str:
        return text.strip()

    def show(self, value: str) -> str:
        if not value:
            return EMPTY
        return MASK + value[-4:] if len(value) >= MIN_KEY_CHARS_FOR_HINT else MASK


class Url(Kind):
    @property
    def description(self) -> str:
        return "an http:// or https:// address"

    def parse(self, text: str) -> str:
        try:
            url = urlsplit(text)
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in text
        except ValueError:
            usable = False
        if text and not usable:
            raise ValueError(self.description)
        return text

    def _read_text(self, text: str) -> str:
        # A bad address in the file fails the requests that use it, and need not keep the server down.
        return text.strip()

    def show(self, value: str) -> str:
        return URL_SECRET.sub(MASK, value) or EMPTY


@dataclass
class Whole(Kind):
    least: int
    most: int
    clamped: bool = False
    """Whether a number in the file is moved into the range, and not refused."""

    @property
    def description(self) -> str:
        return f"a whole number from {self.least:,} to {self.most:,}"

    def parse(self, text: str) -> int:
        number = self._number(text)
        if not self.least <= number <= self.most:
            raise ValueError(self.description)
        return number

    def _read_text(self, text: str) -> int:
        text = text.strip().removesuffix(".0")
        return min(max(self._number(text), self.least), self.most) if self.clamped else self.parse(text)

    def _number(self, text: str) -> int:
        if not re.fullmatch(r"[+-]?(\d{1,18}|\d{1,3}([,_]\d{3}){1,5})", text):
            raise ValueError(self.description)
        return int(text.replace(",", ""))


class Choice[T](Kind):
    """One of a few values. Each has its spellings, separated by spaces, the usual one first."""

    def __init__(self, spellings: dict[T, str]) -> None:
        self._names = {value: words.split()[0] for value, words in spellings.items()}
        self._values = {word: value for value, words in spellings.items() for word in words.split()}
        self.suggestions = tuple(self._names.values())

    @property
    def description(self) -> str:
        return f"{', '.join(self.suggestions[:-1])} or {self.suggestions[-1]}"

    def parse(self, text: str) -> T:
        word = re.sub("[_ ]", "-", text.strip().lower())
        if word not in self._values:
            raise ValueError(self.description)
        return self._values[word]

    def stored(self, value: T) -> object:
        """The name of the mod's Java constant."""
        return value.upper().replace("-", "_") if isinstance(value, str) else value

    def show(self, value: T) -> str:
        return self._names[value]


class Words(Kind):
    """Command words or host names. They are typed with commas or spaces between them."""

    @property
    def description(self) -> str:
        return "a list of words"

    def parse(self, text: str) -> tuple[str, ...]:
        words = (word.lstrip("/") for word in re.split(r"[\s,]+", text.lower()))
        unique = tuple(dict.fromkeys(filter(None, words)))
        # Quotes or brackets would make a rule that never matches, and nobody would notice.
        if not all(re.fullmatch(r"[\w.:/?+-]+|\[[0-9a-f:.]+\](:\d+)?", word) for word in unique):
            raise ValueError(f"{self.description}, such as one, two")
        return unique

    def read(self, stored: object) -> tuple[str, ...]:
        if isinstance(stored, str):
            return self.parse(stored)
        if not isinstance(stored, list) or not all(isinstance(word, str) for word in stored):
            raise ValueError(self.description)
        if any(" " in word.strip() for word in stored):
            raise ValueError("a list of single words")
        return self.parse(",".join(stored))

    def show(self, value: tuple[str, ...]) -> str:
        return ", ".join(value) or EMPTY


BOOLEAN = Choice({True: "true 1 yes on", False: "false 0 no off"})
