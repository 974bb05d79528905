"""Asks models. One client serves the whole process."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache

import trio

from mineclawd_net import ambient
from mineclawd_net.llm.diagnosis import Fault, explain
from mineclawd_net.llm.history import well_formed
from mineclawd_net.llm.messages import Message, Prompt, ToolSchema
from mineclawd_net.llm.model import Model, Turn
from mineclawd_net.llm.openai import OpenAi
from mineclawd_net.llm.pacing import Ticker
from mineclawd_net.llm.provider import Provider
from mineclawd_net.llm.receiving import Attempt
from mineclawd_net.llm.transport import Lines
from mineclawd_net.llm.vertex import Vertex
from mineclawd_net.tasks import joined

MAX_RETRIES = 2
RETRY_STEP_S = 1.5
MAX_RETRY_WAIT_S = 60
"""A service that asks for a longer wait is not retried."""
_MAX_REMEMBERED_MODELS = 256

log = logging.getLogger(__name__)


class ModelClient:
    """Both calls raise `ModelError`, and cancelling either closes its connection at once."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._ticker = Ticker()
        # A provider is kept because it learns its service's quirks.
        self._provider = lru_cache(_MAX_REMEMBERED_MODELS)(_provider_for)

    async def stream(
        self,
        model: Model,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSchema],
        on_text: Callable[[str], None],
    ) -> Turn:
        """One round. `on_text` gets the first visible text at once, and the rest about once a tick.

        A passing failure is retried unless `on_text` has been called.
        """
        return await self._round(model, system, messages, tuple(tools), on_text)

    async def complete(self, model: Model, system: str, prompt: str) -> Turn:
        """One round with no tools and nobody watching, as for a title or a summary."""
        return await self._round(model, system, [Prompt(prompt)], (), None)

    async def _round(
        self,
        model: Model,
        system: str,
        messages: Sequence[Message],
        tools: tuple[ToolSchema, ...],
        on_text: Callable[[str], None] | None,
    ) -> Turn:
        try:
            provider = self._provider(model)
        except Fault as fault:
            raise explain(fault, model) from None
        history = well_formed(messages)
        retries = 0
        while True:
            reader, quirks = provider.reader(), provider.quirks
            attempt = Attempt(reader, on_text, model.timeout_s, self._ticker)
            request = provider.request(system, history, tools, live=on_text is not None)
            try:
                # A task of its own, since each read would otherwise resume all of the caller's frames too.
                async with self._lines.lend(request.url) as line, joined() as task:
                    task.start_soon(attempt.run, line, request)
                await ambient.wait_for("end of round", self._ticker.give_way)
                return reader.turn(len(request.content), history)
            except Fault as fault:
                provider.learn(fault)
                if provider.quirks != quirks and not attempt.showed_text:
                    continue
                error = explain(fault, model)
                retries += 1
                wait_s = max(RETRY_STEP_S * retries, fault.wait_s)
                if (
                    not fault.transient
                    or attempt.showed_text
                    or retries > MAX_RETRIES
                    or wait_s > MAX_RETRY_WAIT_S
                ):
                    raise error from None
            log.info("Trying again in %.1f s: %s", wait_s, error)
            await trio.sleep(wait_s)


def _provider_for(model: Model) -> Provider:
    return Vertex(model) if model.provider == "vertex-ai" else OpenAi(model)


@asynccontextmanager
async def open_model_client() -> AsyncIterator[ModelClient]:
    lines = Lines()
    try:
        yield ModelClient(lines)
    finally:
        await lines.aclose()
