"""The agent loop: ask the model, run its calls, and repeat until it answers."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import msgspec
import trio

from mineclawd_net.agent import prompt
from mineclawd_net.agent.calls import Round
from mineclawd_net.agent.events import Notice, Question, Text, TextEnded
from mineclawd_net.agent.guards import Guards
from mineclawd_net.agent.job import Job, check_budget
from mineclawd_net.agent.tools import catalog
from mineclawd_net.agent.tools.arguments import schema_of
from mineclawd_net.agent.tools.base import OPERATOR_LEVEL, Chosen, Context, Tool
from mineclawd_net.agent.window import BYTES_PER_TOKEN, Window, estimate_tokens
from mineclawd_net.errors import UserError
from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.messages import Message, Prompt, Reply, Usage
from mineclawd_net.llm.model import Model, Turn
from mineclawd_net.redaction import RedactedStream, Redactor
from mineclawd_net.text import cut, one_line
from mineclawd_net.wire.bridge import Method

MAX_OVERFLOW_RETRIES = 4
WHEREABOUTS_WITHIN_S = 2
WHEREABOUTS_UNITS = 600


class Agent:
    """Serves one request. A failure is a `UserError`. Cancelling leaves the history valid, maybe unsaved."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._window = Window(job.session, self._summarise)
        self._soul = job.gamedir.souls.active(job.requester.owner)
        self._whereabouts = ""

    async def run(self, wish: Prompt | None) -> str:
        """The final answer. Without a wish, it goes on from where the history ends."""
        job = self._job
        context = job.context()
        guards = Guards(context.settings.tool_call_limit if context.settings.limit_tool_calls else None)
        self._set_system_prompt(context, catalog.offered(context))
        # A session that was made for this wish already holds it.
        if wish and wish not in job.session.messages[-1:]:
            job.write_history(len(job.session.messages), [wish])
        await job.save()
        self._whereabouts = await self._find_player()
        while True:
            give_up = guards.stuck() or await self._check_in(guards.rounds)
            last_round = give_up or guards.limit_reached()
            context = job.context()
            reply = await self._next_reply(context, prompt.closing_note(last_round) if last_round else "")
            if not reply.calls:
                if reply.text.strip():
                    job.write_history(len(job.session.messages), [reply])
                elif not guards.rounds:
                    job.watcher.emit(Notice("The model said nothing and did nothing. Try other words."))
                if give_up:
                    raise UserError(give_up)
                return reply.text
            calls = Round(job, context, reply)
            if last_round:
                raise UserError(last_round)
            await calls.run(guards.calls_left())
            guards.record(reply.calls, calls.results)

    async def _find_player(self) -> str:
        game = self._job.game
        if game.offers(Method.DESCRIBE_PLAYER) and not self._job.requester.is_console:
            with trio.move_on_after(WHEREABOUTS_WITHIN_S), suppress(UserError):
                outcome = await game.call(
                    Method.DESCRIBE_PLAYER, level=OPERATOR_LEVEL, time_limit_s=WHEREABOUTS_WITHIN_S
                )
                if not outcome.failed:
                    return cut(one_line(", ".join(outcome.lines)), WHEREABOUTS_UNITS)
        return ""

    async def _check_in(self, rounds: int) -> str | None:
        if not rounds or rounds % self._job.gamedir.settings.current().check_in_rounds:
            return None
        question = Question(f"This request has run for {rounds} rounds. Go on?", ("No", "Yes"))
        if await self._job.watcher.ask(question) == Chosen(1):
            return None
        return f"The request was ended after {rounds} rounds, since nobody said to go on."

    def _set_system_prompt(self, context: Context, tools: Sequence[type[Tool]]) -> str:
        session = self._job.session
        session.provider = context.settings.provider
        text = prompt.system_prompt(context, tools, self._soul, self._whereabouts)
        session.system_prompt = self._job.gamedir.redact(text)
        return session.system_prompt

    async def _next_reply(self, context: Context, note: str) -> Reply:
        job, settings = self._job, context.settings
        check_budget(job.gamedir, settings, job.requester.owner)
        tools = catalog.offered(context)
        system = self._set_system_prompt(context, tools) + note
        fixed_tokens = estimate_tokens(system) + sum(map(_schema_tokens, tools))
        retries_left = MAX_OVERFLOW_RETRIES
        while True:
            messages = await self._window.fit(settings.context_tokens, fixed_tokens)
            try:
                turn = await self._stream(settings.chat_model(), system, messages, tools)
                break
            except ModelError as error:
                if error.kind is not Failure.CONTEXT_OVERFLOW or not retries_left:
                    raise
                retries_left -= 1
                self._window.shrink(error.context_limit)
        job.bill(turn.usage)
        job.watcher.emit(TextEnded(is_final=not turn.reply.calls))
        if turn.cut_short:
            job.watcher.emit(Notice("The answer was cut off at the model's length limit."))
        return _without_secrets(turn.reply, job.gamedir.redact)

    async def _stream(
        self, model: Model, system: str, messages: Sequence[Message], tools: Sequence[type[Tool]]
    ) -> Turn:
        job = self._job
        redacted = RedactedStream(job.gamedir.redact)
        streamed = 0

        def on_text(piece: str) -> None:
            nonlocal streamed
            streamed += len(piece)
            job.watcher.emit(Text(redacted.feed(piece)))

        try:
            turn = await job.models.stream(
                model, system, messages, [schema_of(tool) for tool in tools], on_text
            )
        except BaseException as error:
            # The provider charges for a stopped or broken answer too, but never reports the count.
            if streamed or isinstance(error, trio.Cancelled):
                job.bill(Usage(self._window.sent_tokens, int(streamed / BYTES_PER_TOKEN)))
            raise
        job.watcher.emit(Text(redacted.finish()))
        return turn

    async def _summarise(self, transcript: str) -> str:
        job = self._job
        model = job.gamedir.settings.current().summary_model()
        turn = await job.models.complete(model, prompt.SUMMARY_INSTRUCTION, transcript)
        job.bill(turn.usage)
        return job.gamedir.redact(turn.reply.text)


@cache
def _schema_tokens(tool: type[Tool]) -> int:
    return estimate_tokens(msgspec.json.encode(schema_of(tool)).decode())


def _without_secrets(reply: Reply, redact: Redactor) -> Reply:
    """A service can echo the key that it was sent. The reply, its calls and its echo must not keep it."""
    text = msgspec.json.encode(reply).decode()
    redacted = redact(text)
    if redacted == text:
        return reply
    # Vertex's parts may hold the key in pieces that no search finds.
    return msgspec.structs.replace(msgspec.json.decode(redacted, type=Reply), echo=None)
