"""The doctor's checks. They only read, and take no lock, so a running server never notices."""

import os
import shlex
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

import trio

from mineclawd_net.client import connect
from mineclawd_net.errors import UserError
from mineclawd_net.llm.client import open_model_client
from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.messages import Prompt, ToolSchema
from mineclawd_net.llm.model import Model
from mineclawd_net.rcon import Rcon
from mineclawd_net.store.bridge_file import bridge_path, read_bridge_file
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.jars import read_mods
from mineclawd_net.store.settings import Settings
from mineclawd_net.store.values import Url
from mineclawd_net.terminal.status import Status, read_status

STATUS_WITHIN_S = 3
MODEL_WITHIN_S = 180

_PROBE = ToolSchema(
    "execute-command",
    "Run one Minecraft command.",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)
_PROBE_INSTRUCTION = "You manage a Minecraft server. Act by calling the tool."
_TOPICS = {
    Failure.BAD_ENDPOINT: "Endpoint",
    Failure.UNREACHABLE: "Endpoint",
    Failure.REFUSED_KEY: "Key",
    Failure.NO_CREDIT: "Credit",
    Failure.NO_TOOLS: "Tool calls",
}


class Verdict(StrEnum):
    GOOD = "ok"
    SKIPPED = "--"
    WARNING = "warn"
    FAULT = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    topic: str
    text: str


async def examine(gamedir: GameDir, report: Callable[[Finding], None]) -> None:
    """Report each finding as it is made. The slow check, that of the model, comes last."""

    def tell(*findings: Finding) -> None:
        # Errors name the command for the game's chat, and here there is a shell.
        command = f"mineclawd-net config --game-dir {shlex.quote(str(gamedir.root))}"
        for finding in findings:
            report(finding._replace(text=finding.text.replace("/mineclawd config", command)))

    settings, finding = _check_settings(gamedir)
    tell(finding, *_check_files(gamedir))
    status, finding = await _check_server(gamedir)
    tell(finding, await _check_game_link(gamedir, status))
    tell(_check_kubejs(gamedir), await _check_mods(gamedir, status))
    if settings is None:
        tell(Finding(Verdict.SKIPPED, "Model", "Not tried, since the settings cannot be read."))
    else:
        tell(*await _check_model(settings, has_server=status is not None))


def _check_settings(gamedir: GameDir) -> tuple[Settings | None, Finding]:
    try:
        settings = gamedir.settings.current()
    except UserError as error:
        return None, Finding(Verdict.FAULT, "Settings", str(error))
    state = "is valid" if gamedir.settings.path.exists() else "is not there yet, so the defaults apply"
    return settings, Finding(Verdict.GOOD, "Settings", f"{gamedir.settings.path} {state}.")


def _check_files(gamedir: GameDir) -> Iterator[Finding]:
    root, home, secret_files = gamedir.root, gamedir.home, (gamedir.settings.path, bridge_path(gamedir.root))
    written = (home, home / "sessions", home / "assets", gamedir.settings.path.parent, *secret_files)
    # What is missing will be made in the nearest folder that exists.
    nearest = (next(filter(os.path.exists, (path, *path.parents))) for path in written)
    places = dict.fromkeys([*nearest, *filter(os.path.exists, [root / "kubejs" / "server_scripts"])])
    findings = [
        Finding(Verdict.FAULT, "Files", f"You may not write to {path}. Run as the user who runs the game.")
        for path in places
        if not os.access(path, os.R_OK | os.W_OK)
    ]
    for path in secret_files:
        with suppress(OSError):
            if sys.platform != "win32" and path.stat().st_mode & stat.S_IRWXO:
                text = f"Other users can read the secrets in {path}. Run: chmod 600 {shlex.quote(str(path))}"
                findings.append(Finding(Verdict.WARNING, "Files", text))
    yield from findings or [Finding(Verdict.GOOD, "Files", "The folders are writable, and no key lies open.")]


