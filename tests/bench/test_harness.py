"""The benchmarks still run. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


@pytest.mark.parametrize(
    ("row", "line"),
    [
        ("tls", "| CPU a token, over TLS"),
        ("rounds", "| CPU for a tool round"),
        ("streams", "| Peak memory with 500 streams"),
        ("stop", "| Stop to DONE, p99"),
        ("page", "| Prompt that fetches a page"),
    ],
)
def test_a_row_runs_at_a_tiny_size(row, line):
    command = [sys.executable, "-m", "tools.bench", row, "--no-peers", "--runs", "1", "--scale", "0.02"]
    ended = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert line in ended.stdout
