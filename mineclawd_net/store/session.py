"""A session in memory: one conversation, whichever provider it was held with."""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from mineclawd_net.llm.messages import Message, Prompt, Reply, ToolResult, Usage
from mineclawd_net.store.settings import Provider
from mineclawd_net.text import cut

UNTITLED = "New Session"
MAX_TITLE_UNITS = 100
MAX_SLUG_CHARS = 48


class Summary(Struct, frozen=True):
    text: str
    covers: int
    """How many messages, from the first on, the text stands for."""


class Retry(Struct, frozen=True, rename="camel"):
    token: str
    expires_at: int
    prompt: str
    resume: bool
    """Whether the prompt, and the work done for it, are already in the history."""


class SessionInfo(Struct, frozen=True):
    id: str
    title: str
    token: str
    updated_at: int
    active: bool


@dataclass(eq=False, repr=False)
class Session:
    """Change it, then pass it to `Sessions.save`."""

    owner: str
    id: str
    title: str = UNTITLED
    title_generated: bool = False
    created_at: int = 0
    updated_at: int = 0
    messages: list[Message] = field(default_factory=list)
    """Without the system prompt."""
    system_prompt: str = ""
    provider: Provider = "openai"
    """Whose history in the file the next save writes."""
    usage: Usage = field(default_factory=Usage)
    summary: Summary | None = None
    retry: Retry | None = None
    repaired: bool = False
    """Whether the history had to be mended when it was read, and has not been saved since."""

    @property
    def token(self) -> str:
        return f"{self.id}-{slug(clean_title(self.title))}"

    def visible(self) -> list[Prompt | Reply]:
        return visible(self.messages)


def visible(messages: list[Message]) -> list[Prompt | Reply]:
    """What people see of a conversation: the prompts and replies that have text."""
    return [each for each in messages if not isinstance(each, ToolResult) and each.text.strip()]


def clean_title(title: str) -> str:
    collapsed = re.sub(r"[\x00-\x20]+", " ", title).strip(" ")
    return cut(collapsed, MAX_TITLE_UNITS).strip(" ") or UNTITLED


def slug(title: str) -> str:
    words = re.sub(r"[^A-Za-z0-9 -]", "", title).replace("-", " ").split()
    return "-".join(words)[:MAX_SLUG_CHARS].rstrip("-") or "session"
