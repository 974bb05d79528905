"""`--game-dir`, for the commands that need a game which is already there."""

import argparse
from pathlib import Path

from mineclawd_net.text import one_line


def add_game_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--game-dir", type=_folder, required=True, metavar="DIR", help="the folder in which the game runs"
    )


def _folder(text: str) -> Path:
    path = Path(text).expanduser()
    try:
        problem = "" if text and path.is_dir() else "is not a folder"
    except OSError as error:
        problem = f"cannot be opened ({error.strerror})"
    if problem:
        raise argparse.ArgumentTypeError(
            f"'{one_line(text)}' {problem}. Give the one in which the game runs."
        )
    return path
