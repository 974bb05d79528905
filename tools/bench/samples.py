"""Inputs of any size: a gameDir's files as the mod writes them, and a web page."""

import json
from pathlib import Path
from typing import Any
from uuid import UUID

from tools.bench.answers import ANSWER

MESSAGES_A_MEGABYTE = 2_650
EPOCH_MS = 1_790_000_000_000


def command(number: int) -> str:
    return f"fill 124 {number} -344 132 {number} -336 minecraft:stone_bricks outline"


def result_of(line: str) -> str:
    return f"command: /{line}\nresult: 32\noutput:\nSuccessfully filled 32 block(s)"


def session_id(number: int) -> str:
    return f"{number:04x}"


def write_session(root: Path, owner: UUID, number: int, messages: int) -> None:
    """Requests of a wish, two commands and an answer. The session written last is the active one."""
    history: list[dict[str, Any]] = [{"role": "system", "content": "You are MineClawd."}]
    while len(history) <= messages:
        history.append({"role": "user", "content": f"Add floor {len(history)} to the tower, with windows."})
        for _ in range(2):
            line, call_id = command(len(history)), f"call_{len(history):024}"
            call = {"id": call_id, "name": "execute-command", "arguments": json.dumps({"command": line})}
            history.append({"role": "assistant", "content": "Placing the next ring.", "toolCalls": [call]})
            history.append({"role": "tool", "toolCallId": call_id, "content": result_of(line)})
        history.append({"role": "assistant", "content": ANSWER})
    session = {
        "id": session_id(number),
        "title": f"Watchtower number {number}",
        "createdAt": EPOCH_MS,
        "updatedAt": EPOCH_MS + number,
        "titleGenerated": True,
        "openAiHistory": history,
        "vertexHistory": [],
    }
    folder = root / "mineclawd" / "sessions" / str(owner)
    write_json(folder / f"{session_id(number)}.json", session)
    write_json(folder / "active.json", {"activeSessionId": session_id(number)})


def write_assets(root: Path, owner: UUID, count: int) -> None:
    assets = [
        {
            "id": f"lamp-{number}",
            "category": "items_blocks_fluids",
            "name": f"Lamp {number}",
            "summary": "A lamp that lights up when a player comes near",
            "contentId": "minecraft:lantern",
            "createdAt": EPOCH_MS,
            "updatedAt": EPOCH_MS + number,
        }
        for number in range(count)
    ]
    write_json(root / "mineclawd" / "assets" / f"{owner}.json", {"assets": assets})


def write_audit_log(root: Path, owner: UUID, entries: int) -> None:
    entry = {"at": EPOCH_MS, "owner": str(owner), "name": "Steve", "request": str(owner), "event": "action"}
    lines = (json.dumps(entry | {"action": command(number)}) + "\n" for number in range(entries))
    (root / "mineclawd" / "audit.jsonl").write_text("".join(lines))


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False), "utf-8")


def page(size: int) -> bytes:
    """A wiki's page of at most `size` bytes."""
    start, end = b"<!doctype html><title>Blocks</title><nav><a href='/'>Home</a></nav><main>", b"</main>"
    section = (
        b"<h2 id='lantern'>Lantern</h2><p>A <b>lantern</b> gives a <a href='/w/Light'>light level</a> of 15. "
        b"It can stand on a block or hang under one, and drops itself when <i>mined</i> with any tool.</p>"
        b"<table class='wikitable'><tr><th>State</th><th>Default</th></tr><tr><td><code>hanging</code></td>"
        b"<td>false</td></tr></table><ul><li>Eight iron nuggets</li><li>One torch</li></ul>\n"
    )
    return start + section * ((size - len(start + end)) // len(section)) + end
