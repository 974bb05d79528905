"""How a relay runs the server's calls."""

import itertools
from uuid import UUID

from mineclawd_net.conformance.case import Cases, NotRun, check
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.relay_stage import RelayStage
from mineclawd_net.text import ELLIPSIS
from mineclawd_net.wire.bridge import Call, Method, Result, Status
from mineclawd_net.wire.channels import TEXT_UNITS
from mineclawd_net.wire.frames import NIL

TIME_LIMIT_MS = 5_000
STALL_MS = 1_000
ECHO = "conformance echo 1 hello"

cases = Cases()
_ids = itertools.count(200)


def _command(peer: Peer, command: str, player: UUID, level: int = 4, limit_ms: int = TIME_LIMIT_MS) -> int:
    call_id = next(_ids)
    peer.send(Call(call_id, limit_ms, level, Method.RUN_COMMAND, (command,)), player)
    return call_id


async def _result(peer: Peer, call_id: int, player: UUID, status: Status) -> Result:
    what = f"a result with the id {call_id} and the call's UUID"
    result = await peer.expect(Result, player, lambda result: result.id == call_id, what=what)
    check(result.status == status, f"Expected the status {status} ({status.name}), not {result.status}.")
    return result


@cases.add("C1")
async def values_and_output(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    calls = {value: _command(peer, f"conformance echo {value} héllo 世界", player) for value in (7, 0, -3)}
    failing = _command(peer, "conformance fail no such thing", player)
    for value, call_id in calls.items():
        result = await _result(peer, call_id, player, Status.DONE)
        check((result.value, result.lines) == (value, ("héllo 世界",)), f"For {value}, it was {result}.")
    result = await _result(peer, failing, player, Status.FAILED)
    check(result.lines == ("no such thing",), f"The failure's lines are {result.lines}.")
    await stage.trial.until(lambda: len(host.reports("ran", player)) >= 4, "four `ran` reports")
    await peer.sync()
    check(len(host.reports("ran", player)) == 4, "A call ran twice.")
    check(not peer.seen(Result, player), "A call got two results.")


@cases.add("C2")
async def lower_of_the_two_levels(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join(level=4)

    async def runs_at(wanted: int, caller: UUID, level: int) -> None:
        await _result(peer, _command(peer, ECHO, caller, level), caller, Status.DONE)
        ran = await host.expect("ran", caller)
        check(ran == (str(wanted), ECHO), f"Expected the call to run at level {wanted}, but it was {ran}.")

    await runs_at(2, player, 2)
    await runs_at(4, NIL, 4)
    await runs_at(2, NIL, 2)
    await host.order("level", player, 3)
    await runs_at(3, player, 4)
    await host.leave(player)
    await runs_at(3, player, 4)


@cases.add("C3")
async def call_below_level_two(stage: RelayStage) -> None:
    peer = await stage.link()
    if Method.RUN_COMMAND not in stage.hello.methods:
        raise NotRun("The relay does not offer run_command.")
    await _result(peer, _command(peer, ECHO, NIL, level=1), NIL, Status.DENIED)


@cases.add("C3")
async def player_who_has_lost_their_rights(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join(level=4)
    await host.order("level", player, 1)
    await _result(peer, _command(peer, ECHO, player), player, Status.DENIED)
    await host.leave(player)
    await _result(peer, _command(peer, ECHO, player), player, Status.DENIED)
    check(not host.reports("ran", player), "The command ran all the same.")


@cases.add("C4")
async def method_that_was_not_offered(stage: RelayStage) -> None:
    peer = await stage.link()
    peer.send(Call(call_id := next(_ids), TIME_LIMIT_MS, 4, "from_the_future", ("x",)))
    await _result(peer, call_id, NIL, Status.UNSUPPORTED)


@cases.add("C5", once=True)
async def call_that_cannot_start_in_time(stage: RelayStage) -> None:
    peer, host = await stage.game()
    player = await host.join()
    await host.order("stall", STALL_MS)
    await _result(peer, _command(peer, "conformance echo 1 late", player, 4, 50), player, Status.EXPIRED)
    await _result(peer, _command(peer, ECHO, player), player, Status.DONE)
    await host.expect("ran", player, 4, ECHO)
    check(not host.reports("ran", player), "The expired call ran.")


@cases.add("T4", once=True)
async def line_of_output_too_long_for_its_field(stage: RelayStage) -> None:
    peer, _ = await stage.game()
    result = await _result(peer, _command(peer, f"conformance flood 1 {TEXT_UNITS}", NIL), NIL, Status.DONE)
    text = "".join(result.lines)
    check(text.endswith(ELLIPSIS), f"The line that was cut does not end with {ELLIPSIS}.")
    check(not {"?", "\ufffd"} & set(text), "The cut fell inside a character.")


@cases.add("T4", once=True)
async def output_too_long_for_a_frame(stage: RelayStage) -> None:
    peer, _ = await stage.game()
    result = await _result(peer, _command(peer, "conformance flood 100 10000", NIL), NIL, Status.DONE)
    check("".join(result.lines).endswith(ELLIPSIS), f"The output that was cut does not end with {ELLIPSIS}.")
    await peer.sync()