async def _check_server(gamedir: GameDir) -> tuple[Status | None, Finding]:
    try:
        bridge = read_bridge_file(gamedir.root)
    except UserError as error:
        return None, Finding(Verdict.WARNING, "Server", str(error))
    if bridge:
        gamedir.redact.learn([bridge.secret])
        with trio.move_on_after(STATUS_WITHIN_S), suppress(UserError):
            async with connect(gamedir.root) as client:
                status = await read_status(client)
            return status, Finding(Verdict.GOOD, "Server", f"It runs at {bridge.host} port {bridge.port}.")
    text = "None is running. chat and ask run their own; a relay needs mineclawd-net serve."
    return None, Finding(Verdict.SKIPPED, "Server", text)


async def _check_game_link(gamedir: GameDir, status: Status | None) -> Finding:
    if status and status.has_relay:
        return Finding(Verdict.GOOD, "Relay", f"The game is linked through {status.game_link}.")
    rcon = Rcon(gamedir)
    if reason := rcon.unavailable():
        # With a relay mod, this only means that the game or the server has yet to start.
        return Finding(Verdict.WARNING, "RCON", f"No relay is linked, so the agent cannot act. {reason}")
    try:
        await rcon.check()
    except UserError as error:
        return Finding(Verdict.FAULT, "RCON", str(error))
    finally:
        await rcon.aclose()
    return Finding(Verdict.GOOD, "RCON", "The game accepts the password in server.properties.")


def _check_kubejs(gamedir: GameDir) -> Finding:
    if gamedir.scripts.has_kubejs(Rcon(gamedir).facts):
        return Finding(Verdict.GOOD, "KubeJS", "It is there, so the agent can write scripts.")
    return Finding(
        Verdict.SKIPPED, "KubeJS", "It is not in mods/. Commands work without it; scripts need it."
    )


async def _check_mods(gamedir: GameDir, status: Status | None) -> Finding:
    mod = next((each for each in await read_mods(gamedir.root) if each.id.lower() == "mineclawd"), None)
    if mod is None:
        return Finding(Verdict.GOOD, "Old mod", "The original MineClawd mod is not in mods/.")
    # A build of the mod with a relay in place of its server half has the same id.
    verdict = Verdict.WARNING if status and status.has_relay else Verdict.FAULT
    text = (
        f"MineClawd {mod.version} is in mods/, and its server half would write the same files as we do. "
        "Move its jar out of mods/ on the server, unless it is a build with the relay. Players keep theirs."
    )
    return Finding(verdict, "Old mod", text)


async def _check_model(settings: Settings, *, has_server: bool) -> list[Finding]:
    try:
        model = settings.chat_model()
    except UserError as error:
        hint = (
            " If the server has a key in its environment, set the same variable here." if has_server else ""
        )
        return [Finding(Verdict.FAULT, "Model", f"{error}{hint}")]
    try:
        calls_tools = await _calls_tools(model)
    except ModelError as error:
        text = f"{error} Tried: {model.name} at {Url().show(model.endpoint)}"
        return [Finding(Verdict.FAULT, _TOPICS.get(error.kind, "Model"), text)]
    findings = [
        Finding(Verdict.GOOD, "Endpoint", f"{Url().show(model.endpoint)} answers."),
        Finding(Verdict.GOOD, "Key", "It is accepted." if model.key else "The service needs none."),
        Finding(Verdict.GOOD, "Model", f"{model.name} answers."),
    ]
    if calls_tools:
        return [*findings, Finding(Verdict.GOOD, "Tool calls", "The model called a test tool.")]
    prefix = "vertex-" if model.provider == "vertex-ai" else ""
    text = (
        "The model answered in words where it had to call a tool, so it cannot act. Turn on tool calls "
        f"in its server, or choose another with /mineclawd config {prefix}model."
    )
    return [*findings, Finding(Verdict.FAULT, "Tool calls", text)]


async def _calls_tools(model: Model) -> bool:
    """The call is only looked at, never run."""
    async with open_model_client() as models:
        with trio.move_on_after(MODEL_WITHIN_S):
            wish = Prompt("Run the command: time set day")
            turn = await models.stream(model, _PROBE_INSTRUCTION, [wish], [_PROBE], lambda _: None)
            return any(call.name == _PROBE.name for call in turn.reply.calls)
    raise ModelError(
        Failure.TIMEOUT, f"The model took over {MODEL_WITHIN_S} s for one line; try a faster one."
    )
