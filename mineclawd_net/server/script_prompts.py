"""Requests that KubeJS scripts make. Nobody watches them, so they get few rights and few places."""

import logging
from uuid import UUID

from mineclawd_net.agent.tools.base import OPERATOR_LEVEL, Requester
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Prompt
from mineclawd_net.server import lines
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.game import Game
from mineclawd_net.server.peer import Peer
from mineclawd_net.server.request import Request, check_ready
from mineclawd_net.store.session import Session
from mineclawd_net.text import one_line
from mineclawd_net.wire.bridge import ScriptPrompt
from mineclawd_net.wire.frames import NIL

MAX_SCRIPT_REQUESTS = 3
ONE_SHOT_OWNER = "kubejs-oneshot"
"""All one-shots share its budget and its asset records."""

log = logging.getLogger(__name__)


async def run_script_prompt(game: Game, peer: Peer, player: UUID, prompt: ScriptPrompt) -> None:
    reference = prompt.session.strip()
    owner = (str(player) if player != NIL else "Server") if reference else ONE_SHOT_OWNER
    # Its commands run as the console, so the model needs the name to act on the session's player.
    seat = peer.seats.get(player)
    name = f"{seat.name}'s script" if seat and seat.name else "a script"
    caller = Caller(
        game, peer, player, Requester(owner, name, OPERATOR_LEVEL, is_script=True, is_console=True)
    )
    try:
        async with game.owner_lock(owner):
            await _start(caller, reference, one_line(prompt.request))
        game.last_script_refusal = ""
    except UserError as error:
        # A script in a tick handler asks twenty times a second.
        if str(error) != game.last_script_refusal:
            game.last_script_refusal = str(error)
            log.warning("%s: refused a script's prompt: %s", game.name, error)
            caller.chat(lines.refusal(f"A script's prompt was refused. {error}"))


async def _start(caller: Caller, reference: str, wish: str) -> None:
    game, sessions = caller.game, caller.game.dir.sessions
    if not wish:
        raise UserError("Its request is blank.")
    session, is_in_view = Session(caller.owner, ""), False
    if reference:
        if caller.owner in game.requests:
            raise UserError("The session's owner already has a request running.")
        found = await sessions.find(caller.owner, reference)
        if found is None:
            raise UserError(f"The player has no session {one_line(reference)}.")
        session, is_in_view = found, found is await sessions.active(caller.owner)
    if sum(request.caller.requester.is_script for request in game.requests.values()) >= MAX_SCRIPT_REQUESTS:
        raise UserError(f"Scripts may have only {MAX_SCRIPT_REQUESTS} requests running at a time.")
    check_ready(caller)
    Request(caller, session, Prompt(game.dir.redact(wish)), is_in_view=is_in_view).start()
