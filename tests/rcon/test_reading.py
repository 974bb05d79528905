"""What is read from the game's words and from its folder."""

import pytest

from mineclawd_net.rcon.installation import read_facts
from mineclawd_net.rcon.replies import read_outcome
from mineclawd_net.wire.facts import Facts

FAILURES = [
    "Unknown or incomplete command, see below for errorgiv<--[HERE]",
    "§cInteger must not be less than 1, found 0§r\n§7...@p dirt §c§n0§c§o<--[HERE]§r\n",
    "§x§f§f§5§5§5§5No player was found",
    "\x1b[31mThat position is not loaded",
    "No blocks were filled",
    "Could not set the block",
    "An objective already exists by that name",
    "Steve is not holding any item",
    "Reloading!Reload failed; keeping old data",
]
SUCCESSES = [
    "",
    "Set the time to 1000",
    "There are no bans",
    "Test passed",
    "Unknown_Hero has 3 [kills]",
    'Steve has the following entity data: "Could not <--[HERE]"',
]


@pytest.mark.parametrize("reply", FAILURES + SUCCESSES)
def test_failure_is_judged_from_the_words(reply):
    outcome = read_outcome(reply)
    assert outcome.failed == (reply in FAILURES)
    assert not {"§", "\x1b"} & set(outcome.text)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("", ("", "", "")),
        ("versions/1.21.4/a versions/1.21.10/a", ("1.21.10", "", "")),
        ("versions/1.20.4/a config/paper-global.yml spigot.yml", ("1.20.4", "paper", "")),
        (
            ".fabric/server/1.20.1-server.jar mods/kubejs-fabric-2001.6.5-build.16.jar",
            ("1.20.1", "fabric", "2001.6.5-build.16"),
        ),
        (
            "libraries/net/minecraft/server/1.21.1-20240808.144430/a libraries/net/neoforged/neoforge/a "
            "mods/kubejs-create-2101.3.jar",
            ("1.21.1", "neoforge", ""),
        ),
    ],
)
def test_facts(tmp_path, paths, expected):
    for path in paths.split():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    assert read_facts(tmp_path) == Facts(*expected, dedicated=True, placeholders=False)


def test_a_mod_added_later_is_noticed(tmp_path):
    assert read_facts(tmp_path).kubejs == ""
    (tmp_path / "mods").mkdir()
    (tmp_path / "mods" / "kubejs-neoforge-2101.7.1.jar").touch()
    assert read_facts(tmp_path).kubejs == "2101.7.1"
