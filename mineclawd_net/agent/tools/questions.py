"""The tool that asks the player."""

from typing import Annotated, ClassVar

from msgspec import Meta

from mineclawd_net.agent.tools.base import Chosen, Context, Label, Skipped, Tool, Typed
from mineclawd_net.errors import UserError
from mineclawd_net.text import ELLIPSIS, cut, one_line

MAX_OPTIONS = 5
OPTION_UNITS = 160
# The player always gets these two, and some clients hide options that are named so.
_BUILT_IN = {"other", "other option", "custom", "custom text", "其他", "其它", "自定义", "skip", "跳过"}


class AskUserQuestion(Tool, frozen=True):
    tool_name = "ask-user-question"
    description = "Ask the player to choose. They can also type an answer or skip, and have 60 s."
    argument_aliases: ClassVar[dict[str, str]] = {"choices": "options"}

    question: str
    options: Annotated[
        list[str], Meta(description=f"1 to {MAX_OPTIONS} short options, without Other or Skip")
    ]

    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        return "A script asked, so nobody is there to answer." if context.requester.is_script else None

    def label(self) -> Label:
        return Label("Waiting for your answer", "Asked a question", self.question)

    async def run(self, context: Context) -> str:
        options = self._clean_options()
        if not options or not one_line(self.question):
            raise UserError("Give a question, and at least one option that is not Other or Skip.")
        match await context.ask(self.question, options):
            case Chosen(index):
                return f"User selected option {index + 1}: {options[index]}"
            case Typed(text):
                return f"User provided custom response: {text}"
            case Skipped(reason):
                return f"SKIPPED: {reason} Do not ask again: go on with a safe choice, or finish."

    def _clean_options(self) -> list[str]:
        # The client drops blank options, which would shift the index that it answers with.
        distinct: dict[str, str] = {}
        for option in self.options:
            text = cut(one_line(option), OPTION_UNITS, ELLIPSIS)
            if text and text.casefold().strip(".:。… ") not in _BUILT_IN:
                distinct.setdefault(text.casefold(), text)
        return list(distinct.values())[:MAX_OPTIONS]


TOOLS = (AskUserQuestion,)
