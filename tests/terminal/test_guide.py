import re
import shlex
import sys
from pathlib import Path

import trio

from mineclawd_net.cli.main import _parser
from mineclawd_net.practice.model import say
from mineclawd_net.store.settings import find_setting
from tests.support.rig import serving

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text("utf-8")


async def test_the_script_runs(tmp_path):
    [script] = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    async with serving(tmp_path, [say("Nobody is online.")]):
        done = await trio.run_process([sys.executable, "-c", script, tmp_path], capture_stdout=True)
    assert done.stdout.strip() == b"Nobody is online."


def test_every_command_line_parses(tmp_path):
    lines = re.findall(r"\bmineclawd-net ([a-z]+ --[^`#>\n]*)", GUIDE)
    assert len(lines) > 8
    for line in lines:
        words = [str(tmp_path) if word.startswith("/srv/") else word for word in shlex.split(line)]
        arguments = _parser(words[0]).parse_args(words)
        if words[0] == "config" and arguments.key:
            find_setting(arguments.key).parse(" ".join(arguments.value))
