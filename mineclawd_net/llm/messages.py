"""A conversation, in the one form that every provider and the session files are converted from."""

from typing import Any, final

from msgspec import Struct

ERROR_PREFIX = "ERROR: "


class Echo(Struct, frozen=True):
    """What a provider wants back with a turn of its own, such as reasoning or thought signatures."""

    origin: str
    """`Model.origin` of the model that wrote it. Empty in the mod's files, which do not say."""
    parts: list[dict[str, Any]] | None = None
    """Vertex: the turn's parts as they came."""
    fields: dict[str, Any] | None = None
    """OpenAI-compatible: further members of the message."""


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """The text of a JSON object."""
    fields: dict[str, Any] | None = None
    """OpenAI-compatible: further members of the call, sent back under the same rule as the `Echo`."""


class _Message(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """Messages never change and compare by identity, so what is derived from one can be cached."""

    text: str


@final
class Prompt(_Message, frozen=True):
    """What a person asked."""


@final
class Reply(_Message, frozen=True):
    """One turn of the model."""

    calls: tuple[ToolCall, ...] = ()
    echo: Echo | None = None


@final
class ToolResult(_Message, frozen=True):
    """The answer to one call. The text of a failure starts with `ERROR_PREFIX`."""

    call_id: str
    name: str


type Message = Prompt | Reply | ToolResult


class ToolSchema(Struct, frozen=True, eq=False):
    name: str
    description: str
    parameters: dict[str, Any]
    """JSON Schema of an object, using only type, description, properties, required, items and enum."""


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)
