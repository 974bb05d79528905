"""Runs `serve` once for each line of input, and kills it at the step that the line names.

A step is a write to a file, which is left half done, or a frame, which is delivered. The count starts with
the first prompt. Each server is a fork of this process, which saves starting Python a hundred times.
"""

import importlib
import itertools
import json
import os
import signal
import stat
import sys

from mineclawd_net.cli.main import main
from mineclawd_net.link.connection import Link
from mineclawd_net.server.commands import requests

ABANDONED_AFTER_S = 120
LOADED_WHEN_NEEDED = ("mineclawd_net.cli.serve", "filelock", "pynbt", "markdown_it", "httpcore")


def die_at(fatal_step):
    steps = itertools.count()
    real_write, real_send, real_check = os.write, Link.send_frame, requests.check_ready

    def write(descriptor, data):
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(steps) == fatal_step:
            real_write(descriptor, data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        return real_write(descriptor, data)

    def send_frame(link, frame):
        real_send(link, frame)
        if next(steps) == fatal_step:
            real_write(link._stream.socket.fileno(), link._unsent)
            os.kill(os.getpid(), signal.SIGKILL)

    def arm(caller):
        os.write, Link.send_frame = write, send_frame
        real_check(caller)

    requests.check_ready = arm


if __name__ == "__main__":
    for name in LOADED_WHEN_NEEDED:
        importlib.import_module(name)
    os.fsync = lambda descriptor: None
    for line in sys.stdin:
        root, step = json.loads(line)
        if child := os.fork():
            print("exit", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            print("pid", os.getpid(), flush=True)
            signal.alarm(ABANDONED_AFTER_S)
            die_at(step)
            os._exit(main(["serve", "--game-dir", root, "--port", "0"]))
