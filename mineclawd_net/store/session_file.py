"""One session's file, in the mod's format."""

import codecs
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from mineclawd_net.llm.messages import Message, ToolResult, Usage
from mineclawd_net.store import files, history
from mineclawd_net.store.history import History
from mineclawd_net.store.session import UNTITLED, Retry, Session, Summary, clean_title, slug, visible
from mineclawd_net.store.settings import Provider

HISTORY_KEYS: dict[Provider, str] = {"openai": "openAiHistory", "vertex-ai": "vertexHistory"}


class Header(Struct, frozen=True, rename="camel"):
    """All that a listing needs. Reading it skips over the histories."""

    id: str | int | None = None
    title: str | int | None = None
    created_at: int | None = None
    updated_at: int | None = None
    title_generated: bool | None = None

    @classmethod
    def parse(cls, data: bytes) -> Header:
        return msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=cls, strict=False)

    def session(self, owner: str, stamp: files.Stamp) -> Session:
        """A session without its messages. The id is as the file claims it, and may be blank."""
        title = clean_title(str(self.title or ""))
        created_at = stamp[0] // 1_000_000 if self.created_at is None else self.created_at
        return Session(
            owner,
            "" if self.id is None else str(self.id).strip().lower(),
            title,
            title != UNTITLED if self.title_generated is None else self.title_generated,
            created_at,
            created_at if self.updated_at is None else self.updated_at,
        )


class SessionFile:
    """Where a session lives, and the parts of its file that a save must carry over."""

    def __init__(self, path: Path, stamp: files.Stamp = (0, 0, 0)) -> None:
        self.path = path
        self.stamp = stamp
        self._unknown: dict[str, bytes] = {}
        self._histories: dict[Provider, list[bytes]] = {provider: [] for provider in HISTORY_KEYS}
        self._system_entries: dict[Provider, history.Entry] = {provider: {} for provider in HISTORY_KEYS}

    def parse(self, owner: str, data: bytes) -> Session:
        session = Header.parse(data).session(owner, self.stamp)
        members = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=dict[str, Raw])
        read: list[History] = []
        for provider, key in HISTORY_KEYS.items():
            entries = msgspec.json.decode(members.pop(key, b"null"), type=list[Raw] | None) or []
            one = History(provider, entries)
            read.append(one)
            self._system_entries[provider] = one.system_entry
            self._histories[provider] = one.entries
        written = _ours(members, "provider", str)
        longer, shorter = sorted(
            read,
            key=lambda each: (len(visible(each.messages)), len(each.messages), each.provider == written),
            reverse=True,
        )
        session.messages = _one_conversation(longer.messages, shorter.messages)
        history.share_entries(session.messages, shorter.messages)
        session.provider, session.system_prompt = longer.provider, longer.system_prompt
        merged = session.messages is not longer.messages
        session.repaired = longer.repaired or (merged and shorter.repaired)
        session.usage = _ours(members, "usage", Usage) or Usage()
        session.retry = _ours(members, "retry", Retry)
        summary = _ours(members, "summary", Summary)
        # A summary counts messages, so it holds only for the history that it was saved with.
        if summary and longer.provider == written and not merged and summary.covers <= len(session.messages):
            session.summary = summary
        self._unknown = {key: bytes(raw) for key, raw in members.items()}
        return session

    def write(self, session: Session) -> None:
        title = clean_title(session.title)
        known: dict[str, Any] = {
            "id": session.id,
            "title": title,
            "titleSlug": slug(title),
            "createdAt": session.created_at,
            "updatedAt": session.updated_at,
            "titleGenerated": session.title_generated,
            "provider": session.provider if session.messages else None,
            "usage": session.usage if session.usage.total else None,
            "summary": session.summary,
            "retry": session.retry,
        }
        system = self._system_entries[session.provider]
        entries = history.encode(session.provider, session.system_prompt, system, session.messages)
        histories = self._histories | {session.provider: entries}

        header = files.mod_json({key: value for key, value in known.items() if value is not None})
        pieces = [header.removesuffix(b"\n}")]
        for provider, key in HISTORY_KEYS.items():
            pieces.append(f',\n  "{key}": ['.encode())
            if histories[provider]:
                # Joining the entries here would copy a long history twice.
                separated = [b",\n    "] * (2 * len(histories[provider]) - 1)
                separated[::2] = histories[provider]
                pieces += (b"\n    ", *separated, b"\n  ")
            pieces.append(b"]")
        for key, raw in self._unknown.items():
            if key not in known:
                pieces += (b",\n  ", files.mod_json(key), b": ", raw)
        self.stamp = files.write_atomic(self.path, b"".join([*pieces, b"\n}"]))
        self._histories = histories


def _ours[T](members: dict[str, Raw], key: str, shape: type[T]) -> T | None:
    """A member that we added. A session does without it, so a bad one is passed over."""
    try:
        return msgspec.json.decode(members[key], type=shape) if key in members else None
    except msgspec.DecodeError:
        return None


def _one_conversation(longer: list[Message], shorter: list[Message]) -> list[Message]:
    """`longer` itself if it has all that people saw of `shorter`; else both, with their common start once."""
    remaining = map(_gist, visible(longer))
    if all(_gist(message) in remaining for message in visible(shorter)):
        return longer
    common = 0
    while common < min(len(longer), len(shorter)) and _gist(longer[common]) == _gist(shorter[common]):
        common += 1
    # A call must stay beside its results.
    while any(
        isinstance(each, ToolResult) for each in longer[common : common + 1] + shorter[common : common + 1]
    ):
        common -= 1
    return longer[:common] + shorter[common:] + longer[common:]


def _gist(message: Message) -> tuple[type[Message], str]:
    return type(message), message.text.strip()
