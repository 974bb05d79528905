"""The commands for seeing what the agent has done, and for taking it back."""

from collections.abc import Sequence
from datetime import timedelta

import trio

from mineclawd_net import __version__
from mineclawd_net.agent.kubejs.install import reload_helper
from mineclawd_net.agent.tools.base import OWNER_LEVEL
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Usage
from mineclawd_net.markup.chat import Span
from mineclawd_net.server.access import access_for
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.base import Subcommand, require_idle
from mineclawd_net.server.commands.sessions import local_time
from mineclawd_net.server.game import Game
from mineclawd_net.server.sync import sync_dynamic_content
from mineclawd_net.text import ELLIPSIS, cut, one_line

AUDIT_ENTRIES = 20
MAX_AUDIT_ENTRIES = 200
MAX_LISTED = 20
LINE_UNITS = 200


def _line(text: str) -> str:
    return cut(one_line(text), LINE_UNITS, ELLIPSIS)


def _bullets(heading: str, items: Sequence[str], color: str | None = None) -> list[Span]:
    more = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    listed = "".join(f"\n- {_line(item)}" for item in [*items[:MAX_LISTED], *more])
    return [Span(f"\n{heading}{listed}", color)] if items else []


async def _undo(caller: Caller, _: str) -> None:
    require_idle(caller)
    game = caller.game
    undone = await game.dir.undo.revert(
        caller.owner, may_change_scripts=caller.requester.level >= OWNER_LEVEL
    )
    if undone is None:
        caller.say("There is nothing to undo.")
        return
    await sync_dynamic_content(game)
    caller.say(
        "Undid your last request." if undone.reverted else "Nothing of your last request could be reverted.",
        *_bullets("Reverted:", undone.reverted),
        *_bullets("Left as it is, since it was changed afterwards:", undone.kept, "yellow"),
        *_bullets("Cannot be reverted:", undone.irreversible, "yellow"),
    )
    await caller.audit("undo", "; ".join(undone.reverted), "; ".join(undone.kept))
    if undone.scripts_changed:
        try:
            await reload_helper(access_for(caller))
        except UserError as error:
            caller.say(Span(f"The game keeps the old scripts until you run /reload. {error}", "yellow"))


async def _audit(caller: Caller, count: str) -> None:
    if count not in ("", *map(str, range(1, MAX_AUDIT_ENTRIES + 1))):
        raise UserError(f"Give a number of entries from 1 to {MAX_AUDIT_ENTRIES}.")
    # Other people's prompts are private, unless they chose to broadcast them.
    owner = None if caller.requester.level >= OWNER_LEVEL else caller.owner
    entries = await caller.game.dir.audit.latest(int(count or AUDIT_ENTRIES), owner)
    spans = [
        span
        for each in entries
        for span in (
            Span(f"\n{local_time(each.at)} {_line(each.name)} {_line(each.event)}", "gray"),
            Span(f" {_line(' → '.join(filter(None, (each.action, each.detail))))}", hover=each.detail[:1000]),
        )
    ]
    caller.say("The latest of the audit log:" if entries else "The audit log is empty.", *spans)


def _tokens(usage: Usage) -> str:
    return f"{usage.total:,} ({usage.input_tokens:,} in, {usage.output_tokens:,} out)"


async def _usage(caller: Caller, _: str) -> None:
    gamedir, owner = caller.game.dir, caller.owner
    session = await gamedir.sessions.active(owner)
    budget = gamedir.settings.current().daily_token_budget
    caller.say(
        "Tokens that you have used:",
        f"\nSession {session.token}: {_tokens(session.usage)}" if session else "",
        f"\nToday (UTC): {_tokens(gamedir.usage.today(owner))}",
        f" of {budget:,}" if budget else "",
        f"\nIn all: {_tokens(gamedir.usage.total(owner))}",
    )


def _since(start: float) -> timedelta:
    return timedelta(seconds=int(trio.current_time() - start))


def _way_into(game: Game) -> str:
    if relay := game.linked_relay:
        versions = " ".join(filter(None, (relay.facts.minecraft, relay.facts.loader))) or "version unknown"
        return f"a relay at {relay.address} ({versions}), players online: {len(relay.seats) - 1}"
    return (
        "no relay is linked, and RCON is off" if game.rcon.unavailable() else "RCON, since no relay is linked"
    )


async def _status(caller: Caller, _: str) -> None:
    game = caller.game
    settings = game.dir.settings.current()
    model = settings.model if settings.provider == "openai" else settings.vertex_model
    running = [
        f"{each.caller.requester.name}, for {_since(each.started_at)}" for each in game.requests.values()
    ]
    caller.say(
        f"mineclawd-net {__version__} is serving {game.name}. Uptime: {_since(game.started_at)}",
        f"\nGame link: {_way_into(game)}",
        f"\nTerminals: {sum(not peer.is_game_link for peer in game.peers)}",
        f"\nModel: {_line(model)} ({settings.provider})",
        *(_bullets(f"Running requests: {len(running)}", running) or [Span("\nRunning requests: 0")]),
        Span(f"\n{game.dir.settings.problem}" if game.dir.settings.problem else "", "yellow"),
    )


SUBCOMMANDS = (
    Subcommand("undo", _undo, "Revert your last request's scripts, placeholders and asset records"),
    Subcommand("audit", _audit, "Show the latest actions: yours, or at level 4 everyone's", "[count]"),
    Subcommand("usage", _usage, "Show how many tokens you have used"),
    Subcommand("status", _status, "Show the links, the running requests and the uptime"),
)
