"""Sends what a person types, and passes what comes back to a screen."""

import itertools
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from enum import Enum, auto
from typing import Protocol

import trio

from mineclawd_net.agent.tools.base import OWNER_LEVEL
from mineclawd_net.client import Client
from mineclawd_net.errors import UsageError
from mineclawd_net.server.screens import OTHER
from mineclawd_net.tasks import background
from mineclawd_net.text import cut, one_line, printable, units
from mineclawd_net.wire.bridge import Chat, Receipt, Suggest, Suggestions
from mineclawd_net.wire.channels import TEXT_UNITS, ClientReady, Event, OpenQuestion, StreamEvent
from mineclawd_net.wire.message import Message, from_json
from mineclawd_net.wire.payloads import Question, ToolStatus

MAX_WISH_UNITS = TEXT_UNITS - len("mclawd ")
SUGGEST_WITHIN_S = 2
STOP_WITHIN_S = 5

_FAILED = ": failed"
_WITHDRAWN = 1
"""The expiry time of a question that only closes the open one."""

type Choice = int | str | None
"""An option's index, free text, or None to skip."""
type Chooser = Callable[[Question], Awaitable[Choice]]


class Ending(Enum):
    DONE = auto()
    REFUSED = auto()
    FAILED = auto()
    STOPPED = auto()


class Screen(Protocol):
    """No text that it is given, other than in a `Chat`, holds a control character but LF and tab."""

    def working(self) -> AbstractAsyncContextManager[None]:
        """Lasts from sending a line until all that follows from it has come."""

    def asking(self) -> AbstractContextManager[None]:
        """Meanwhile the terminal belongs to the chooser."""

    def write(self, markdown: str) -> None: ...

    def tool_started(self, what: str) -> None: ...

    def tool_finished(self, what: str, *, failed: bool) -> None: ...

    def say(self, chat: Chat) -> None: ...

    def answered(self, question: str, answer: str) -> None: ...

    def end(self, ending: Ending, error: str) -> None: ...


def wish_command(wish: str) -> str:
    wish = printable(wish).strip()
    if not wish:
        raise UsageError("The prompt is empty.")
    if units(wish) > MAX_WISH_UNITS:
        raise UsageError(f"The prompt is too long: at most {MAX_WISH_UNITS:,} characters fit.")
    return f"mclawd {wish}"


def command_for(typed: str) -> str:
    """Text is a wish, and `/undo` is short for `/mineclawd undo`."""
    if not typed.startswith("/"):
        return wish_command(typed)
    line = printable(typed[1:])
    if line.lower().split()[:1] not in (["mineclawd"], ["mclawd"]):
        line = f"mineclawd {line}"
    if units(line) > TEXT_UNITS:
        raise UsageError(f"The command is too long: at most {TEXT_UNITS:,} characters fit.")
    return line


def takes_free_text(question: Question) -> bool:
    """The model's questions do. The server's own, which ask for a yes, do not."""
    return question.options[-1:] == (OTHER,)


