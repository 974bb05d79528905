"""One stream of `agent_stream_event` packets to one seat, from its START to its DONE."""

import trio

from mineclawd_net.agent.tools.base import Label
from mineclawd_net.llm.pacing import TICK_S
from mineclawd_net.markup.minedown import MineDownStream, escape
from mineclawd_net.server.peer import Seat
from mineclawd_net.server.ticker import Ticker
from mineclawd_net.text import ELLIPSIS, cut, one_line, pieces, printable
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import DeltaEncoder
from mineclawd_net.wire.message import to_json
from mineclawd_net.wire.payloads import Start, ToolStatus

DELTA_UNITS = 3_000
REQUEST_UNITS = 600
SHORT_STATUS_UNITS = 180
HOVER_UNITS = 12_000
# Model sockets are read once a tick. Text that comes at that pace, give or take, needs no further wait.
MIN_GAP_S = TICK_S * 0.6
BETWEEN_TURNS = "\n\n"


class _SafeMarkdown:
    """For a link that renders Markdown itself."""

    def feed(self, markdown: str) -> str:
        return printable(markdown.replace("\r", ""))

    def finish(self) -> str:
        return ""


class Stream:
    def __init__(self, seat: Seat, ticker: Ticker, request_id: str, session_id: str, wish: str) -> None:
        self.seat = seat
        self.turn_so_far: list[str] = []
        """What has been sent of the model's current turn."""
        self._ticker = ticker
        self._id = request_id
        self._encode_delta = DeltaEncoder(seat.player, request_id)
        self._markup = _SafeMarkdown() if seat.peer.renders_markdown else MineDownStream()
        self._escape = printable if seat.peer.renders_markdown else escape
        self._held: list[str] = []
        self._last_sent_at = -float("inf")
        self._has_text = False
        self._shows_status = False
        request = cut(self._escape(one_line(wish)), REQUEST_UNITS, ELLIPSIS)
        self._send(Event.START, to_json(Start(session_id, request)))

    def write(self, markdown: str) -> None:
        now = trio.current_time()
        # Large pieces would pile up for a tick, and converting them all at once would stall every game.
        if now - self._last_sent_at < MIN_GAP_S and len(markdown) < DELTA_UNITS:
            self._held.append(markdown)
            self._ticker.call_soon(self.flush)
        else:
            self._show(self._markup.feed(self._take_held() + markdown if self._held else markdown), now)

    def flush(self) -> None:
        if self._held:
            self._show(self._markup.feed(self._take_held()), trio.current_time())

    def end_turn(self) -> None:
        self._show(self._markup.feed(self._take_held()) + self._markup.finish(), trio.current_time())
        self.turn_so_far.clear()
        self._last_sent_at = -float("inf")

    def tool_started(self, name: str, label: Label) -> None:
        self._shows_status = True
        self._send(Event.TOOL_STATUS, self._status(one_line(label.running), label.detail) or name)

    def tool_finished(self, text: str, detail: str) -> None:
        self._shows_status = False
        # This one becomes a line of the transcript, where markup takes effect.
        self._send(Event.TOOL_STATUS_CLEAR, self._status(self._escape(one_line(text)), detail))

    def keep_generating(self) -> None:
        """After `open_sessions`, any DELTA makes the client take up the request again."""
        self._send(Event.DELTA)

    def finish(self, error: str = "") -> None:
        self.end_turn()
        if self._shows_status:
            self._send(Event.TOOL_STATUS_CLEAR)
        if error:
            # The client runs an ERROR on from the text before it, and trims the ERROR's own line breaks.
            if self._has_text:
                self._send(Event.DELTA, BETWEEN_TURNS)
            self._send(Event.ERROR, self._escape(error))
        self._send(Event.DONE)

    def _take_held(self) -> str:
        markdown, self._held = "".join(self._held), []
        return markdown

    def _show(self, text: str, now: float) -> None:
        if not text:
            return
        is_next_turn = self._has_text and not self.turn_so_far
        self.turn_so_far.append(text)
        self._has_text = True
        self._last_sent_at = now
        if is_next_turn:
            text = BETWEEN_TURNS + text
        for piece in (text,) if 2 * len(text) <= DELTA_UNITS else pieces(text, DELTA_UNITS):
            self.seat.peer.link.send_frame(self._encode_delta(piece))

    def _status(self, short: str, hover: str) -> str:
        peer = self.seat.peer
        if peer.facts.tool_status != "json":
            return ""
        hover = cut(one_line(peer.redact(hover)), HOVER_UNITS, ELLIPSIS)
        return to_json(ToolStatus(cut(peer.redact(short), SHORT_STATUS_UNITS, ELLIPSIS), hover))

    def _send(self, event: Event, text: str = "") -> None:
        self.seat.send(StreamEvent(self._id, event, text))
