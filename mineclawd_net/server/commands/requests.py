"""The commands that start, steer and end a request."""

from collections.abc import Iterable

from mineclawd_net import ambient
from mineclawd_net.agent import policy
from mineclawd_net.agent.tools.base import OWNER_LEVEL
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Prompt
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.base import Subcommand, fixed, require_idle
from mineclawd_net.server.question import Asking
from mineclawd_net.server.request import Request, check_ready


async def _prompt(caller: Caller, wish: str) -> None:
    require_idle(caller)
    check_ready(caller)
    gamedir = caller.game.dir
    prompt = Prompt(gamedir.redact(wish))
    session = await gamedir.sessions.active(caller.owner)
    if session is None:
        session = await gamedir.sessions.create(
            caller.owner, prompt, provider=gamedir.settings.current().provider
        )
    Request(caller, session, prompt).start()


async def _stop(caller: Caller, whose: str) -> None:
    game = caller.game
    if whose.lower() == "all":
        policy.require_level(caller.requester, OWNER_LEVEL, "stop everyone's requests")
        requests = list(game.requests.values())
    elif whose:
        raise UserError("Use /mineclawd stop, or /mineclawd stop all.")
    else:
        seen = game.requests_seen_by(caller.player)
        requests = [
            each for each in seen if each.caller.owner == caller.owner or each.caller.requester.is_script
        ]
    for request in requests:
        request.cancel()
    for request in requests:
        await request.finished.wait()
    count = len(requests)
    caller.say(
        "Nothing is running." if not count else "Stopped." if count == 1 else f"Stopped {count} requests."
    )


async def _retry(caller: Caller, token: str) -> None:
    require_idle(caller)
    session = await caller.game.dir.sessions.active(caller.owner)
    retry = session.retry if session else None
    if session is None or retry is None:
        raise UserError("The active session has no failed request to retry.")
    if token.lower() not in ("", retry.token):
        raise UserError("That is not the retry token of the active session's last request.")
    if ambient.now_ms() > retry.expires_at:
        raise UserError("That retry token has expired. Send the prompt again.")
    check_ready(caller)
    Request(caller, session, Prompt(retry.prompt)).start(resume=retry.resume)


async def _retry_tokens(caller: Caller, typed: str) -> Iterable[str]:
    session = await caller.game.dir.sessions.active(caller.owner)
    return [session.retry.token] if session and session.retry else []


def _open_question(caller: Caller) -> Asking | None:
    request = caller.game.requests.get(caller.owner)
    return request.view.asking if request else None


async def _choose(caller: Caller, argument: str) -> None:
    asking = _open_question(caller)
    choice, _, question_id = argument.lower().partition(" ")
    if asking is None:
        if choice:
            raise UserError("No question is waiting for your answer.")
        caller.say("No question is waiting for your answer.")
    elif question_id.strip() not in ("", asking.id):
        raise UserError("That answer was for an earlier question. /mineclawd choose shows the open one.")
    elif choice:
        asking.choose(choice)
    else:
        asking.show_in_chat(caller)


async def _choices(caller: Caller, typed: str) -> Iterable[str]:
    asking = _open_question(caller)
    return asking.choices if asking else []


SUBCOMMANDS = (
    Subcommand("prompt", _prompt, "Start a request, as /mclawd does", "<wish>"),
    Subcommand("stop", _stop, "End your request, or everyone's", "[all]", fixed("all")),
    Subcommand("retry", _retry, "Go on with a request that failed", "[token]", _retry_tokens),
    Subcommand(
        "choose",
        _choose,
        "Answer the open question, or show it again",
        "[number|other|skip|cancel]",
        _choices,
    ),
)
