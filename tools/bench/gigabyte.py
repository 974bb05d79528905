"""`decode` on files of 1 GB, which must stream. It needs that much temporary space."""

import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mineclawd_net.wire.channels import Event, StreamEvent
from tests.capture import pcaps
from tools.bench.figures import Figure, Plan
from tools.bench.load import STREAMS, cpu_to_serve, orders_like, paced_order
from tools.bench.relay import Broken
from tools.bench.stage import CHECKOUT, PROGRAM, peak_megabytes

SIZE_BYTES = 10**9
PCAP_HEADER_BYTES = 24
POLL_S = 0.02


def gigabyte(plan: Plan) -> Iterator[Figure]:
    size = plan.scaled(SIZE_BYTES)
    with TemporaryDirectory() as folder:
        path = Path(folder, "large")
        for container in (pcaps.pcap, pcaps.pcapng):
            _write_pcap(path, size, container)
            yield from _decode(f"1 GB {container.__name__}, mostly foreign traffic", path)
        path.unlink()
        cpu_to_serve(orders_like(plan.scaled(STREAMS), paced_order(plan)), "--capture", str(path))
        records = path.read_bytes().partition(b"\n")[2]
        with path.open("ab") as file:
            while file.tell() < size:
                file.write(records)
        yield from _decode("1 GB capture", path)


def _write_pcap(path: Path, size: int, container: Callable[[Any], bytes]) -> None:
    """Short requests on one link, each after somebody's download of 112 kB."""
    noise, link, number = random.Random(1).randbytes(2_800), pcaps.Tcp(), 0
    with path.open("wb") as file:
        file.write(container(link.open() + link.talk(pcaps.HANDSHAKE)))
        while file.tell() < size:
            number += 1
            web = pcaps.Tcp(ports=(1024 + number % 60_000, 80))
            packets = web.open() + web.send(False, b"GET / HTTP/1.1\r\nHost: example\r\n\r\n")
            for _ in range(40):
                packets += [*web.send(True, noise), web.packet(False)]
            events = ((Event.START, "{}"), (Event.DELTA, "Some words"), (Event.DONE, ""))
            stream = [(True, StreamEvent(f"r{number}", *event), pcaps.ALEX) for event in events]
            more = container(packets + web.close() + link.talk(stream))
            file.write(more[PCAP_HEADER_BYTES:] if container is pcaps.pcap else more)


def _decode(name: str, path: Path) -> Iterator[Figure]:
    started_at, peak = time.monotonic(), 0.0
    with subprocess.Popen([*PROGRAM, "decode", path], cwd=CHECKOUT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(POLL_S)
    if process.returncode:
        raise Broken(f"decode failed on the {name}")
    yield Figure(name, time.monotonic() - started_at, "s", column="Time")
    yield Figure(name, peak, "MB", column="Peak memory")
