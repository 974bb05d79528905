"""A request's life: it starts, the agent runs, all is saved, the owner is freed, and then DONE goes out."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from mineclawd_net import ambient
from mineclawd_net.agent.job import Job, check_budget
from mineclawd_net.agent.loop import Agent
from mineclawd_net.agent.titles import entitle
from mineclawd_net.errors import UserError
from mineclawd_net.llm.errors import ModelError
from mineclawd_net.llm.messages import Prompt
from mineclawd_net.server.access import access_for
from mineclawd_net.server.caller import Caller
from mineclawd_net.server.sync import sync_dynamic_content
from mineclawd_net.server.upkeep import keep_helper_current
from mineclawd_net.server.view import Failure, View
from mineclawd_net.store.session import Retry, Session
from mineclawd_net.text import ELLIPSIS, cut, one_line

RETRY_TOKEN_MS = 30 * 60 * 1000
ERROR_UNITS = 400
STOPPED = "Generation stopped by user."
SHUTTING_DOWN = "The MineClawd server is shutting down."

Step = Callable[[], Awaitable[None]]

log = logging.getLogger(__name__)


def check_ready(caller: Caller) -> None:
    """Refuse a request that could not even begin, before a session is made for it."""
    game = caller.game
    settings = game.dir.settings.current()
    if (problem := game.dir.settings.problem) and problem not in game.dir.notices:
        game.dir.notices.append(problem)
    settings.chat_model()
    check_budget(game.dir, settings, caller.owner)


class Request:
    def __init__(self, caller: Caller, session: Session, prompt: Prompt, *, is_in_view: bool = True) -> None:
        """`is_in_view` if the overlay shows this session. Another's id in START would wipe it."""
        game, requester = caller.game, caller.requester
        request_id = ambient.random_uuid()
        self.caller = caller
        self.wish = prompt.text
        self._prompt = prompt
        self.started_at = trio.current_time()
        self._key = caller.owner if session.id else request_id
        # A one-shot must not take the overlay from a request that is using it.
        may_stream = bool(session.id) or not game.requests_seen_by(caller.player)
        self.view = View(
            caller, request_id, session.id if is_in_view else "", self.wish, may_stream=may_stream
        )
        access = access_for(caller)
        standing_yes = game.standing_yes[caller.owner, session.id]
        self.job = Job(request_id, requester, session, game.dir, access, game.models, self.view, standing_yes)
        self._running = trio.CancelScope()
        self._stopped_because = STOPPED
        self.finished = trio.Event()
        """Whoever waits for it wakes after DONE has been sent."""

    def start(self, *, resume: bool = False) -> None:
        """With `resume`, the wish and the work done for it are already in the session."""
        game = self.caller.game
        if game.is_closing:
            raise UserError(SHUTTING_DOWN)
        game.requests[self._key] = self
        game.spawn(partial(self._run, None if resume else self._prompt))
        self.view.start()

    def cancel(self, because: str = STOPPED) -> None:
        self._stopped_because = because
        self._running.cancel()

    async def _run(self, wish: Prompt | None) -> None:
        game, job = self.caller.game, self.job
        answer = ""
        failure: Failure | None = Failure(SHUTTING_DOWN)  # It stands if the whole server is cancelled.
        try:
            with self._running:
                answer = await self._run_agent(wish)
            failure = Failure(self._stopped_because) if self._running.cancelled_caught else None
        except Exception as error:
            failure = self._explain(error, wish)
        finally:
            with trio.CancelScope(shield=True):
                failure = await self._save_all(failure)
            del game.requests[self._key]
            if not job.standing_yes:
                game.standing_yes.pop((self.caller.owner, job.session.id), None)
            self.finished.set()
            self.caller.pass_on_notices()
            self.view.finish(failure)
        outcome = failure.text if failure else "done"
        log.info(
            "%s: %s's request after %.1f s: %s",
            game.name,
            job.requester.name,
            trio.current_time() - self.started_at,
            outcome,
        )
        if not failure and job.session.id and not job.session.title_generated:
            await self._entitle(answer)

    async def _run_agent(self, wish: Prompt | None) -> str:
        job = self.job
        log.info("%s: %s started a request", self.caller.game.name, job.requester.name)
        job.session.retry = None
        await job.audit(
            "asked", self.wish, f"level {job.requester.level}, session {job.session.id or 'none'}"
        )
        await keep_helper_current(self.caller.game, job.game)
        return await Agent(job).run(wish)

    def _explain(self, error: Exception, wish: Prompt | None) -> Failure:
        if not isinstance(error, UserError):
            log.error("%s: an error in the server", self.caller.game.name, exc_info=error)
            return Failure("Oops! The server hit a bug. Its log has the details.")
        text = "Oops! " + cut(one_line(self.job.gamedir.redact(str(error))), ERROR_UNITS, ELLIPSIS)
        session = self.job.session
        if not isinstance(error, ModelError) or not session.id:
            return Failure(text)
        nothing_done = bool(session.messages) and session.messages[-1] is wish
        self.job.write_history(len(session.messages) - nothing_done, [])
        expires_at = ambient.now_ms() + RETRY_TOKEN_MS
        session.retry = Retry(ambient.random_hex(8), expires_at, self.wish, resume=not nothing_done)
        return Failure(text, session.retry.token)

    async def _save_all(self, failure: Failure | None) -> Failure | None:
        """The steps run side by side, and each is tried whatever becomes of the others."""
        game, job = self.caller.game, self.job
        failures: dict[Step, Failure] = {}

        async def attempt(step: Step) -> None:
            try:
                await step()
            except Exception as error:
                failures[step] = self._explain(error, None)

        ended = partial(job.audit, "ended", "", failure.text if failure else "done")
        steps = (job.save, game.dir.usage.flush, ended, partial(sync_dynamic_content, game))
        async with trio.open_nursery() as tasks:
            for step in steps:
                tasks.start_soon(attempt, step)
        return failure or next((failures[step] for step in steps if step in failures), None)

    async def _entitle(self, answer: str) -> None:
        game, key = self.caller.game, (self.caller.owner, self.job.session.id)
        if key not in game.titling:
            done = game.titling[key] = trio.Event()
            try:
                await entitle(self.job, self.wish, answer)
            finally:
                del game.titling[key]
                done.set()
