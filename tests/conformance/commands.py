"""Shell commands for the programs that these tests put before the runner."""

import os
import sys
from pathlib import Path

import pytest

from mineclawd_net.conformance.program import quoted

PYTHON = quoted(sys.executable)
_IN_CHECKOUT = (
    f"cd {'/d ' * (sys.platform == 'win32')}{quoted(str(Path(__file__).parents[2]))} && {PYTHON} -m"
)


def relay(fault=""):
    return f"{_IN_CHECKOUT} tests.conformance.relay {{gameDir}} {fault}"


def server(fault):
    return f"{_IN_CHECKOUT} tests.conformance.broken_server {{gameDir}} {fault}"


only_in_ci = pytest.mark.skipif(
    not os.environ.get("MINECLAWD_TEST_ALL"), reason="slow; set MINECLAWD_TEST_ALL to run it"
)
