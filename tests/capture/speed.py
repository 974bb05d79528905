"""Figures for docs/performance.md. It needs Linux, tshark and 1 GB of temporary space, and takes minutes.

python -m tests.capture.speed [record] [decode]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trio

from mineclawd_net.practice.model import call, say, serve_model
from mineclawd_net.store.bridge_file import read_bridge_file
from mineclawd_net.wire.channels import StreamEvent
from tests.capture.pcaps import ALEX, DELTA, DONE, HANDSHAKE, START, Tcp, pcap, pcapng
from tests.capture.test_dissector import SCRIPT
from tests.support.rig import linked, write_settings

PROGRAM = [sys.executable, "-m", "mineclawd_net"]
RUNS = 9
MB = 10**6


def words(count, delay_s=0):
    return lambda _: say(*(f"word{number} " for number in range(count)), delay_s=delay_s)


def tools(request):
    command = call("execute-command", command=f"say {request.messages}")
    return say("Done.") if len(request.results) >= 20 else say("Some words here. " * 30) + command


# The players, the requests of each, and the model.
LOADS = {
    "10 streams of 6,000 tokens in a burst": (10, 1, words(6000)),
    "140 tool rounds in one session": (1, 7, tools),
    "50 streams at 50 tokens/s": (50, 1, words(200, 0.02)),
}


async def serve_cpu(load, *options):
    """The CPU seconds that a real `serve` spends on the load, in all its threads."""
    players, requests, script = load

    async def ask(player):
        for _ in range(requests):
            await player.wish()

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        async with serve_model(script) as model:
            write_settings(root, endpoint=model.endpoint, dailyTokenBudget=0)
            command = [*PROGRAM, "serve", "--game-dir", root, "--port", "0", *options]
            server = await trio.lowlevel.open_process(command, stderr=subprocess.DEVNULL)
            its_clock = ~server.pid << 3 | 2
            try:
                while not read_bridge_file(root):  # noqa: ASYNC110
                    await trio.sleep(0.05)
                async with linked(root) as relay:
                    joined = [await relay.join(f"Player{number}") for number in range(players)]
                    before = time.clock_gettime(its_clock)
                    async with trio.open_nursery() as tasks:
                        for player in joined:
                            tasks.start_soon(ask, player)
                    await trio.sleep(0.4)
                    return time.clock_gettime(its_clock) - before
            finally:
                server.terminate()
                await server.wait()


def measure(*command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = ""
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = (
            Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].partition("kB")[0] or peak
        )
        time.sleep(0.02)
    process.returncode = ended[1]
    return f"{ended[2].ru_utime + ended[2].ru_stime:.2f} s, {int(peak) // 1024} MB, exit {ended[1]}"


def write_pcap(path, size, container, foreign):
    """Short requests on one link, each after a download of 112 kB if there is `foreign` traffic."""
    noise, link, number = random.Random(1).randbytes(1400), Tcp(), 0
    with path.open("wb") as file:
        file.write(container(link.open() + link.talk(HANDSHAKE)))
        while file.tell() < size:
            number, packets = number + 1, []
            if foreign:
                web = Tcp(ports=(1024 + number % 60_000, 80))
                packets = web.open() + web.send(False, b"GET / HTTP/1.1\r\nHost: example\r\n\r\n")
                for _ in range(40):
                    packets += [*web.send(True, 2 * noise), web.packet(False)]
                packets += web.close()
            events = ((START, "{}"), (DELTA, "Some words"), (DONE, ""))
            packets += link.talk([(True, StreamEvent(f"r{number}", *event), ALEX) for event in events])
            file.write(container(packets)[24 if container is pcap else 0 :])


def time_recording(capture):
    for name, load in LOADS.items():
        pairs = []
        for _ in range(RUNS):
            capture.unlink(missing_ok=True)
            pairs.append((trio.run(serve_cpu, load), trio.run(serve_cpu, load, "--capture", capture)))
        for pick in (min, statistics.median):
            plain, recorded = map(pick, zip(*pairs, strict=True))
            more = recorded / plain - 1
            print(f"{name}, {pick.__name__}: {plain:.3f} s, recorded {recorded:.3f} s ({more:+.0%})")
        print(f"  replay of its {capture.stat().st_size / MB:.1f} MB:", measure(*PROGRAM, "replay", capture))


def time_decoding(path):
    tshark = ["tshark", "-n", "-X", f"lua_script:{SCRIPT}", "-Y", "mineclawd", "-r", path]
    for megabytes, container, foreign in [
        *((size, pcap, False) for size in (1, 10)),
        *((size, pcap, True) for size in (10, 100, 1000)),
        (1000, pcapng, True),
    ]:
        write_pcap(path, megabytes * MB, container, foreign)
        print(f"{megabytes} MB {container.__name__}, foreign={foreign}:", measure(*PROGRAM, "decode", path))
        print("  tshark:", measure(*tshark))
    path.unlink()
    trio.run(serve_cpu, LOADS["50 streams at 50 tokens/s"], "--capture", path)
    records = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        while file.tell() < 1000 * MB:
            file.write(records)
    print("1000 MB capture:", measure(*PROGRAM, "decode", path))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("record", "decode"):
            {"record": time_recording, "decode": time_decoding}[part](Path(scratch, part))
