import json
import sys
from pathlib import Path

import msgspec
import pytest

DATA = Path(__file__).parent.parent / "data"
EXPECTED = json.loads((DATA / "gamedir.expected.json").read_bytes())
PIP = "3f2b8c1e-7a44-4d09-9b6e-51c0de7a11a1"

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions and links")


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path):
    return json.loads(path.read_bytes())


def session_path(game, owner, session_id):
    return game.home / "sessions" / owner / f"{session_id}.json"


def plain(messages):
    """Messages compare by identity; this compares by value."""
    return [(type(message).__name__, msgspec.to_builtins(message)) for message in messages]


def texts(messages):
    return [message.text for message in messages]


async def upsert(gamedir, owner, fields):
    before, after = await gamedir.assets.plan(owner, fields)
    await gamedir.assets.swap(owner, before, after)
    return before, after
