"""Fits a conversation into the model's context. What is stored is never trimmed, only what is sent."""

import logging
from collections.abc import Awaitable, Callable, Sequence

import msgspec

from mineclawd_net.llm.errors import ModelError
from mineclawd_net.llm.messages import Message, Prompt, Reply, ToolResult
from mineclawd_net.store.session import Session, Summary

BYTES_PER_TOKEN = 3.5
TOKENS_PER_MESSAGE = 6
SHARE_FOR_INPUT = 0.85
SHARE_KEPT_BY_A_TRIM = 0.5
"""Trimming well below the limit keeps the history's start, and so the provider's cache, for many rounds."""
SHARE_AFTER_OVERFLOW = 0.7
MIN_ROOM_TOKENS = 500
MAX_SUMMARY_CHARS = 4_000
TRANSCRIPT_ENTRY_CHARS = 1_200

log = logging.getLogger(__name__)


def estimate_tokens(text: str) -> int:
    return int((len(text) if text.isascii() else len(text.encode("utf-8", "replace"))) / BYTES_PER_TOKEN)


def head_and_tail(text: str, limit: int) -> str:
    """`text` in at most `limit` characters, with its middle left out."""
    if len(text) <= limit:
        return text
    gap = f"\n[… the middle of {len(text):,} characters is left out …]\n"
    half = max(limit - len(gap), 0) // 2
    return text[:half] + gap + text[len(text) - half :]


class Window:
    """The part of one session that is sent during one request."""

    def __init__(self, session: Session, summarise: Callable[[str], Awaitable[str]]) -> None:
        self._session = session
        self._summarise = summarise
        stored = session.summary
        self._summary = stored if stored and stored.covers <= len(session.messages) else Summary("", 0)
        self._learned_limit = float("inf")
        self.sent_tokens = 0

    async def fit(self, context_tokens: int, fixed_tokens: int) -> list[Message]:
        """The messages to send beside `fixed_tokens` of system prompt and tool schemas."""
        limit = min(context_tokens, self._learned_limit)
        room = max(int(limit * SHARE_FOR_INPUT) - fixed_tokens, MIN_ROOM_TOKENS)
        messages = self._messages()
        tokens = _count(messages, room)
        if tokens > room:
            await self._trim(room)
            messages = _squeezed(self._messages(), room)
            tokens = sum(map(_tokens, messages))
        self.sent_tokens = fixed_tokens + tokens
        return messages

    def shrink(self, stated_limit: int | None) -> None:
        """The provider found the last messages too long."""
        self._learned_limit = min(stated_limit or float("inf"), self.sent_tokens * SHARE_AFTER_OVERFLOW)

    def _messages(self) -> list[Message]:
        stored, start = self._session.messages, self._summary.covers
        if not start:
            return list(stored)
        kept = stored[start:]
        if not kept or not isinstance(kept[0], Prompt):
            # The cut is in the middle of a request, whose wish the model still has to see.
            wishes = (each for each in reversed(stored[:start]) if isinstance(each, Prompt))
            kept.insert(0, next(wishes, Prompt("Go on.")))
        recap = self._summary.text or "(no summary could be made)"
        return [Prompt(f"[The start of this session is left out. Summary: {recap}]"), Reply("Noted."), *kept]

    async def _trim(self, room: int) -> None:
        stored, old = self._session.messages, self._summary
        start = _start_of_what_fits(stored, old.covers, int(room * SHARE_KEPT_BY_A_TRIM))
        if start <= old.covers:
            return
        self._summary = Summary(old.text, start)
        try:
            text = await self._summarise(_transcript(old.text, stored[old.covers : start], room))
        except ModelError as error:
            log.warning("Could not summarise session %s: %s", self._session.id, error)
            return
        if text.strip():
            chars = min(MAX_SUMMARY_CHARS, room)
            self._session.summary = self._summary = Summary(head_and_tail(text.strip(), chars), start)


def _tokens(message: Message) -> int:
    tokens: int | None = message.__dict__.get("tokens")
    if tokens is None:
        calls = (
            "".join(call.name + call.arguments for call in message.calls)
            if isinstance(message, Reply)
            else ""
        )
        tokens = message.__dict__["tokens"] = TOKENS_PER_MESSAGE + estimate_tokens(message.text + calls)
    return tokens


def _count(messages: Sequence[Message], room: int) -> int:
    """Their tokens, counted no further than past `room`."""
    total = 0
    for message in messages:
        total += _tokens(message)
        if total > room:
            break
    return total


def _start_of_what_fits(messages: Sequence[Message], earliest: int, room: int) -> int:
    """Never between a call and its result. The newest turn stays, unless its own calls are too long."""
    start, used = len(messages), 0
    for index in range(len(messages) - 1, earliest - 1, -1):
        message = messages[index]
        used += _tokens(message)
        is_newest = start == len(messages)
        if used > room and not is_newest:
            break
        if is_newest and isinstance(message, Reply) and _tokens(message) > room:
            break
        if not isinstance(message, ToolResult):
            start = index
    return start


def _squeezed(messages: list[Message], room: int) -> list[Message]:
    """Shorten the longest prompts and results until all fit. A reply may be signed, so it stays whole."""
    share = room
    while _count(messages, room) > room and share > 2 * TOKENS_PER_MESSAGE:
        share = int(share * SHARE_AFTER_OVERFLOW)
        messages = [each if isinstance(each, Reply) else _shortened(each, share) for each in messages]
    return messages


def _shortened(message: Message, tokens: int) -> Message:
    if _tokens(message) <= tokens:
        return message
    text = head_and_tail(message.text, len(message.text) * tokens // _tokens(message))
    return msgspec.structs.replace(message, text=text)


def _transcript(earlier_summary: str, messages: Sequence[Message], room: int) -> str:
    """As many of the newest `messages` as fit, each cut short."""
    entries = []
    room -= estimate_tokens(earlier_summary)
    for message in reversed(messages):
        match message:
            case Prompt():
                entry = f"Operator: {message.text}"
            case Reply():
                calls = "".join(f"\n{call.name} {call.arguments}" for call in message.calls)
                entry = f"Agent: {message.text}{calls}"
            case ToolResult():
                entry = f"Result: {message.text}"
        entries.append(head_and_tail(entry, TRANSCRIPT_ENTRY_CHARS))
        room -= estimate_tokens(entries[-1])
        if room < 0:
            break
    if earlier_summary:
        entries.append(f"Summary of what came before: {earlier_summary}")
    return "\n".join(reversed(entries))
