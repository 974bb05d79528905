"""The messages that open the client's screens. Each fits its packet, however much there is to show.

Long histories take some milliseconds to convert, and nothing here changes its arguments, so
`open_sessions` and `open_history_book` can run in a thread.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import UNSET
from msgspec.structs import replace

from mineclawd_net.llm.messages import Reply, ToolResult
from mineclawd_net.markup import book
from mineclawd_net.markup.chat import Span, literal
from mineclawd_net.markup.markdown import tail
from mineclawd_net.markup.minedown import escape, to_minedown
from mineclawd_net.redaction import MASK
from mineclawd_net.store.asset import MAX_UNITS, Asset
from mineclawd_net.store.session import MAX_TITLE_UNITS, Session, SessionInfo
from mineclawd_net.store.settings import SETTINGS, Setting, Settings
from mineclawd_net.text import ELLIPSIS, cut, one_line, units
from mineclawd_net.wire import payloads
from mineclawd_net.wire.channels import (
    SCREEN_UNITS,
    OpenAssets,
    OpenConfig,
    OpenHistoryBook,
    OpenQuestion,
    OpenSessions,
)
from mineclawd_net.wire.message import to_json

MAX_HISTORY_ENTRIES = 300
MAX_PERSONA_LIST_UNITS = 16_000
# The transcript gets whatever the list of sessions leaves.
MAX_SESSION_LIST_UNITS = 200_000
MIN_CUT_ENTRY_CHARS = 200
MAX_NAME_UNITS = 255
MAX_SETTING_UNITS = 1_000
MAX_SYSTEM_PROMPT_UNITS = 4_096
MAX_QUESTION_UNITS = 400

OTHER = "Other"

Redact = Callable[[str], str]


def open_sessions(
    sessions: Iterable[SessionInfo],
    active: Session | None,
    persona: str,
    personas: Iterable[str],
    *,
    open_ui: bool,
    streamed: str = "",
    redact: Redact = str,
) -> OpenSessions:
    """`sessions` come newest first. `streamed` is the MineDown sent so far of a reply not yet in `active`."""
    entries = (
        payloads.SessionEntry(
            each.id,
            _label(redact(each.title), MAX_TITLE_UNITS),
            _label(each.token, MAX_NAME_UNITS),
            each.updated_at,
            each.active,
        )
        for each in sessions
        if _can_be_typed(each.id)
    )
    screen = payloads.Sessions(
        open_ui, *_header(active, persona, personas), _first(entries, MAX_SESSION_LIST_UNITS)
    )
    history = _transcript(active, streamed, redact, SCREEN_UNITS - _size(screen))
    return OpenSessions(to_json(replace(screen, history=tuple(history)[::-1])))


def open_assets(
    assets: Iterable[Asset], active: Session | None, persona: str, personas: Iterable[str]
) -> OpenAssets:
    """`assets` come newest first."""
    screen = payloads.Assets(True, *_header(active, persona, personas))
    entries = _first(map(_asset_entry, assets), SCREEN_UNITS - _size(screen))
    return OpenAssets(to_json(replace(screen, assets=entries)))


def open_history_book(session: Session, redact: Redact = str) -> OpenHistoryBook:
    updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated_at // 1000))
    entries = list(_latest(session))
    cover = [
        Span("MineClawd history\n\n", "dark_purple", bold=True),
        Span("Session\n", "dark_gray"),
        Span(_label(session.token, MAX_NAME_UNITS) + "\n"),
        Span("Updated\n", "dark_gray"),
        Span(updated + "\n"),
        Span("Entries\n", "dark_gray"),
        Span(str(len(entries))),
    ]
    redacted = ((from_assistant, redact(text)) for from_assistant, text in entries)
    pages = book.pages(cover, redacted, SCREEN_UNITS - _size(payloads.Book()))
    return OpenHistoryBook(to_json(payloads.Book(tuple(pages))))


def open_config(settings: Settings, broadcast_target: str) -> OpenConfig:
    """Keys go as placeholders. That is safe to save, since the screen sends back only what was changed."""
    shown = [setting for setting in SETTINGS if setting.name in payloads.Config.__struct_fields__]
    values = {setting.name: _config_value(setting, setting.value(settings)) for setting in shown}
    return OpenConfig(broadcast_target, to_json(replace(payloads.Config(), **values)))


def open_question(
    question_id: str, question: str, options: Sequence[str], *, other: bool = True
) -> OpenQuestion:
    """No deadline is sent, since the client's clock may be wrong."""
    # The client drops a blank question without a word.
    text = _label(question, MAX_QUESTION_UNITS) or "?"
    shown = (*map(literal, options), *([OTHER] if other else []))
    return OpenQuestion(to_json(payloads.Question(question_id, text, shown)))


