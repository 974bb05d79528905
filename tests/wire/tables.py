"""The tables of protocol/messages.md, as the code has them. `python -m tests.wire.tables` prints them."""

from msgspec import NODEFAULT, inspect, json

from mineclawd_net.wire import bridge, channels, payloads
from mineclawd_net.wire.fields import type_name
from mineclawd_net.wire.message import JsonMessage, fields_of

_JSON_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "bool",
    inspect.AnyType: "any",
}


def _table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _message_table(messages):
    def fields(kind):
        return "; ".join(f"`{type_name(field)}` {name}" for name, field in fields_of(kind).items()) or "none"

    return _table(["Channel", "From", "Fields"], [[f"`{m.channel}`", m.sender, fields(m)] for m in messages])


def _key_rows(struct, prefix=""):
    for field in struct.fields:
        key, kind = prefix + field.encode_name, field.type
        if isinstance(kind, inspect.UnionType):
            kind = kind.types[0]
        if isinstance(kind, inspect.VarTupleType):
            key, kind = f"{key}[]", kind.item_type
        if isinstance(kind, inspect.StructType):
            yield from _key_rows(kind, f"{key}.")
            continue
        unset = field.default in (NODEFAULT, None, (), "")
        default = (
            "required" if field.required else "" if unset else f"`{json.encode(field.default).decode()}`"
        )
        yield [f"`{key}`", _JSON_TYPES[type(kind)], default]


def tables():
    """Each table, by the heading under which it stands."""
    kinds = {f"`{m.channel}`": m.payload_type for m in channels.MESSAGES if issubclass(m, JsonMessage)}
    kinds |= {"START": payloads.Start, "TOOL_STATUS": payloads.ToolStatus}
    return {
        "The bridge's channels": _message_table(bridge.MESSAGES),
        "The client mod's channels": _message_table(channels.MESSAGES),
        **{
            heading: _table(["Key", "Type", "Default"], _key_rows(inspect.type_info(kind)))
            for heading, kind in kinds.items()
        },
    }


if __name__ == "__main__":
    for heading, table in tables().items():
        print(f"{heading}\n\n{table}")
