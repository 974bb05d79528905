"""The commands for the server's settings and each player's own."""

from collections.abc import Iterable

from mineclawd_net.agent import policy
from mineclawd_net.errors import UserError
from mineclawd_net.markup.chat import Span
from mineclawd_net.server import lines, screens
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.commands.base import Subcommand, fixed
from mineclawd_net.server.upkeep import apply_registry_mode
from mineclawd_net.store.players import BROADCAST_KEYS, TARGET_LABELS, parse_boolean, parse_target
from mineclawd_net.store.settings import SETTINGS, Setting, find_setting
from mineclawd_net.text import ELLIPSIS, cut, one_line
from mineclawd_net.wire.channels import SyncAssistiveTouch, SyncBroadcastTarget

LISTED_VALUE_UNITS = 80


async def _config(caller: Caller, argument: str) -> None:
    key, value = [*argument.split(maxsplit=1), "", ""][:2]
    if not key:
        _show_all(caller)
    elif _is_broadcast_key(key):
        await _broadcast(caller, value)
    elif (setting := find_setting(key)) is None:
        # What was typed is not repeated: it could be a key that was pasted in the wrong place.
        raise UserError("There is no such setting. /mineclawd config list shows them.")
    elif value:
        await _change(caller, setting, value)
    else:
        caller.say(f"{setting.key} is {_shown(caller, setting)}", Span(f"\n{setting.help}.", "gray"))


def _show_all(caller: Caller) -> None:
    gamedir = caller.game.dir
    if caller.has_screens:
        caller.send(
            screens.open_config(gamedir.settings.current(), gamedir.players.broadcast_target(caller.owner))
        )
    else:
        _list(caller)


def _list(caller: Caller) -> None:
    values = {each.key: cut(_shown(caller, each), LISTED_VALUE_UNITS, ELLIPSIS) for each in SETTINGS}
    if caller.is_player:
        values[BROADCAST_KEYS[0]] = caller.game.dir.players.broadcast_target(caller.owner)
    entries = [
        span
        for key, value in values.items()
        for span in (lines.offer(f"\n{key}", f"config {key} "), f" {value}")
    ]
    caller.say("Change a setting with /mineclawd config <key> <value>:", *entries)


async def _list_all(caller: Caller, _: str) -> None:
    _list(caller)


def _shown(caller: Caller, setting: Setting) -> str:
    return one_line(setting.show(setting.value(caller.game.dir.settings.current())))


async def _change(caller: Caller, setting: Setting, text: str) -> None:
    game = caller.game
    policy.require_level(caller.requester, setting.level, f"change {setting.key}")
    await game.dir.settings.set(setting, setting.parse(text))
    await caller.audit("setting", setting.key, _shown(caller, setting))
    note = ""
    if setting.name == "dynamic_registry_mode":
        await apply_registry_mode(game)
        note = "\nThe game registers placeholders only when it starts, so it may need a restart."
    caller.say(f"{setting.key} is now {_shown(caller, setting)}", Span(note, "gray"))


def _is_broadcast_key(key: str) -> bool:
    return key.lower().replace("_", "-") in BROADCAST_KEYS


async def _broadcast(caller: Caller, value: str) -> None:
    if not caller.is_player:
        raise UserError("Only a player has a broadcast target.")
    players = caller.game.dir.players
    if value:
        await players.set_broadcast_target(caller.owner, parse_target(value))
    target = players.broadcast_target(caller.owner)
    if value and caller.has_screens:
        caller.send(SyncBroadcastTarget(target))
    caller.say(f"Your requests are shown to: {TARGET_LABELS[target]} ({target})")


async def _keys_and_values(caller: Caller, typed: str) -> Iterable[str]:
    key, space, _ = typed.partition(" ")
    if not space:
        return [*(each.key for each in SETTINGS), BROADCAST_KEYS[0]]
    setting = find_setting(key)
    values = TARGET_LABELS if _is_broadcast_key(key) else setting.suggestions if setting else ()
    return [f"{key} {value}" for value in values]


async def _assistive_touch(caller: Caller, state: str) -> None:
    game = caller.game
    is_toggle = state.lower() in ("", "toggle", "switch")
    enabled = not game.dir.players.assistive_touch(caller.owner) if is_toggle else parse_boolean(state)
    await game.dir.players.set_assistive_touch(caller.owner, enabled)
    if caller.has_screens:
        caller.send(SyncAssistiveTouch(enabled))
    game.seat_changed(caller.player)
    if enabled:
        caller.say("The overlay is on.")
    else:
        caller.say(
            "The overlay is off, so answers come in chat. ", lines.button("[Turn it on]", "assistivetouch on")
        )


SUBCOMMANDS = (
    Subcommand(
        "config", _config, "Open the settings, or show or change one", "[key] [value]", _keys_and_values
    ),
    Subcommand("config list", _list_all, "List every setting in chat"),
    Subcommand(
        "assistivetouch",
        _assistive_touch,
        "Turn your overlay on or off",
        "[on|off|toggle]",
        fixed("toggle", "on", "off", "true", "false"),
        needs_player=True,
    ),
)
