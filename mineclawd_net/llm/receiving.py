"""One attempt at a round: send the request and read the response, under one watchdog."""

from collections.abc import Callable

import httpx
import trio

from mineclawd_net import ambient
from mineclawd_net.llm.diagnosis import Fault, refusal
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.pacing import Ticker
from mineclawd_net.llm.provider import ReplyReader
from mineclawd_net.llm.transport import Line

MAX_ERROR_BYTES = 64 * 1024
UNPACED_S = 0.02
UNPACED_READS = 8
"""How long after its first text a stream is still read at once, so that a quick answer ends at once."""
USAGE_WAIT_S = 5
"""How long the usage may take to follow the finish reason."""
DRAIN_WAIT_S = 0.25
"""How long the body may take to end after its last event. Waiting for that keeps the connection."""
_WATCHDOG_SLACK = 1.02
"""Moving a deadline is not free, so it is moved a little further than needed, and less often."""


class Attempt:
    def __init__(
        self, reader: ReplyReader, on_text: Callable[[str], None] | None, timeout_s: float, ticker: Ticker
    ) -> None:
        self._reader = reader
        self._on_text = on_text
        self._timeout_s = timeout_s
        self._ticker = ticker
        self._watchdog = trio.CancelScope()
        self._deadline = 0.0
        self._generated = 0
        self._unpaced_reads = 0
        self._first_text_at: float | None = None

    @property
    def showed_text(self) -> bool:
        return self._first_text_at is not None

    async def run(self, line: Line, request: httpx.Request) -> None:
        """Feed the reader a whole response. Raises `Fault`."""
        response = None
        error_body = bytearray()
        failure: Exception | None = None
        self._allow(self._timeout_s)
        with self._watchdog:
            try:
                response = await ambient.exchange(line, request)
                succeeded = response.is_success
                assert isinstance(response.stream, httpx.AsyncByteStream)
                with ambient.reading(response) as witness:
                    # Leaving this loop early would strand the generators below it. Cancelling unwinds them.
                    async for chunk in response.stream:
                        if witness:
                            witness(chunk)
                        if failure is not None:
                            continue
                        if succeeded:
                            try:
                                self._take(chunk, line)
                            except Exception as error:
                                failure = error
                                self._watchdog.cancel()
                        else:
                            error_body += chunk
                            if len(error_body) > MAX_ERROR_BYTES:
                                self._watchdog.cancel()
            except httpx.TransportError as error:
                # A response that breaks off is judged by what it holds: it may be whole, or say why.
                if response is None:
                    raise _unreachable(error) from None
            finally:
                if response is not None:
                    await response.aclose()

        if failure is not None:
            raise failure
        if response is not None and not response.is_success:
            raise refusal(response.status_code, response.headers, bytes(error_body))
        if self._watchdog.cancelled_caught and not (self._reader.finish_reason or self._reader.done):
            raise Fault(Failure.TIMEOUT, f"nothing new for {self._timeout_s:g} s")
        self._reader.feed_end()
        self._show(self._reader.take_text(last=True))

    def _take(self, chunk: bytes, line: Line) -> None:
        reader = self._reader
        was_ending = bool(reader.finish_reason), reader.done
        try:
            reader.feed(chunk)
        finally:
            self._show(reader.take_text())
        progressed, self._generated = reader.generated > self._generated, reader.generated
        if reader.finish_reason or reader.done:
            line.pace.ticker = None
            if progressed or was_ending != (bool(reader.finish_reason), reader.done):
                self._allow(min(DRAIN_WAIT_S if reader.done else USAGE_WAIT_S, self._timeout_s))
        elif progressed:
            now = trio.current_time()
            if now + self._timeout_s > self._deadline:
                self._allow(self._timeout_s * _WATCHDOG_SLACK)
            if line.pace.ticker is None and self._should_pace(now):
                line.pace.ticker = self._ticker

    def _should_pace(self, now: float) -> bool:
        # Where no time passes, as under a stopped clock, the next tick would never come.
        if self._first_text_at is None or now == self._first_text_at:
            return False
        self._unpaced_reads += 1
        return now > self._first_text_at + UNPACED_S or self._unpaced_reads > UNPACED_READS

    def _show(self, text: str) -> None:
        if text and self._on_text is not None:
            if self._first_text_at is None:
                self._first_text_at = trio.current_time()
            self._on_text(text)

    def _allow(self, seconds: float) -> None:
        self._watchdog.deadline = self._deadline = trio.current_time() + seconds


def _unreachable(error: httpx.TransportError) -> Fault:
    said = str(error)
    if "CERTIFICATE_VERIFY_FAILED" in said:
        reason = said.rpartition("failed: ")[2].partition(" (_ssl")[0]
        return Fault(Failure.UNREACHABLE, f"its certificate is not trusted: {reason}")
    if "WRONG_VERSION_NUMBER" in said or "RECORD_LAYER_FAILURE" in said:
        return Fault(Failure.BAD_ENDPOINT, "it does not speak TLS, so try http://")
    if isinstance(error, httpx.ProxyError):
        said = f"the proxy answered {said}"
    return Fault(Failure.UNREACHABLE, said, transient=True)
