"""Separates the text that people should see from reasoning that a model writes among it."""

import re

from mineclawd_net.llm.jsontext import mended

_NAMES = ("think", "thinking", "thought")
_TAGS = [f"<{slash}{name}>" for name in _NAMES for slash in ("", "/")]
_TAG = re.compile("|".join(_TAGS))
_LONGEST_TAG = max(map(len, _TAGS))


class VisibleText:
    """A reply's text, taken in pieces that may end inside a tag or a surrogate pair.

    A block of reasoning opens at the start of a line. Elsewhere the model is writing about the tag.
    """

    def __init__(self) -> None:
        self._shown: list[str] = []
        self._held = ""
        self._closing_tag = ""
        self._seen_tag = False
        self._leading = "\r\n"

    def feed(self, piece: str) -> str:
        """What can be shown now."""
        text = self._held + piece
        self._held = ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._held = text[:-1], text[-1]
        text = mended(text)
        if "<" not in text:
            return self._show(text)
        last = text.rfind("<", -_LONGEST_TAG)
        if last >= 0 and any(tag != text[last:] and tag.startswith(text[last:]) for tag in _TAGS):
            text, self._held = text[:last], text[last:] + self._held
        return self._show_around_tags(text)

    def finish(self) -> str:
        """What was held back, now that nothing follows it."""
        held, self._held = self._held, ""
        return self._show(mended(held))

    @property
    def whole(self) -> str:
        return "".join(self._shown)

    def _show_around_tags(self, text: str) -> str:
        shown = []
        start = 0
        for match in _TAG.finditer(text):
            shown.append(self._show(text[start : match.start()]))
            start, tag = match.end(), match[0]
            before = self._shown[-1][-1] if self._shown else "\n"
            if self._closing_tag:
                if tag == self._closing_tag:
                    self._closing_tag, self._leading = "", " \r\n"
            elif tag[1] != "/" and before == "\n":
                self._closing_tag = f"</{tag[1:]}"
            elif tag == "</think>" and not self._seen_tag and before != "`":
                # The chat template opened the block. What earlier pieces showed at least is not kept.
                shown.clear()
                self._shown.clear()
                self._leading = " \r\n"
            else:
                shown.append(self._show(tag))
            self._seen_tag = True
        shown.append(self._show(text[start:]))
        return "".join(shown)

    def _show(self, text: str) -> str:
        if self._leading:
            text = text.lstrip(self._leading)
        if self._closing_tag or not text:
            return ""
        self._leading = ""
        self._shown.append(text)
        return text
