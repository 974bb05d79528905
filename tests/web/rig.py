"""Runs a tool directly, on a game that answers from a table."""

from mineclawd_net.agent.game import Outcome
from mineclawd_net.agent.tools.base import Context, Requester
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import Settings
from mineclawd_net.wire.facts import Facts

HTML = {"content-type": "text/html"}
TEXT = {"content-type": "text/plain"}
# Nothing can listen on port 0, so a test that forgets its server reaches nobody.
_NOWHERE = "http://127.0.0.1:0"


class TableGame:
    facts = Facts()
    max_command_bytes = 32_767

    def __init__(self, **answers):
        self._answers = answers

    def offers(self, method):
        return method in self._answers

    async def call(self, method, *arguments, level, time_limit_s=30):
        answer = self._answers[method]
        return answer if isinstance(answer, Outcome) else Outcome(lines=tuple(answer))


def context_for(root, game=None, **settings):
    loopback = {
        "tavily_endpoint": _NOWHERE,
        "modrinth_endpoint": _NOWHERE,
        "fetch_private_hosts": ("127.0.0.1",),
    }
    return Context(
        requester=Requester("Server", "Server", 4),
        request_id="r1",
        session_id="",
        gamedir=GameDir(root),
        settings=Settings(**loopback | settings),
        game=game or TableGame(),
        ask=None,
    )


def always(status, body=b"", headers=None):
    return lambda exchange: exchange.respond(status, body, headers)
