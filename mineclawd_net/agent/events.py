"""What the agent tells and asks whoever is watching a request."""

from typing import Protocol

from msgspec import Struct

from mineclawd_net.agent.tools.base import Answer, Label


class Text(Struct, frozen=True):
    """More of the model's Markdown."""

    text: str


class TextEnded(Struct, frozen=True):
    """The model has finished a turn. `is_final` if no tool calls follow."""

    is_final: bool


class ToolStarted(Struct, frozen=True):
    name: str
    label: Label


class ToolFinished(Struct, frozen=True):
    label: Label
    failed: bool


class Notice(Struct, frozen=True):
    """Our own words, as opposed to the model's."""

    text: str


AgentEvent = Text | TextEnded | ToolStarted | ToolFinished | Notice


class Question(Struct, frozen=True):
    text: str
    options: tuple[str, ...]
    takes_free_text: bool = False
    action: str = ""
    """For an approval: the whole of what would be done."""


class Watcher(Protocol):
    def emit(self, event: AgentEvent) -> None: ...

    async def ask(self, question: Question) -> Answer: ...
