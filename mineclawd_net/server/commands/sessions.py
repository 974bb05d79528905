"""The commands for sessions, their history, and personas."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Reply
from mineclawd_net.markup.chat import Span, from_markdown
from mineclawd_net.server import lines, screens
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.base import Subcommand, require_idle
from mineclawd_net.server.commands.paging import page_of
from mineclawd_net.store.session import Session
from mineclawd_net.text import ELLIPSIS, cut, one_line

HISTORY_ENTRIES_A_PAGE = 10
HISTORY_ENTRY_UNITS = 4_000


def local_time(epoch_ms: int) -> str:
    latest_s = 2**32  # A hand-edited time must not fail the whole list.
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(max(epoch_ms // 1000, 0), latest_s)))


async def _send_screen(caller: Caller, *, open_ui: bool) -> None:
    """It replaces the transcript, so a running request's text goes along and its stream is resumed."""
    gamedir, owner = caller.game.dir, caller.owner
    active = await gamedir.sessions.active(owner)
    listed = await gamedir.sessions.list(owner)
    persona, personas = gamedir.souls.active(owner).name, gamedir.souls.names()
    request = caller.game.requests.get(owner)
    stream = request.view.stream if request else None
    build = partial(
        screens.open_sessions,
        listed,
        active and replace(active, messages=active.messages.copy()),
        persona,
        personas,
        open_ui=open_ui,
        streamed="".join(stream.turn_so_far) if stream else "",
        redact=gamedir.redact,
    )
    # While a stream runs, nothing may be sent between reading its text and sending the screen.
    caller.send(build() if stream else await ambient.in_thread(build))
    if stream:
        stream.keep_generating()


@asynccontextmanager
async def _changing_view(caller: Caller) -> AsyncIterator[None]:
    """The overlay shows a change before it is granted, so it gets the true state after a refusal too."""
    try:
        yield
    finally:
        if caller.has_overlay:
            await _send_screen(caller, open_ui=False)


def _confirm(caller: Caller, text: str) -> None:
    if not caller.has_overlay:
        caller.say(text)


async def _find(caller: Caller, reference: str) -> Session:
    sessions = caller.game.dir.sessions
    session = await (sessions.find(caller.owner, reference) if reference else sessions.active(caller.owner))
    if session is None:
        raise UserError("You have no such session. /mineclawd sessions lists yours.")
    return session


async def _list(caller: Caller, page: str) -> None:
    if caller.has_overlay and not page:
        await _send_screen(caller, open_ui=True)
        return
    sessions = await caller.game.dir.sessions.list(caller.owner)
    if not sessions and not page:
        caller.say("You have no sessions yet. /mclawd and a wish starts one.")
        return
    shown, footer = page_of(sessions, page, "sessions list")
    entries = [
        span
        for each in shown
        for span in (
            lines.offer(f"\n{'*' if each.active else '-'} {one_line(each.id)}", f"sessions resume {each.id}"),
            Span(f" {one_line(each.title)}"),
            Span(f"  {local_time(each.updated_at)}  {one_line(each.token)}", "gray"),
        )
    ]
    caller.say(f"Sessions ({len(sessions)}), with * for the active one:", *entries, *footer)


async def _new(caller: Caller, _: str) -> None:
    async with _changing_view(caller):
        require_idle(caller)
        session = await caller.game.dir.sessions.create(caller.owner)
        _confirm(caller, f"Started the session {session.token}.")


async def _resume(caller: Caller, reference: str) -> None:
    sessions = caller.game.dir.sessions
    async with _changing_view(caller):
        session = await _find(caller, reference)
        if session is not await sessions.active(caller.owner):
            require_idle(caller)
            await sessions.activate(session)
        _confirm(caller, f"The active session is {session.token}.")


async def _remove(caller: Caller, reference: str) -> None:
    require_idle(caller)
    sessions = caller.game.dir.sessions
    session = await _find(caller, reference)
    await sessions.remove(session)
    caller.game.standing_yes.pop((caller.owner, session.id), None)
    active = await sessions.active(caller.owner)
    caller.say(
        f"Removed {session.token}. ", f"The active session is {active.token}." if active else "None is left."
    )


async def _repair(caller: Caller, reference: str) -> None:
    require_idle(caller)
    session = await _find(caller, reference)
    if session.repaired:
        await caller.game.dir.sessions.save(session)
        caller.say(f"Repaired the history of {session.token}.")
    else:
        caller.say(f"The history of {session.token} needs no repair.")


async def _references(caller: Caller, typed: str) -> Iterable[str]:
    sessions = await caller.game.dir.sessions.list(caller.owner)
    return [reference for each in sessions for reference in (each.id, each.token)]


async def _history(caller: Caller, page: str) -> None:
    gamedir = caller.game.dir
    session = await gamedir.sessions.active(caller.owner)
    if session is None:
        caller.say("You have no session yet. /mclawd and a wish starts one.")
    elif caller.has_screens and not page:
        still = replace(session, messages=session.messages.copy())
        caller.send(await ambient.in_thread(screens.open_history_book, still, gamedir.redact))
    else:
        newest_first = session.visible()[::-1]
        shown, footer = page_of(newest_first, page, "history", HISTORY_ENTRIES_A_PAGE)
        caller.say(f"History of {session.token} ({len(newest_first)} entries):", *footer)
        for message in reversed(shown):
            text = cut(gamedir.redact(message.text), HISTORY_ENTRY_UNITS, ELLIPSIS)
            if isinstance(message, Reply):
                caller.chat([Span("MineClawd: ", "light_purple", bold=True), *from_markdown(text)])
            else:
                caller.chat([Span("You: ", "yellow", bold=True), Span(one_line(text))])


async def _persona(caller: Caller, name: str) -> None:
    souls = caller.game.dir.souls
    if name:
        async with _changing_view(caller):
            require_idle(caller)
            soul = await souls.select(caller.owner, name)
            _confirm(caller, f"Your persona is now {soul.name}.")
    else:
        choices = [lines.offer(f" [{one_line(each)}]", f"persona {each}") for each in souls.names()]
        caller.say(f"Your persona is {souls.active(caller.owner).name}.\nPersonas:", *choices)


async def _personas(caller: Caller, typed: str) -> Iterable[str]:
    return caller.game.dir.souls.names()


SUBCOMMANDS = (
    Subcommand("sessions list", _list, "List your sessions", "[page]", aliases=("sessions",)),
    Subcommand("sessions new", _new, "Start an empty session", aliases=("new",)),
    Subcommand("sessions resume", _resume, "Go back to a session", "<session>", _references),
    Subcommand("sessions remove", _remove, "Delete a session", "<session>", _references),
    Subcommand(
        "sessions repair",
        _repair,
        "Save a session with its unanswered tool calls closed",
        "[session]",
        _references,
    ),
    Subcommand("history", _history, "Show the active session, as a book if you have the mod", "[page]"),
    Subcommand("persona", _persona, "List the personas, or choose one", "[name]", _personas),
)
