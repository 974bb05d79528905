"""Keeps keys and passwords out of any text that leaves the server or reaches the model."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

MASK = "********"
# A stream holds nothing back for so short a match, or every word ending in "s" would wait for "sk-".
_HARMLESS_PREFIX = 3


class Redactor:
    """The secrets of one game. A replaced key stays known, since it may still be valid."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self.telltale = re.compile("(?!)")
        """Finds the start of any secret, once there is too much of it to be harmless."""

    @property
    def secrets(self) -> Sequence[str]:
        return self._secrets

    def learn(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets if is_distinctive(secret) for form in (secret, quote(secret, ""))}
        self._secrets = sorted(forms.union(self._secrets), key=len, reverse=True)
        starts = (re.escape(secret[: _HARMLESS_PREFIX + 1]) for secret in self._secrets)
        self.telltale = re.compile("|".join(starts) or "(?!)")

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def unfinished(self, text: str) -> int:
        """The length of the longest end of `text` that could be the start of a secret."""
        longest = 0
        for secret in self._secrets:
            start = text.find(secret[0], -len(secret))
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1)
            if start >= 0:
                longest = max(longest, len(text) - start)
        return longest


class RedactedStream:
    """Redacts text that arrives in pieces, where a secret may lie across several."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._tail = ""

    def feed(self, piece: str) -> str:
        text = self._tail + piece
        if not self._redact.telltale.search(text):
            self._tail = text[-_HARMLESS_PREFIX:]
            return piece
        already_shown = min(len(self._tail), _HARMLESS_PREFIX)
        text = self._redact(text)
        self._tail = text[len(text) - self._redact.unfinished(text) :]
        return text[already_shown : len(text) - len(self._tail[_HARMLESS_PREFIX:])]

    def finish(self) -> str:
        held, self._tail = self._tail[_HARMLESS_PREFIX:], ""
        return held


def is_distinctive(secret: str) -> bool:
    # Local model servers take stand-in keys such as "x" or "ollama"; masking those would garble prose.
    return len(secret) >= (12 if secret.isalpha() else 6)
