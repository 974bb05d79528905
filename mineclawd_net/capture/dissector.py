"""Generates the Wireshark dissector from the constructs that declare the channels.

python -m mineclawd_net.capture.dissector > tools/wireshark/mineclawd.lua
"""

import sys
from collections.abc import Iterator
from importlib import resources

from construct import Bytes, Construct

from mineclawd_net.capture.connection import BRIDGE_PORT
from mineclawd_net.capture.timeline import names_of
from mineclawd_net.wire.fields import U8, Bool, ListOf, Pair, Str, Trailing, VarInt
from mineclawd_net.wire.frames import MAX_FRAME_BYTES, MESSAGES
from mineclawd_net.wire.message import fields_of

_SIMPLE = {VarInt: "varint", Bool: "bool", U8: "u8"}


def lua() -> str:
    template = resources.files(__package__).joinpath("dissector.lua.in").read_text(encoding="utf-8")
    values = {"PORT": BRIDGE_PORT, "MAX_FRAME_BYTES": MAX_FRAME_BYTES, "MESSAGES": "\n".join(_messages())}
    for name, value in values.items():
        template = template.replace(f"@{name}@", str(value))
    return template


def _messages() -> Iterator[str]:
    for channel, kind in MESSAGES.items():
        yield f'    ["{channel}"] = {{'
        for name, field in fields_of(kind).items():
            yield f"        {_reader(field, channel.partition(':')[2] + '.' + name, names_of(kind, name))},"
        yield "    },"


def _reader(field: Construct, name: str, numbers: dict[int, str]) -> str:
    match field:
        case Str():
            return f'str("{name}", {field.limit})'
        case Bytes():
            return f'bytes("{name}", {field.length})'
        case Trailing():
            return f"optional({_reader(field.subcon, name, numbers)})"
        case ListOf():
            return f"list({_reader(field.subcon, name, numbers)})"
        case Pair():
            return (
                f"pair({_reader(field.key, name + '.key', {})}, {_reader(field.value, name + '.value', {})})"
            )
    names = ", ".join(f'[{int(number)}] = "{text}"' for number, text in numbers.items())
    return f'{_SIMPLE[field]}("{name}"' + (f", {{ {names} }})" if names else ")")


if __name__ == "__main__":
    sys.stdout.buffer.write(lua().encode())
