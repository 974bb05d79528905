"""A question that waits for one person's answer, in their overlay or in chat."""

import trio

from mineclawd_net import ambient
from mineclawd_net.agent.events import Question
from mineclawd_net.agent.tools.base import Answer, Chosen, Skipped, Typed
from mineclawd_net.errors import UserError
from mineclawd_net.markup.chat import Span
from mineclawd_net.server import lines, screens
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.peer import Seat
from mineclawd_net.text import ELLIPSIS, cut, one_line, printable
from mineclawd_net.wire import payloads
from mineclawd_net.wire.bridge import AwaitChat
from mineclawd_net.wire.channels import OpenQuestion
from mineclawd_net.wire.message import to_json

ANSWER_WITHIN_S = 60
# The client counts from when the question reaches it, so its last second must still count here.
GRACE_S = 2
TYPED_ANSWER_UNITS = 2_000

TIMED_OUT = Skipped(f"The player did not answer within {ANSWER_WITHIN_S} s.")
SKIPPED = Skipped("The player skipped the question.")


class Asking:
    def __init__(self, caller: Caller, question: Question) -> None:
        self.id = ambient.random_hex(8)
        self.question = question
        self._caller = caller
        self._answer: Answer | None = None
        self._waiting = trio.CancelScope(deadline=trio.current_time() + ANSWER_WITHIN_S + GRACE_S)
        self._seat: Seat | None = None
        self._is_in_overlay = False
        self._is_answered_in_overlay = False
        self._awaits_chat = False

    @property
    def choices(self) -> list[str]:
        """What `/mineclawd choose` takes."""
        numbers = [
            str(number + 1) for number in range(len(self.question.options) + self.question.takes_free_text)
        ]
        return [*numbers, "skip", *(["other", "cancel"] if self.question.takes_free_text else [])]

    async def wait(self) -> Answer:
        try:
            with self._waiting:
                await trio.sleep_forever()
        finally:
            self._await_chat(False)
            # The client closes a question that it has answered, or whose time is up.
            timed_out = self._answer is None and self._waiting.cancelled_caught
            if self._is_in_overlay and self._seat and not (timed_out or self._is_answered_in_overlay):
                self._withdraw(self._seat)
        if self._answer is None:
            self._answer = TIMED_OUT
            self._caller.chat(lines.aside("The time for an answer has run out."))
        return self._answer

    def show(self, seat: Seat | None, *, in_overlay: bool) -> None:
        """Called again whenever the seat or its overlay changes."""
        if (seat, in_overlay) == (self._seat, self._is_in_overlay):
            return
        is_new_seat = seat is not self._seat
        if is_new_seat:
            self._await_chat(False)
        self._seat, self._is_in_overlay = seat, in_overlay
        if seat is None:
            return
        if is_new_seat:
            self._waiting.deadline = trio.current_time() + ANSWER_WITHIN_S + GRACE_S
            if self.question.action:
                action = lines.quoted(printable(self.question.action), "gold")
                seat.chat(lines.spoken("This needs your yes:", *action))
        if in_overlay:
            question = self.question
            seat.send(
                screens.open_question(
                    self.id, question.text, question.options, other=question.takes_free_text
                )
            )
        else:
            self.show_in_chat(self._caller)

    def show_in_chat(self, caller: Caller) -> None:
        question = self.question
        options = [*question.options, *([screens.OTHER] if question.takes_free_text else [])]
        # A click names its question, so that one on an old line cannot answer a new one.
        buttons = [
            lines.button(f"\n{n}. {option}", f"choose {n} {self.id}") for n, option in enumerate(options, 1)
        ]
        caller.say(
            cut(one_line(question.text), screens.MAX_QUESTION_UNITS, ELLIPSIS),
            *buttons,
            lines.button("\nSkip", f"choose skip {self.id}", "gray"),
            Span(f"\nClick one, or type /mineclawd choose <number>, within {ANSWER_WITHIN_S} s.", "gray"),
        )

    def respond(self, response: payloads.Answer) -> None:
        """An answer from the overlay. One that makes no sense leaves the question open."""
        index = response.option_index
        if response.question_id.strip() != self.id:
            return
        options = len(self.question.options) + self.question.takes_free_text
        if response.kind == "option" and index not in range(options):
            return
        self._is_answered_in_overlay = True
        if response.kind == "option" and index is not None:
            self._pick(index)
        elif response.kind == "other" and (response.value or "").strip():
            self._typed(response.value or "")
        else:
            self.settle(SKIPPED)

    def choose(self, choice: str) -> None:
        if choice not in self.choices:
            raise UserError(f"Choose one of: {', '.join(self.choices)}.")
        if choice == "skip":
            self.settle(SKIPPED)
        elif choice == "cancel":
            if not self._awaits_chat:
                raise UserError("You are not typing an answer. To skip the question: /mineclawd choose skip.")
            self._await_chat(False)
            self.show_in_chat(self._caller)
        else:
            self._pick(len(self.question.options) if choice == "other" else int(choice) - 1)

    def reply_in_chat(self, text: str) -> None:
        if self._awaits_chat:
            if text.strip():
                self._typed(text)
            else:
                self._pick(len(self.question.options))

    def settle(self, answer: Answer) -> None:
        """The first answer counts."""
        self._answer = self._answer or answer
        self._waiting.cancel()

    def _pick(self, index: int) -> None:
        if index < len(self.question.options):
            self.settle(Chosen(index))
        else:
            self._await_chat(True)
            self._caller.say(
                "Type your answer in chat. Nobody else will see it. ",
                lines.button("[Back]", f"choose cancel {self.id}"),
            )

    def _typed(self, text: str) -> None:
        self.settle(Typed(cut(one_line(text), TYPED_ANSWER_UNITS, ELLIPSIS)))

    def _await_chat(self, waiting: bool) -> None:
        if self._seat and (waiting or self._awaits_chat):
            self._seat.send(AwaitChat(waiting))
        self._awaits_chat = waiting

    def _withdraw(self, seat: Seat) -> None:
        # No packet takes a question back, but a new one replaces it, and this one has already expired.
        expired = payloads.Question(
            ambient.random_hex(8), "This question is closed.", expires_at_epoch_millis=1
        )
        seat.send(OpenQuestion(to_json(expired)))
