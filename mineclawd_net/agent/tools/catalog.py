"""All the tools, and which of them a request may use."""

from mineclawd_net.agent import policy
from mineclawd_net.agent.tools import assets, commands, dynamic, mods, questions, scripts, web
from mineclawd_net.agent.tools.arguments import read_call
from mineclawd_net.agent.tools.base import Context, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import ToolCall

TOOLS: tuple[type[Tool], ...] = (
    *commands.TOOLS,
    *questions.TOOLS,
    *scripts.TOOLS,
    *assets.TOOLS,
    *mods.TOOLS,
    *web.TOOLS,
    *dynamic.TOOLS,
)
# Models mix up the hyphens and underscores in the names.
_BY_NAME = {name.replace("_", "-"): tool for tool in TOOLS for name in (tool.tool_name, *tool.tool_aliases)}


def offered(context: Context) -> list[type[Tool]]:
    return [
        tool
        for tool in TOOLS
        if not policy.withheld(tool, context.requester) and not tool.unavailable(context)
    ]


def resolve(call: ToolCall, context: Context) -> Tool:
    """Raises `UserError` for a call that cannot run, with what the model needs to do better."""
    tool = _BY_NAME.get(call.name.replace("_", "-"))
    if tool is None:
        names = ", ".join(each.tool_name for each in offered(context))
        raise UserError(f"There is no tool {call.name}. The tools are: {names}.")
    if reason := policy.withheld(tool, context.requester):
        raise policy.Refused(reason)
    if reason := tool.unavailable(context):
        raise UserError(reason)
    return read_call(tool, call.arguments)