def _header(
    active: Session | None, persona: str, personas: Iterable[str]
) -> tuple[str, str, tuple[str, ...]]:
    return (
        _label(active.id, MAX_NAME_UNITS) if active else "",
        _label(persona, MAX_NAME_UNITS),
        _first(filter(_can_be_typed, personas), MAX_PERSONA_LIST_UNITS),
    )


def _latest(session: Session | None) -> Iterator[tuple[bool, str]]:
    """From the newest back: whether the assistant wrote it, and the text."""
    entries = (
        (isinstance(message, Reply), message.text)
        for message in reversed(session.messages if session else [])
        if message.text and not isinstance(message, ToolResult) and not message.text.isspace()
    )
    return islice(entries, MAX_HISTORY_ENTRIES)


def _transcript(
    session: Session | None, streamed: str, redact: Redact, room: int
) -> Iterator[payloads.HistoryEntry]:
    """From the newest back. The last may be only the end of its message."""
    stored = (
        (from_assistant, redact(text), _reply_end if from_assistant else _prompt_end)
        for from_assistant, text in _latest(session)
    )
    for from_assistant, text, end_of in chain([(True, streamed, _streamed_end)] if streamed else [], stored):
        chars = min(len(text), room)
        while chars >= min(len(text), MIN_CUT_ENTRY_CHARS):
            mark = f"{ELLIPSIS}\n" if chars < len(text) else ""
            entry = payloads.HistoryEntry(from_assistant, mark + end_of(text, chars))
            if (size := _size(entry)) <= room:
                room -= size
                yield entry
                break
            # Escapes made it longer. Aiming a little low saves a third try.
            chars = int(chars * 0.9 * room / size)
        if chars < len(text):
            return


def _reply_end(markdown: str, chars: int) -> str:
    return to_minedown(tail(markdown, chars)).strip("\n")


def _prompt_end(text: str, chars: int) -> str:
    return escape(text[-chars:])


def _streamed_end(minedown: str, chars: int) -> str:
    # Half a line could start in the middle of an escape.
    return minedown if chars == len(minedown) else minedown[-chars:].partition("\n")[2]


def _asset_entry(asset: Asset) -> payloads.AssetEntry:
    entry = payloads.AssetEntry(
        asset.id,
        asset.category.value,
        entity_x=UNSET if asset.entity_x is None else asset.entity_x,
        entity_y=UNSET if asset.entity_y is None else asset.entity_y,
        entity_z=UNSET if asset.entity_z is None else asset.entity_z,
        updated_at_epoch_millis=asset.updated_at,
    )
    return replace(entry, **{name: _label(getattr(asset, name), limit) for name, limit in MAX_UNITS.items()})


def _config_value(setting: Setting, value: object) -> object:
    if not value or not isinstance(value, str):
        return value
    if setting.secret:
        return MASK
    limit = MAX_SYSTEM_PROMPT_UNITS if setting.name == "system_prompt" else MAX_SETTING_UNITS
    return _label(setting.show(value), limit)


def _label(text: str, limit: int) -> str:
    """One short line, with nothing that would get a player disconnected if it came back in a command."""
    return cut(literal(one_line(text)), limit, ELLIPSIS)


def _can_be_typed(name: str) -> bool:
    """Whether a command can name it. A cleaned name would not find it, so the others are left out."""
    return 0 < len(name) <= MAX_NAME_UNITS and literal(name) == name and "\n" not in name


def _first[T](items: Iterable[T], room: int) -> tuple[T, ...]:
    """As many as fit `room` units of a JSON array."""
    kept = []
    for item in items:
        room -= _size(item)
        if room < 0:
            break
        kept.append(item)
    return tuple(kept)


def _size(item: object) -> int:
    return units(to_json(item)) + len(",")
