"""What a link says about itself and its game in the handshake."""

from collections.abc import Iterable

from msgspec import Struct, structs

from mineclawd_net.text import one_line


class Facts(Struct, frozen=True):
    minecraft: str = ""
    loader: str = ""
    kubejs: str = ""
    dedicated: bool = True
    placeholders: bool = True
    world: str = ""
    tool_status: str = "name"
    markup: str = "minedown"
    """`markdown` asks for the model's text as it wrote it, for a terminal to render."""
    receipts: bool = False

    @classmethod
    def read(cls, pairs: Iterable[tuple[str, str]]) -> Facts:
        """Unknown facts, and flags that are neither `true` nor `false`, are ignored."""
        values = structs.asdict(cls())
        for key, value in pairs:
            if isinstance(values.get(key), bool):
                values[key] = {"true": True, "false": False}.get(value.strip().lower(), values[key])
            elif key in values:
                values[key] = value if key == "world" else one_line(value)
        return cls(**values)
