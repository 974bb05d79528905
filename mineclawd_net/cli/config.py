"""`mineclawd-net config`."""

import argparse
import getpass
import os
import sys

import trio

from mineclawd_net.cli.game_dir import add_game_dir
from mineclawd_net.cli.stdin import read_text
from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import SETTINGS, Setting, Settings, find_setting
from mineclawd_net.store.settings_file import MAX_FILE_BYTES
from mineclawd_net.text import ELLIPSIS, cut, one_line, printable

LISTED_VALUE_UNITS = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game_dir(parser)
    parser.add_argument("key", nargs="?", metavar="KEY", help="a setting; without it, all are listed")
    parser.add_argument(
        "value",
        nargs="*",
        metavar="VALUE",
        help="its new value; - reads it from stdin or a hidden prompt, so no key enters shell history",
    )


def run(arguments: argparse.Namespace) -> int:
    gamedir = GameDir(arguments.game_dir)
    settings = gamedir.settings.current()
    if arguments.key is None:
        width = max(len(each.key) for each in SETTINGS)
        for each in SETTINGS:
            print(
                f"{each.key:{width}}  {cut(one_line(_shown(each, settings)), LISTED_VALUE_UNITS, ELLIPSIS)}"
            )
        return 0
    setting = find_setting(arguments.key)
    if setting is None:
        # What was typed is not repeated: it could be a key that was pasted in the wrong place.
        raise UsageError("There is no such setting. Leave out KEY to list them.")
    if not arguments.value:
        print(printable(_shown(setting, settings)))
        return 0
    text = _read_value(setting) if arguments.value == ["-"] else " ".join(arguments.value)
    try:
        value = setting.parse(text)
    except UserError as error:
        raise UsageError(str(error)) from None
    trio.run(gamedir.settings.set, setting, value)
    print(f"{setting.key} is now {one_line(_shown(setting, gamedir.settings.current()))}")
    if setting.name == "dynamic_registry_mode":
        print("The game registers placeholders only when it starts, so it may need a restart.")
    return 0


def _shown(setting: Setting, settings: Settings) -> str:
    value = setting.value(settings)
    is_from_variable = value and value == os.environ.get(setting.variable, "").strip()
    return setting.show(value) + (f" (from {setting.variable})" if is_from_variable else "")


def _read_value(setting: Setting) -> str:
    if setting.secret and sys.stdin and sys.stdin.isatty():
        try:
            text = getpass.getpass(f"{setting.key} (not shown): ")
        except EOFError:
            text = ""
    else:
        text = read_text("value", MAX_FILE_BYTES).replace("\r\n", "\n")
    if not text.strip():
        # A failed command before the pipe must not wipe the key.
        raise UsageError(f'Nothing was given, so {setting.key} is unchanged. To empty it, give "" as VALUE.')
    return text
