"""Shows one request to the person who made it: in their overlay while they have one, and else in chat."""

from typing import assert_never

from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.agent.events import (
    AgentEvent,
    Notice,
    Question,
    Text,
    TextEnded,
    ToolFinished,
    ToolStarted,
)
from mineclawd_net.agent.tools.base import Answer, Skipped
from mineclawd_net.markup.chat import Click, Span, from_markdown
from mineclawd_net.server import lines
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.peer import Seat
from mineclawd_net.server.question import Asking
from mineclawd_net.server.stream import BETWEEN_TURNS, SHORT_STATUS_UNITS, Stream
from mineclawd_net.server.sync import sync_dynamic_content
from mineclawd_net.text import ELLIPSIS, cut, one_line
from mineclawd_net.wire.bridge import Audience

MAX_CHAT_UNITS = 20_000
MAX_CATCH_UP_CHARS = 100_000
MAX_ABSENT_PLAYERS = 64
"""For how many the end of a request is kept until they are back. The rest find it in their history."""

_AUDIENCES = {"self": Audience.PLAYER, "ops": Audience.OPERATORS, "all": Audience.EVERYONE}
_NOBODY = Skipped("Nobody is there to answer.")


class Failure(Struct, frozen=True):
    text: str
    retry_token: str = ""


