"""Tools run directly, on a temporary gameDir, against a game that answers as it is told."""

import inspect
import json

from msgspec import structs

from mineclawd_net.agent.game import Outcome
from mineclawd_net.agent.tools import assets, dynamic, scripts
from mineclawd_net.agent.tools.arguments import read_call
from mineclawd_net.agent.tools.base import Context, Requester
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import Settings
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.facts import Facts

TOOLS = {tool.tool_name: tool for module in (scripts, assets, dynamic) for tool in module.TOOLS}
OWNER = "3f2b8c1e-7a44-4d09-9b6e-51c0de7a11a1"


class FakeGame:
    def __init__(self):
        self.facts = Facts(kubejs="2001.6.5", dedicated=False)
        self.max_command_bytes = 32_767
        self.answers = {Method.RUN_COMMAND: lambda line: Outcome(value=1)}
        self.calls = []
        self.levels = set()

    def offers(self, method):
        return method in self.answers

    async def call(self, method, *arguments, level, time_limit_s=30):
        self.calls.append((method.value, *arguments))
        self.levels.add(level)
        answer = self.answers[method](*arguments)
        return await answer if inspect.isawaitable(answer) else answer


class Bench:
    def __init__(self, root):
        self.root = root
        self.game = FakeGame()
        self.settings = Settings()
        self.request_id = "r1"
        self.session_id = "1a2b"
        self.restart()

    def restart(self):
        self.gamedir = GameDir(self.root)

    def context(self, owner=OWNER):
        return Context(
            Requester(owner, "Alex", 4),
            self.request_id,
            self.session_id,
            self.gamedir,
            self.settings,
            self.game,
            ask=None,
            level=4,
        )

    def tell(self, **facts):
        self.game.facts = structs.replace(self.game.facts, **facts)

    def offered(self):
        return {name for name, tool in TOOLS.items() if not tool.unavailable(self.context())}

    async def run(self, tool_name, /, owner=OWNER, **arguments):
        tool = read_call(TOOLS[tool_name], json.dumps(arguments))
        assert tool.label().running
        tool.action(self.context(owner))
        return await tool.run(self.context(owner))

    async def undo(self, owner=OWNER):
        return await self.gamedir.undo.revert(owner, may_change_scripts=True)

    async def payload(self):
        return json.loads(await self.gamedir.dynamic.payload(self.settings, self.game.facts))

    def put(self, relative, data):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    def script(self, name):
        return self.root / "kubejs/server_scripts/mineclawd" / name
