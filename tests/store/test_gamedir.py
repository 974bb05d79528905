import shutil
import stat
import subprocess
import sys

import pytest

from mineclawd_net.errors import UserError
from mineclawd_net.redaction import MASK
from mineclawd_net.store.bridge_file import bridge_path, read_bridge_file
from mineclawd_net.store.files import owner_file_name
from mineclawd_net.store.gamedir import GameDir, GameDirInUse
from mineclawd_net.store.server_properties import ServerProperties
from tests.store.samples import EXPECTED, posix_only, put


def published(root, **options):
    with GameDir(root) as game:
        return game.publish("::1", 25590, **options)


def test_a_second_server_is_refused_until_the_first_has_gone(tmp_path):
    with GameDir(tmp_path), pytest.raises(GameDirInUse, match="Another"), GameDir(tmp_path):
        pass
    with GameDir(tmp_path) as game:
        assert game.souls.names() == ["default", "yuki"]


def test_a_file_is_no_gamedir(tmp_path):
    with pytest.raises(UserError, match="Could not create"), GameDir(put(tmp_path / "file", "")):
        pass


async def test_looking_creates_nothing(tmp_path):
    game = GameDir(tmp_path)
    assert game.settings.current().provider == "openai"
    assert await game.sessions.list("a") == await game.assets.list("a") == []
    assert game.souls.active("a").text == ""
    assert read_bridge_file(tmp_path) is None
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("case", EXPECTED["owners"])
def test_owners_have_the_mods_file_names_unless_those_would_be_shared(case):
    name = owner_file_name(case["input"])
    assert name == case["folder"] if case["input"].isascii() else name.startswith(case["folder"] + "-")


def test_a_restart_keeps_the_name_and_secret_and_a_copy_gets_its_own(tmp_path):
    first = published(tmp_path / "one/game", tls_sha256="ab")
    assert read_bridge_file(tmp_path / "one/game") == first
    assert "host=::1\nport=25590\n" in bridge_path(tmp_path / "one/game").read_text()
    assert first.secret not in repr(first)
    assert published(tmp_path / "one/game", tls_sha256="ab") == first

    copy = published(shutil.copytree(tmp_path / "one/game", tmp_path / "two/game"))
    assert copy.game != first.game
    assert copy.secret != first.secret
    assert published(tmp_path / "two/game") == copy


def test_a_name_and_secret_that_the_operator_wrote_are_kept(tmp_path):
    put(bridge_path(tmp_path), f"\ufeffgame = mine \r\nsecret={'a1' * 32}\r\n")
    with pytest.raises(UserError, match="no valid host"):
        read_bridge_file(tmp_path)
    bridge = published(tmp_path)
    assert (bridge.game, bridge.secret) == ("mine", "a1" * 32)


@posix_only
def test_the_bridge_file_is_private_unless_the_operator_opened_it(tmp_path):
    published(tmp_path)
    path = bridge_path(tmp_path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o664)
    published(tmp_path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o664


def test_reading_the_bridge_file_imports_little():
    code = "import sys, mineclawd_net.store.bridge_file; sys.exit(bool({'trio', 'httpx'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_server_properties(game, encoding):
    assert game.server_properties() == ServerProperties()
    lines = [
        "enable-rcon=TRUE",
        "#c",
        "rcon.port : 1234",
        "level-name=My \\",
        "  World",
        r"rcon.password=pä\=\u0041\:1",
    ]
    put(game.root / "server.properties", "\r\n".join(lines).encode(encoding))
    properties = game.server_properties()
    assert properties == ServerProperties("My World", "", True, 1234, "pä=A:1")
    assert (properties.rcon_host, game.redact("pä=A:1")) == ("127.0.0.1", MASK)
    assert "pä" not in repr(properties)