class View:
    """The agent's `Watcher`. `refresh` must be called whenever the caller's seat or overlay changes."""

    def __init__(
        self, caller: Caller, request_id: str, session_id: str, wish: str, *, may_stream: bool
    ) -> None:
        self.stream: Stream | None = None
        self.asking: Asking | None = None
        self._caller = caller
        self._unused_request_id = request_id
        self._session_id = session_id
        self._wish = wish
        self._may_stream = may_stream
        self._turns: list[str] = []
        self._turns_seen = 0
        self._turn: list[str] = []
        self._tool: ToolStarted | None = None

    def start(self) -> None:
        name = self._caller.requester.name
        wish = one_line(self._wish)
        if self._caller.requester.is_script:
            self._announce(lines.aside(f"A script asked MineClawd: {wish}"))
        else:
            self._announce([Span(f"<{name}> "), Span("@MineClawd", "blue"), Span(f" {wish}")])
        self._announce(lines.aside(f"MineClawd is working for {name}…"))
        self.refresh()

    def refresh(self) -> None:
        seat = self._caller.seat
        overlay = seat if seat and self._may_stream and self._caller.game.shows_overlay(seat) else None
        if self.stream and self.stream.seat is not overlay:
            self.stream.finish()
            self.stream = None
        if overlay and not self.stream:
            self.stream = self._open_stream(overlay)
        self._catch_up_in_chat()
        if self.asking:
            self.asking.show(seat, in_overlay=overlay is not None)
            if not self._can_answer():
                self.asking.settle(_NOBODY)

    def emit(self, event: AgentEvent) -> None:
        match event:
            case Text(text):
                self._turn.append(text)
                if self.stream:
                    self.stream.write(text)
            case TextEnded(is_final):
                self._end_turn(is_final)
            case ToolStarted(name, label):
                self._tool = event
                if self.stream:
                    self.stream.tool_started(name, label)
                else:
                    self._status_in_chat(f"{label.running}…", label.detail)
            case ToolFinished(label, failed):
                self._tool = None
                text = f"{label.running}: failed" if failed else label.finished
                if self.stream:
                    self.stream.tool_finished(text, label.detail)
                else:
                    self._status_in_chat(text, label.detail)
            case Notice(text):
                self._caller.say(Span(text, "yellow"))
            case _:
                assert_never(event)

    async def ask(self, question: Question) -> Answer:
        if not self._can_answer():
            return _NOBODY
        # The question may be about a placeholder that the player has yet to see.
        await sync_dynamic_content(self._caller.game)
        self.asking = Asking(self._caller, question)
        try:
            self.refresh()
            return await self.asking.wait()
        finally:
            self.asking = None

    def finish(self, failure: Failure | None) -> None:
        caller = self._caller
        self._end_turn(is_final=False)
        failure_lines = [self._failure_line(failure)] if failure else []
        if caller.is_player and not caller.seat:
            answers = [_answer_line(text) for text in self._turns[self._turns_seen :][-1:]]
            away = lines.aside(
                f"While you were away, MineClawd finished: {cut(one_line(self._wish), 100, ELLIPSIS)}"
            )
            missed = caller.game.missed
            missed[caller.player] = [away, *answers, *failure_lines]
            if len(missed) > MAX_ABSENT_PLAYERS:
                del missed[next(iter(missed))]
        if not self._is_terminal():
            for line in failure_lines:
                caller.chat(line)
        self._announce(lines.aside(f"MineClawd has finished for {caller.requester.name}."))
        if self.stream:
            token = f"\nRetry token: {failure.retry_token}" if failure and failure.retry_token else ""
            self.stream.finish(failure.text + token if failure else "")
            self.stream = None

    def _open_stream(self, seat: Seat) -> Stream:
        request_id, self._unused_request_id = self._unused_request_id or ambient.random_uuid(), ""
        stream = Stream(seat, self._caller.game.ticker, request_id, self._session_id, self._wish)
        if self._turns:
            stream.write(BETWEEN_TURNS.join(self._turns)[-MAX_CATCH_UP_CHARS:])
            stream.end_turn()
        self._turns_seen = len(self._turns)
        if self._turn:
            stream.write("".join(self._turn)[-MAX_CATCH_UP_CHARS:])
        if self._tool:
            stream.tool_started(self._tool.name, self._tool.label)
        return stream

    def _end_turn(self, is_final: bool) -> None:
        text, self._turn = "".join(self._turn).strip(), []
        if text:
            self._turns.append(text)
        if self.stream:
            self.stream.end_turn()
            self._turns_seen = len(self._turns)
            if text and is_final and not self._is_terminal():
                self._caller.chat(_answer_line(text))
        self._catch_up_in_chat()

    def _catch_up_in_chat(self) -> None:
        if self._turns_seen < len(self._turns) and (seat := self._caller.seat):
            for text in self._turns[self._turns_seen :]:
                seat.chat(_answer_line(text))
            self._turns_seen = len(self._turns)

    def _status_in_chat(self, text: str, detail: str) -> None:
        redact = self._caller.game.dir.redact
        self._caller.chat(
            lines.aside(cut(one_line(redact(text)), SHORT_STATUS_UNITS, ELLIPSIS), one_line(redact(detail)))
        )

    def _failure_line(self, failure: Failure) -> list[Span]:
        parts = [Span(failure.text, "red")]
        if failure.retry_token:
            retry = f"retry {failure.retry_token}"
            prompt = Click("copy_to_clipboard", f"/mclawd {self._wish}")
            parts += [
                lines.button("\n[Retry]", retry, "green"),
                Span(" [Adjust Prompt]", "aqua", hover="Copies your prompt", click=prompt),
                Span(f" or type /mineclawd {retry}", "gray"),
            ]
        return lines.spoken(*parts)

    def _announce(self, spans: list[Span]) -> None:
        caller = self._caller
        if not self._is_terminal():
            caller.chat(spans, _AUDIENCES[caller.game.dir.players.broadcast_target(caller.owner)])

    def _is_terminal(self) -> bool:
        """A terminal's stream and chat share one screen, so nothing is said in both."""
        seat = self._caller.seat
        return seat is not None and seat.has_gui and seat.peer.renders_markdown

    def _can_answer(self) -> bool:
        """A player may be back soon, but a terminal that has gone never is."""
        caller = self._caller
        return not caller.requester.is_script and (
            caller.origin.is_game_link or not caller.origin.link.closed
        )


def _answer_line(markdown: str) -> list[Span]:
    return lines.spoken(
        *from_markdown(cut(markdown, MAX_CHAT_UNITS, f"{ELLIPSIS} (the rest is in the history)"))
    )