class Conversation:
    """One line at a time. With no `choose`, questions are skipped and approvals refused."""

    client: Client

    def __init__(self, screen: Screen, choose: Chooser | None) -> None:
        self.screen = screen
        self.choose = choose
        self.is_busy = False
        self.is_stopping = False
        self._reading = trio.Lock()
        self._suggest_ids = itertools.count(1)
        self._receipts_due = 0
        self._is_streaming = False
        self._ending = Ending.DONE
        self._error = ""
        self._last_question = ""

    def attach(self, client: Client) -> None:
        self.client = client
        client.send(ClientReady(True))

    async def run(self, command: str) -> Ending:
        """Returns once the command, and any request that it started, is over. Raises `LinkClosed`."""
        async with self._reading, self.screen.working():
            self.is_busy, self._receipts_due, self._ending, self._error = True, 0, Ending.DONE, ""
            try:
                self._send(command)
                while self._receipts_due or self._is_streaming:
                    message: Message | None = await self._next()
                    while isinstance(message, OpenQuestion):
                        message = await self._put(message.payload())
                    self._take(message)
            except BaseException:
                self.stop()
                self._ending = Ending.FAILED
                raise
            finally:
                self.is_busy = self.is_stopping = self._is_streaming = False
                self.screen.end(self._ending, self._error)
        return self._ending

    def stop(self) -> None:
        """End our request. One that has not started is stopped when it does: the console may have another."""
        if self.is_busy and not self.is_stopping:
            self.is_stopping = True
            if self._is_streaming:
                self._send("mineclawd stop")

    async def stop_and_wait(self) -> None:
        self.stop()
        with trio.move_on_after(STOP_WITHIN_S):
            async with self._reading:
                pass

    async def suggest(self, line: str) -> tuple[str, ...]:
        """What the last word of a `mineclawd …` line could be."""
        with trio.move_on_after(SUGGEST_WITHIN_S):
            async with self._reading:
                suggest_id = next(self._suggest_ids)
                self.client.send(Suggest(suggest_id, OWNER_LEVEL, cut(line, TEXT_UNITS)))
                async for _, message in self.client:
                    if isinstance(message, Suggestions) and message.id == suggest_id:
                        return tuple(map(one_line, message.options))
        return ()

    def _send(self, command: str) -> None:
        self._receipts_due += 1
        self.client.command(command)

    async def _next(self) -> Message:
        while True:
            _, message = await self.client.receive()
            if isinstance(message, StreamEvent | Chat | Receipt | OpenQuestion):
                return message

    def _take(self, message: Message | None) -> None:
        match message:
            case Receipt(accepted):
                self._receipts_due -= 1
                if not accepted:
                    self._ending = Ending.REFUSED
            case Chat() if self._ending is not Ending.STOPPED:
                self.screen.say(message)
            case StreamEvent(event=Event.START):
                self._is_streaming = True
                if self.is_stopping:
                    self._send("mineclawd stop")
            case StreamEvent(event=Event.DELTA, text=text):
                self.screen.write(printable(text))
            case StreamEvent(event=Event.TOOL_STATUS, text=text):
                self.screen.tool_started(_describe(from_json(text, ToolStatus)))
            case StreamEvent(event=Event.TOOL_STATUS_CLEAR, text=text) if text:
                status = from_json(text, ToolStatus)
                # A question has had its line already, with the answer.
                what = "" if status.hover and status.hover == self._last_question else _describe(status)
                self.screen.tool_finished(what, failed=status.short.endswith(_FAILED))
            case StreamEvent(event=Event.ERROR, text=text):
                self._ending = Ending.STOPPED if self.is_stopping else Ending.FAILED
                self._error = printable(text)
            case StreamEvent(event=Event.DONE):
                self._is_streaming = False

    async def _put(self, question: Question) -> Message | None:
        """Get the answer. If the server moves on first, the question is over: this returns what it sent."""
        if question.expires_at_epoch_millis == _WITHDRAWN:
            return None
        self._last_question = one_line(question.question)
        unanswered = "Skipped" if takes_free_text(question) else "Refused"
        if self.choose is None:
            self.client.answer(question.question_id, None)
            with self.screen.asking():
                self.screen.answered(
                    self._last_question, f"{unanswered}, since there is no terminal to ask on"
                )
            return None

        async def answer(choose: Chooser) -> None:
            choice = await choose(question)
            if not self.is_stopping:
                self.client.answer(question.question_id, choice)
                words = question.options[choice] if isinstance(choice, int) else choice or unanswered
                self.screen.answered(self._last_question, one_line(words))
            tasks.cancel_scope.cancel()

        message = None
        with self.screen.asking():
            async with background() as tasks:
                tasks.start_soon(answer, self.choose)
                message = await self._next()
        return message


def _describe(status: ToolStatus) -> str:
    """`Ran /time` with the detail `/time set day` reads `Ran /time set day`."""
    short, detail = one_line(status.short.removesuffix(_FAILED)), one_line(status.hover)
    verb, _, last_word = short.rpartition(" ")
    if verb and detail.startswith(last_word):
        return f"{verb} {detail}"
    return f"{short}: {detail}" if detail else short
