"""The tool that runs a game command."""

import re
from typing import Annotated

from msgspec import Meta

from mineclawd_net.agent.tools.base import Context, GameCommand, Label, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.text import printable
from mineclawd_net.wire.bridge import Method

_LEADING_SLASHES = re.compile(r"^[\s/]+")


class ExecuteCommand(Tool, frozen=True):
    tool_name = "execute-command"
    description = "Run one Minecraft command as the player, and get its output."

    command: Annotated[str, Meta(description="Without the slash")]

    @property
    def line(self) -> str:
        return _LEADING_SLASHES.sub("", self.command).rstrip()

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        if context.game.offers(Method.RUN_COMMAND):
            return None
        return "No game is linked: no relay mod is connected, and RCON is off in server.properties."

    def label(self) -> Label:
        word = self.line.partition(" ")[0]
        return Label(f"Running /{word}", f"Ran /{word}", f"/{self.line}")

    def action(self, context: Context) -> GameCommand:
        if not self.line:
            raise UserError("The command is blank.")
        # What is judged, and shown for approval, has to be exactly what runs.
        if "\n" in self.line or printable(self.line) != self.line:
            raise UserError(
                "A command is one line with no control characters. Make one call for each command."
            )
        if (size := len(self.line.encode())) > context.game.max_command_bytes:
            raise UserError(f"The command has {size:,} bytes, and {context.game.max_command_bytes:,} fit.")
        return GameCommand(self.line)

    async def run(self, context: Context) -> str:
        await context.gamedir.undo.note(context.requester.owner, context.request_id, f"/{self.line}")
        outcome = await context.game.call(Method.RUN_COMMAND, self.line, level=context.level)
        result = "" if outcome.value is None else f"result: {outcome.value}\n"
        output = f"\n{outcome.text}" if outcome.text.strip() else " (none)"
        report = f"command: /{self.line}\n{result}output:{output}"
        if outcome.failed:
            raise UserError(report)
        return report


TOOLS = (ExecuteCommand,)
