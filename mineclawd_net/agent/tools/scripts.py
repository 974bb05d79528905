"""The tools that run KubeJS code, manage the agent's script files and reload the game."""

import re
from datetime import UTC, datetime
from typing import ClassVar

from mineclawd_net.agent.kubejs import instant
from mineclawd_net.agent.kubejs.reload import (
    ScriptReport,
    can_reload,
    reload_failed,
    reload_scripts,
    request_reload,
)
from mineclawd_net.agent.tools.base import Context, Label, ScriptAction, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.paging import PAGE_UNITS, page_of
from mineclawd_net.store.scripts import script_bytes
from mineclawd_net.store.undo import Kind
from mineclawd_net.text import ELLIPSIS, cut
from mineclawd_net.wire.bridge import Method

MAX_WARNINGS = 10

_COUNTS_ERRORS = re.compile(r"with [1-9]\d* errors")
_NO_KUBEJS = "This game does not have KubeJS."
_PATH_ALIASES = {"file": "path", "filename": "path", "file_path": "path", "script_path": "path"}


class ApplyInstantScript(Tool, frozen=True, kw_only=True):
    tool_name = "apply-instant-server-script"
    description = "Run KubeJS code once and get its last value. In scope: source, server, level, player."
    tool_aliases = ("kubejs_eval",)
    argument_aliases: ClassVar[dict[str, str]] = {"script": "code"}
    uses_scripts = True
    changes_scripts = True

    code: str

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        if not context.game.offers(Method.RUN_COMMAND):
            return "No game is linked."
        return None if context.gamedir.scripts.may_have_kubejs(context.game.facts) else _NO_KUBEJS

    def label(self) -> Label:
        return Label("Running a script", "Ran a script")

    def action(self, context: Context) -> ScriptAction:
        instant.encode(self.code)
        return ScriptAction("run this script", self.code)

    async def run(self, context: Context) -> str:
        note = f"the instant script {self.code}"
        await context.gamedir.undo.note(context.requester.owner, context.request_id, note)
        return await instant.run_script(self.code, context.gamedir, context.game, context.level)


class _FileTool(Tool, frozen=True, kw_only=True):
    argument_aliases = _PATH_ALIASES
    uses_scripts = True

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        scripts = context.gamedir.scripts
        return None if scripts.may_have_kubejs(context.game.facts) or scripts.has_folder() else _NO_KUBEJS


class ListScripts(_FileTool, frozen=True, kw_only=True):
    tool_name = "list-server-scripts"
    description = "List your lasting scripts."

    page: int = 1

    def label(self) -> Label:
        return Label("Listing the scripts", "Listed the scripts")

    async def run(self, context: Context) -> str:
        files = await context.gamedir.scripts.list()
        lines = [
            f"- {file.name} ({file.size} bytes, "
            f"modified {datetime.fromtimestamp(file.modified_s, UTC):%Y-%m-%dT%H:%MZ})"
            for file in files
        ]
        return page_of("\n".join((f"Scripts: {len(files)}", *lines)), self.page)


class ReadScript(_FileTool, frozen=True, kw_only=True):
    tool_name = "read-server-script"
    description = "Read a lasting script."

    path: str
    page: int = 1

    def label(self) -> Label:
        return Label("Reading a script", "Read a script", self.path)

    async def run(self, context: Context) -> str:
        scripts = context.gamedir.scripts
        name = scripts.name_of(self.path)
        text = await scripts.read(name)
        return page_of(text, self.page) if text.strip() else f"{name} is empty."


class WriteScript(_FileTool, frozen=True, kw_only=True):
    tool_name = "write-server-script"
    description = "Save a lasting script, such as lamp.js. Then call reload-game."
    argument_aliases = _PATH_ALIASES | {"code": "content"}
    changes_scripts = True

    path: str
    content: str

    def label(self) -> Label:
        return Label("Writing a script", "Wrote a script", self.path)

    def action(self, context: Context) -> ScriptAction:
        script_bytes(self.content)
        return ScriptAction(f"write the script {context.gamedir.scripts.name_of(self.path)}", self.content)

    async def run(self, context: Context) -> str:
        name = context.gamedir.scripts.name_of(self.path)
        data = script_bytes(self.content)
        async with context.gamedir.undo.changing(context.requester.owner, context.request_id) as change:
            await change(Kind.SCRIPT, (name,), data)
        loads = name.endswith((".js", ".ts"))
        advice = "It takes effect after reload-game." if loads else "KubeJS runs only files that end in .js."
        return f"Wrote {name} ({len(data)} bytes). {advice}"


class DeleteScript(_FileTool, frozen=True, kw_only=True):
    tool_name = "delete-server-script"
    description = "Delete a lasting script."
    changes_scripts = True

    path: str

    def label(self) -> Label:
        return Label("Deleting a script", "Deleted a script", self.path)

    def action(self, context: Context) -> ScriptAction:
        return ScriptAction(f"delete the script {context.gamedir.scripts.existing(self.path)}")

    async def run(self, context: Context) -> str:
        async with context.gamedir.undo.changing(context.requester.owner, context.request_id) as change:
            name = context.gamedir.scripts.existing(self.path)
            await change(Kind.SCRIPT, (name,), None)
        return f"Deleted {name}. It stays active until reload-game."


class ReloadGame(Tool, frozen=True, kw_only=True):
    tool_name = "reload-game"
    description = "Reload scripts and data packs, and report script errors."
    uses_scripts = True

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        return None if can_reload(context.game) else "No game is linked."

    def label(self) -> Label:
        return Label("Reloading the game", "Reloaded the game")

    async def run(self, context: Context) -> str:
        game, root = context.game, context.gamedir.root
        if context.gamedir.scripts.has_kubejs(game.facts):
            return _judge(await reload_scripts(game, root, context.level))
        # On Bukkit and its heirs a bare `reload` restarts every plugin, which they advise against.
        command = "minecraft:reload" if (root / "bukkit.yml").exists() else "reload"
        outcome = await request_reload(game, context.level, command)
        if reload_failed(outcome):
            raise UserError(f"The reload failed: {outcome.text}")
        return "Reloaded the data packs. KubeJS was not found, so no script was checked."


def _judge(report: ScriptReport) -> str:
    warnings = [f"Warning: {warning}" for warning in report.warnings[:MAX_WARNINGS]]
    if report.errors or _COUNTS_ERRORS.search(report.summary):
        lines = [f"The scripts have errors. {report.summary}".strip(), *report.errors, *warnings]
        raise UserError(cut("\n".join(lines), PAGE_UNITS, ELLIPSIS))
    if not report.summary:
        return "The game took the reload, but KubeJS logged nothing, so script errors could not be checked."
    verdict = "Reloaded with no script errors." if report.finished else "The reload did not report its end."
    return "\n".join((f"{verdict} {report.summary}", *warnings))


class SyncCommandTree(Tool, frozen=True, kw_only=True):
    tool_name = "sync-command-tree"
    description = "Resend the command list to players."
    uses_scripts = True

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        return (
            None if context.game.offers(Method.SYNC_COMMAND_TREE) else "This needs a relay mod in the game."
        )

    def label(self) -> Label:
        return Label("Updating the command list", "Updated the command list")

    async def run(self, context: Context) -> str:
        outcome = await context.game.call(Method.SYNC_COMMAND_TREE, level=context.level)
        if outcome.failed:
            raise UserError(f"The game could not send the command list: {outcome.text}")
        return f"Sent the command list. Players reached: {outcome.value}."


TOOLS = (ApplyInstantScript, ListScripts, ReadScript, WriteScript, DeleteScript, ReloadGame, SyncCommandTree)
