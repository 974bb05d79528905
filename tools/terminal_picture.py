"""Makes docs/terminal.svg from a real run of the demo in tmux: `python tools/terminal_picture.py`."""

import io
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

PICTURE = Path(__file__).parents[1] / "docs" / "terminal.svg"
COLUMNS, ROWS = 78, 100
TOUR_WITHIN_S = 60
TMUX = ["tmux", "-u", "-f", os.devnull, "-L", f"mineclawd-picture-{os.getpid()}"]

# rich's own frame loads a font from the web, which a README may not do.
FRAME = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def play_tour() -> str:
    """The screen, with its colours, from the wish to the pictures of the world."""
    unset = ("MINECLAWD_", "NO_COLOR")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    demo = shlex.join([sys.executable, "-m", "mineclawd_net", "demo"])
    subprocess.run([*TMUX, "new", "-d", f"-x{COLUMNS}", f"-y{ROWS}", demo], check=True, env=environment)
    try:
        deadline = time.monotonic() + TOUR_WITHIN_S
        while time.monotonic() < deadline:
            screen = subprocess.check_output([*TMUX, "capture-pane", "-e", "-p"], encoding="utf-8")
            if "Your turn" in screen:
                return screen[screen.rindex("\n", 0, screen.index("›")) + 1 : screen.rindex("╯") + 1]
            time.sleep(0.2)
        raise SystemExit("The tour did not finish.")
    finally:
        subprocess.run([*TMUX, "kill-server"], check=False)


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(play_tour()))
    console.save_svg(str(PICTURE), title="mineclawd-net demo", theme=MONOKAI, code_format=FRAME)


if __name__ == "__main__":
    main()
