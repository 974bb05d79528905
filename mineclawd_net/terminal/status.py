"""What a running server says about itself."""

from typing import NamedTuple

from mineclawd_net.client import Client
from mineclawd_net.text import one_line
from mineclawd_net.wire.bridge import Chat, Receipt


class Status(NamedTuple):
    game_link: str
    model: str

    @property
    def has_relay(self) -> bool:
        return self.game_link.startswith("a relay")


async def read_status(client: Client) -> Status:
    client.command("mineclawd status")
    said: dict[str, str] = {}
    while not isinstance(message := (await client.receive()).message, Receipt):
        if isinstance(message, Chat):
            said |= (one_line(line).partition(": ")[::2] for line in message.plain.split("\n"))
    return Status(said.get("Game link", "unknown"), said.get("Model", "unknown"))
