import pytest

from mineclawd_net.agent.policy import Refused, judge
from mineclawd_net.agent.tools.base import GameCommand, Requester, ScriptAction
from mineclawd_net.store.settings import Settings

ADMIN = Requester("a", "Alex", 3)


def ruling(line, requester=ADMIN, **settings):
    return judge(GameCommand(line), requester, Settings(**settings))


@pytest.mark.parametrize(
    "line",
    [
        "time set day",
        "minecraft:give @a diamond 3",
        "give @s mineclawd:dynamic_item_001",
        "execute as @a at @s run execute if block ~ ~ ~ air run setblock ~ ~ ~ torch",
        "kill @e[type=zombie,distance=..20]",
        "kill @e[distance=..5, type = minecraft:item]",
        "kill @e[limit=1,sort=nearest]",
        "clear Steve dirt",
        "kill @r[limit=2]",
        "say if function is a word",
        r'tellraw @a {"text":"caf\u00e9"}',
        "say MineClawd was here",
        "data get entity @s Pos",
        "scoreboard players reset * deaths",
    ],
)
def test_gameplay_runs_at_once_at_level_two(line):
    assert (ruling(line).needs_yes, ruling(line).level) == (set(), 2)


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("op Eve", "op"),
        ("OP Eve", "op"),
        ("minecraft:op Eve", "op"),
        ("stop", "stop"),
        ("essentials:give Eve tnt", "essentials:give"),
        ("function pack:evil", "function"),
        ("execute run op Eve", "op"),
        ("execute as @s\trun\u00a0/op Eve", "op"),
        ("execute run execute RUN minecraft:deop Alex", "deop"),
        ("execute as run run op Eve", "op"),
        ("execute run return run op Eve", "op"),
        ("execute run reload", "reload"),
        ("execute run /fill tnt 99", "/fill"),
        ("kill @e", "kill"),
        ("kill @a[distance=0..]", "kill"),
        ("kill @e[type=!player]", "kill"),
        ("kill @e[type=player]", "kill"),
        ("kill @e[type= minecraft:player ]", "kill"),
        ("kill @e[limit=9999]", "kill"),
        ('kill @e[name=!"x,type=zombie"]', "kill"),
        ("kill @e[nbt=!{a:1,type=zombie}]", "kill"),
        ("execute as @e run kill @s", "kill"),
        ("execute as @a run minecraft:clear", "clear"),
        ("clear *", "clear"),
        ("kill @r[limit=1000]", "kill"),
        ('clear @p[tag=!x, "limit" = 50]', "clear"),
        ("execute as @n[limit=099] run kill", "kill"),
        ("execute if function pack:evil run say hi", "function"),
        ("execute as @s unless function pack:evil", "function"),
        ('tellraw @a {"text":"x","clickEvent":{"action":"run_command","value":"/op Eve"}}', "tellraw"),
        (r'tellraw @a {"text":"x","clickEvent":{"action":"run\u005fcommand","value":"/op Eve"}}', "tellraw"),
        (r'tellraw @a {text:"x",click_event:{action:"run\x5fcommand",command:"op Eve"}}', "tellraw"),
        ("execute run setblock 0 0 0 repeating_command_block{auto:1b}", "setblock"),
        ('data merge block 0 0 0 {"Command" : "say hi"}', "data"),
        ('data modify block 0 0 0 Command set value "say hi"', "data"),
        ("data modify block 0 0 0 x set from storage a:b c", "data"),
        ("summon command_block_minecart", "summon"),
    ],
)
def test_anything_else_needs_a_yes_and_then_runs_at_the_requesters_level(line, word):
    assert word in ruling(line).needs_yes
    assert (ruling(line).level, ruling(line).action) == (3, f"/{line}")


@pytest.mark.parametrize(
    "line",
    [
        "mineclawd choose 2",
        "MCLAWD do it",
        "relay:mineclawd config api-key x",
        "execute as Alex run mineclawd choose 3",
        "_exec_kubejs_internal_mc AAAA",
        "execute run _EXEC_KUBEJS_INTERNAL_net AAAA",
        'setblock 0 0 0 command_block{Command:"_exec_kubejs_internal AAAA"}',
        'tellraw @a {"text":"x","clickEvent":{"action":"run_command","value":"/mineclawd choose 2"}}',
        "sudo Alex mineclawd choose 2",
        "reload",
    ],
)
def test_no_yes_and_no_setting_allows_our_own_commands(line):
    with pytest.raises(Refused):
        ruling(line, allow_commands=("mineclawd", "mclawd", "sudo", "reload"))


def test_operators_can_widen_and_narrow_the_list():
    assert not ruling("execute run home", allow_commands=("/Home",)).needs_yes
    assert ruling("home", allow_commands=("home",)).level == 3
    assert ruling("execute run fill 0 0 0 9 9 9 air", ask_commands=("fill",)).needs_yes == {"fill"}
    assert ruling("home", allow_commands=("home",), ask_commands=("home",)).needs_yes == {"home"}
    for line in ("execute run minecraft:ban Eve", "essentials:ban Eve"):
        with pytest.raises(Refused, match="settings"):
            ruling(line, allow_commands=("ban",), refuse_commands=("ban",))


@pytest.mark.parametrize(("listed", "used"), [("tp", "teleport"), ("experience", "xp"), ("tell", "w")])
def test_an_alias_does_not_get_round_the_settings(listed, used):
    assert ruling(f"{used} Eve 1", ask_commands=(listed,)).needs_yes == {used}
    with pytest.raises(Refused, match="settings"):
        ruling(f"execute run minecraft:{used} Eve 1", refuse_commands=(listed,))


def test_scripts_need_level_four_and_a_yes():
    action = ScriptAction("run a script", "1 + 1")
    with pytest.raises(Refused, match="level 4"):
        judge(action, ADMIN, Settings())
    allowed = judge(action, Requester("a", "Alex", 4), Settings())
    assert (allowed.level, allowed.action, bool(allowed.needs_yes)) == (4, "1 + 1", True)


def test_a_scripts_prompt_gets_nothing_that_needs_a_yes():
    with pytest.raises(Refused, match="yes"):
        ruling("op Eve", Requester("a", "a script", 2, is_script=True))
