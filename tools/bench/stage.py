"""The processes of one run: the model service, the real `serve`, and a peer."""

import atexit
import datetime
import http.client
import ipaddress
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tools.bench.relay import PATIENCE_S, Broken, Relay
from tools.bench.samples import write_json
from tools.bench.service import Report

CHECKOUT = Path(__file__).parents[2]
PROGRAM = (sys.executable, "-m", "mineclawd_net")
LOOPBACK = "127.0.0.1"
KEY = "sk-proj-4f9aQ2xL7mB1cV8nZ3kD6sH0jT5wR"
QUIET_S = 0.2
"""A server that has used no CPU for this long has made its titles and saves."""

# No key of the user's and no proxy gets in, and Python caches and buffers as it does by default.
_UNWANTED = re.compile(r"^(MINECLAWD|OPENAI)_|_PROXY$|^PYTHON(DONTWRITEBYTECODE|UNBUFFERED)$", re.IGNORECASE)
_ENVIRONMENT = {name: value for name, value in os.environ.items() if not _UNWANTED.search(name)}


@dataclass
class Server:
    pid: int
    relay: Relay
    start_s: float

    def cpu_s(self) -> float:
        """Of all its threads, in user and kernel mode, once it has nothing left to do."""
        before = -1
        for _ in range(int(PATIENCE_S / QUIET_S)):
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            if (ticks := int(fields[11]) + int(fields[12])) == before:
                return ticks / os.sysconf("SC_CLK_TCK")
            before = ticks
            self.relay.idle(QUIET_S)
        raise Broken("the server never came to rest")

    def peak_megabytes(self) -> float:
        return peak_megabytes(self.pid)


@dataclass
class Stage:
    folder: Path
    port: int
    pem: Path | None

    @property
    def root(self) -> Path:
        return self.folder / "game"

    @property
    def endpoint(self) -> str:
        return f"{'https' if self.pem else 'http'}://{LOOPBACK}:{self.port}/v1"

    @property
    def environment(self) -> dict[str, str]:
        return _ENVIRONMENT | ({"SSL_CERT_FILE": str(self.pem)} if self.pem else {})

    def report(self) -> Report:
        connection = (
            http.client.HTTPSConnection(
                LOOPBACK, self.port, context=ssl.create_default_context(cafile=self.pem)
            )
            if self.pem
            else http.client.HTTPConnection(LOOPBACK, self.port)
        )
        with closing(connection):
            connection.request("GET", "/report")
            return msgspec.json.decode(connection.getresponse().read(), type=Report)

    @contextmanager
    def serve(self, *flags: str, **settings: object) -> Iterator[Server]:
        """Default settings, but for the addresses, the keys and the budget."""
        services = ("endpoint", "vertexEndpoint", "tavilyEndpoint", "modrinthEndpoint")
        ours = dict.fromkeys(services, self.endpoint) | {"apiKey": KEY, "vertexApiKey": KEY}
        write_json(self.root / "config" / "mineclawd.json5", ours | {"dailyTokenBudget": 0} | settings)
        command = [*PROGRAM, "serve", "--game-dir", str(self.root), "--port", "0", *flags]
        log = self.folder / "serve.log"
        started_at = time.monotonic()
        with log.open("wb") as stderr, _running(command, stderr=stderr, env=self.environment) as process:
            while b"Listening" not in log.read_bytes():
                if process.poll() is not None or time.monotonic() > started_at + PATIENCE_S:
                    raise Broken(f"the server did not start: {log.read_text()}")
                time.sleep(0.002)
            start_s = time.monotonic() - started_at
            with closing(Relay(self.root)) as relay:
                yield Server(process.pid, relay, start_s)
        if complaint := re.search(r" (ERROR|WARNING) .*(\n .*)*", log.read_text()):
            raise Broken(f"the server logged{complaint[0]}")

    def peer(self, python: str, task: str, **arguments: object) -> Any:
        """What a function of `peers.py` returns."""
        given = json.dumps({"endpoint": self.endpoint, "key": KEY, **arguments})
        command = [python, "-m", "tools.bench.peers", task]
        return json.loads(output_of(command, input=given.encode(), env=self.environment))


@contextmanager
def open_stage(*, tls: bool = False) -> Iterator[Stage]:
    folder = new_folder()
    pem = _write_certificate(folder / "service.pem") if tls else None
    command = [sys.executable, "-m", "tools.bench.service", str(pem or "")]
    with _running(command, stdout=subprocess.PIPE) as service:
        assert service.stdout
        yield Stage(folder, int(service.stdout.readline()), pem)


def peak_megabytes(pid: int) -> float:
    """0 once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def new_folder() -> Path:
    """It is deleted at exit. On ext4, deleting many files makes creating others slow for a while."""
    name = mkdtemp(prefix="mineclawd-bench-")
    atexit.register(shutil.rmtree, name)
    return Path(name)


def output_of(command: Sequence[str], **options: Any) -> bytes:
    ended = subprocess.run(command, capture_output=True, cwd=CHECKOUT, timeout=5 * PATIENCE_S, **options)
    if ended.returncode:
        said = (ended.stderr or ended.stdout)[-2000:].decode(errors="replace")
        raise Broken(f"{' '.join(command)} failed: {said}")
    return bytes(ended.stdout)


def seconds_to_run(*command: str) -> float:
    started_at = time.monotonic()
    output_of(command, env=_ENVIRONMENT)
    return time.monotonic() - started_at


@contextmanager
def _running(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, cwd=CHECKOUT, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


def _write_certificate(path: Path) -> Path:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "benchmark")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + certificate.public_bytes(pem))
    return path
