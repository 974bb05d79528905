"""Runs the tool calls of one turn: each is judged, approved, recorded, and only then run."""

import logging

import msgspec
import trio

from mineclawd_net.agent import policy
from mineclawd_net.agent.events import Question, ToolFinished, ToolStarted
from mineclawd_net.agent.job import Job
from mineclawd_net.agent.tools import catalog
from mineclawd_net.agent.tools.base import MAX_RESULT_CHARS, Chosen, Context, Label, Tool
from mineclawd_net.agent.window import head_and_tail
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import ERROR_PREFIX, Reply, ToolCall, ToolResult
from mineclawd_net.text import ELLIPSIS, cut, one_line

APPROVAL_OPTIONS = ("No", "Yes", "Yes for this session")
AUDITED_RESULT_UNITS = 1_000
TOOL_NAME_UNITS = 64

_NOT_RUN = f"{ERROR_PREFIX}Not run: the request ended first."
_OVER_LIMIT = f"{ERROR_PREFIX}Not run: the request has reached its tool call limit."
_INTERRUPTED = (
    f"{ERROR_PREFIX}Interrupted: it is unknown whether this took effect. Check before repeating it."
)

log = logging.getLogger(__name__)


class Round:
    """Every call has a result in the history at all times, so a stop or a crash leaves it valid and true."""

    def __init__(self, job: Job, context: Context, reply: Reply) -> None:
        self._job = job
        self._context = context
        self._reply = reply
        self._start = len(job.session.messages)
        self.results = [ToolResult(_NOT_RUN, call.id, call.name) for call in reply.calls]
        job.write_history(self._start, [reply, *self.results])

    async def run(self, most_calls: float) -> None:
        for index, call in enumerate(self._reply.calls):
            # Work on the disk is shielded, so a round could otherwise run to its end after a stop.
            await trio.lowlevel.checkpoint_if_cancelled()
            if index < most_calls:
                await self._run_call(index, call)
            else:
                self._set_result(index, _OVER_LIMIT)
        await self._job.save()

    async def _run_call(self, index: int, call: ToolCall) -> None:
        job = self._job
        try:
            tool = catalog.resolve(call, self._context)
        except UserError as error:
            name = cut(one_line(call.name), TOOL_NAME_UNITS)
            label = Label(f"Calling {name}", f"Called {name}")
            job.watcher.emit(ToolStarted(name, label))
            await self._refuse(index, label, f"{name} {call.arguments}", error)
            return
        label = tool.label()
        action = f"{tool.tool_name} {label.detail}".strip()
        job.watcher.emit(ToolStarted(tool.tool_name, label))
        try:
            ruling = policy.judge(tool.action(self._context), job.requester, self._context.settings)
            approval = await self._get_yes(ruling) if ruling.needs_yes else None
        except UserError as error:
            await self._refuse(index, label, action, error)
            return
        if approval:
            await job.audit("approved", action, approval)
        await job.audit("action", action, ruling.action if tool.changes_scripts else "")
        self._set_result(index, _INTERRUPTED)
        try:
            await job.save()
            await trio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            self._set_result(index, _NOT_RUN)
            raise
        if tool.reads_web:
            job.standing_yes.clear()
        text = self._set_result(
            index, await _outcome(tool, msgspec.structs.replace(self._context, level=ruling.level))
        )
        failed = text.startswith(ERROR_PREFIX)
        job.watcher.emit(ToolFinished(label, failed))
        await job.audit("failed" if failed else "result", action, cut(text, AUDITED_RESULT_UNITS, ELLIPSIS))

    async def _get_yes(self, ruling: policy.Ruling) -> str:
        if ruling.needs_yes <= self._job.standing_yes:
            return "by a standing yes"
        await self._job.save()
        match await self._job.watcher.ask(Question(ruling.question, APPROVAL_OPTIONS, action=ruling.action)):
            case Chosen(1):
                return "once"
            case Chosen(2):
                self._job.standing_yes.update(ruling.needs_yes)
                return "for this session"
        raise policy.Refused("Not run: the player did not approve it. Do not try another way.")

    async def _refuse(self, index: int, label: Label, action: str, error: UserError) -> None:
        self._set_result(index, f"{ERROR_PREFIX}{error}")
        self._job.watcher.emit(ToolFinished(label, failed=True))
        await self._job.audit(
            "refused" if isinstance(error, policy.Refused) else "failed", action, str(error)
        )

    def _set_result(self, index: int, text: str) -> str:
        call = self._reply.calls[index]
        text = head_and_tail(self._job.gamedir.redact(text), MAX_RESULT_CHARS)
        self.results[index] = ToolResult(text, call.id, call.name)
        self._job.write_history(self._start, [self._reply, *self.results])
        return text


async def _outcome(tool: Tool, context: Context) -> str:
    try:
        return (await tool.run(context)).strip("\n") or "OK (no output)"
    except UserError as error:
        return f"{ERROR_PREFIX}{error}"
    except Exception as error:
        log.exception("The tool %s failed", tool.tool_name)
        return f"{ERROR_PREFIX}The tool broke ({type(error).__name__}), so its outcome is unknown."
