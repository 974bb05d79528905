"""How a round with a model fails."""

from enum import Enum, auto

from mineclawd_net.errors import UserError


class Failure(Enum):
    BAD_ENDPOINT = auto()
    UNREACHABLE = auto()
    REFUSED_KEY = auto()
    UNKNOWN_MODEL = auto()
    NO_TOOLS = auto()
    NO_CREDIT = auto()
    RATE_LIMITED = auto()
    UNAVAILABLE = auto()
    CONTEXT_OVERFLOW = auto()
    TIMEOUT = auto()
    BLOCKED = auto()
    BROKEN_STREAM = auto()
    TOO_LONG = auto()
    OTHER = auto()


class ModelError(UserError):
    """A failed round. The message says what to do, is under 240 characters and holds no key."""

    def __init__(self, kind: Failure, message: str, *, context_limit: int | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.context_limit = context_limit
        """The model's context in tokens, if the service named it when it reported an overflow."""
