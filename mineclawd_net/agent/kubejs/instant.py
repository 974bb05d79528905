"""Running code in the game at once, through the helper's command."""

import base64
import re

from mineclawd_net import ambient
from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.kubejs.install import install_helper
from mineclawd_net.agent.kubejs.reload import reload_scripts
from mineclawd_net.errors import UserError
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.wire.bridge import Method

COMMAND = "_exec_kubejs_internal_net"
MAX_CODE_BYTES = 256_000
"""In Base64 this stays below the limit that the helper sets itself."""
MAX_COMMAND_CHARS = 32_000
"""Below the longest command that Minecraft takes."""

_ID_DIGITS = 12
_NUMBERS_CHARS = len("999999 999999 ")
_UNKNOWN_COMMAND = re.compile(r"Unknown (or incomplete )?command|<--\[HERE\]")


class _HelperMissing(Exception):
    """The game does not know the helper's command, so the code did not run."""


def encode(code: str) -> str:
    data = code.encode(errors="replace")
    if not code.strip():
        raise UserError("The script is empty.")
    if len(data) > MAX_CODE_BYTES:
        raise UserError(f"The script has {len(data):,} bytes, and the limit is {MAX_CODE_BYTES:,}.")
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


async def run_script(code: str, gamedir: GameDir, game: GameAccess, level: int) -> str:
    """The script's output and value. It runs once at most; its error is raised as a `UserError`."""
    encoded = encode(code)
    try:
        return await _send(encoded, game, level)
    except _HelperMissing:
        await install_helper(gamedir, game.facts)
        report = await reload_scripts(game, gamedir.root, level)
    try:
        return await _send(encoded, game, level)
    except _HelperMissing:
        problem = (
            f"The script did not run: the game lacks the command {COMMAND}, even after a reload. "
            "KubeJS must be loaded, and the player must have permission level 4."
        )
        raise UserError("\n".join((problem, *report.errors))) from None


async def _send(encoded: str, game: GameAccess, level: int) -> str:
    script_id = ambient.random_hex(_ID_DIGITS)
    head = f"{COMMAND} {script_id} "
    room = min(game.max_command_bytes, MAX_COMMAND_CHARS) - len(head) - _NUMBERS_CHARS
    chunks = [encoded[start : start + room] for start in range(0, len(encoded), room)]
    for number, chunk in enumerate(chunks, 1):
        outcome = await game.call(Method.RUN_COMMAND, f"{head}{number} {len(chunks)} {chunk}", level=level)
        # Texts and statuses alternate. What the script itself sent to `source` follows `started`.
        parts = re.split(rf"\[mineclawd {script_id} (\w+)\]", outcome.text)
        statuses = parts[1::2]
        output = "\n".join(filter(None, (text.strip("\n") for text in parts[::2])))
        if not statuses and _UNKNOWN_COMMAND.search(output):
            raise _HelperMissing
        if "failed" in statuses:
            raise UserError(output)
        if "done" in statuses:
            return output or "The script ran, and its value is blank."
        if "more" not in statuses and number < len(chunks):
            raise UserError(f"The script did not run, as the game did not take all of it.\n{output}".strip())
    raise UserError(f"The game did not report the script's end, so it may have run.\n{output}".strip())
