"""Which model to ask, and what one round with it gives."""

from typing import Literal

from msgspec import Struct

from mineclawd_net.llm.messages import Reply, Usage


class Model(Struct, frozen=True):
    provider: Literal["openai", "vertex-ai"]
    endpoint: str
    key: str
    name: str
    timeout_s: float
    """The longest time without progress. It does not limit a long answer."""

    @property
    def origin(self) -> str:
        """Names the author of an `Echo`. It is saved, so it omits what can be secret in a URL."""
        address = self.endpoint.strip().partition("?")[0].rpartition("@")[2].split("://")[-1]
        return f"{self.provider} {address.rstrip('/')} {self.name}"

    def __repr__(self) -> str:
        return f"<Model {self.origin}>"


class Turn(Struct, frozen=True):
    reply: Reply
    """It can be empty: some models have nothing to add after a tool result."""
    usage: Usage
    """An estimate if the service reported none."""
    cut_short: bool = False
    """The text reached the model's length limit."""
