"""The `bridge:*` messages, which carry what the mod's channels lack: players, commands, chat and actions."""

from enum import IntEnum, StrEnum
from typing import Annotated

from construct import Bytes

from mineclawd_net.wire.channels import SCREEN_UNITS, TEXT_UNITS, Name, Text
from mineclawd_net.wire.fields import U8, Bool, ListOf, Pair, Str, VarInt
from mineclawd_net.wire.message import Message, Sender

NONCE_BYTES = 32
GOODBYE_UNITS = 1_024
SUGGESTION_UNITS = 256

_Number = Annotated[int, VarInt]
_Level = Annotated[int, U8]
_Nonce = Annotated[bytes, Bytes(NONCE_BYTES)]
_Proof = Annotated[bytes, Bytes(32)]


class Challenge(Message, frozen=True):
    channel = "bridge:challenge"
    sender = Sender.SERVER
    highest_version: _Number
    nonce: _Nonce


class Hello(Message, frozen=True):
    channel = "bridge:hello"
    sender = Sender.RELAY
    version: _Number
    game: Name
    nonce: _Nonce
    proof: _Proof
    facts: Annotated[tuple[tuple[str, str], ...], ListOf(Pair(Str(64), Str(256)))] = ()
    methods: Annotated[tuple[str, ...], ListOf(Str(64))] = ()


class Welcome(Message, frozen=True):
    channel = "bridge:welcome"
    sender = Sender.SERVER
    proof: _Proof


class Goodbye(Message, frozen=True):
    channel = "bridge:goodbye"
    sender = Sender.EITHER
    code: Name
    message: Annotated[str, Str(GOODBYE_UNITS)] = ""


class Ping(Message, frozen=True):
    channel = "bridge:ping"
    sender = Sender.EITHER
    token: _Number


class Pong(Message, frozen=True):
    channel = "bridge:pong"
    sender = Sender.EITHER
    token: _Number


class Join(Message, frozen=True):
    channel = "bridge:join"
    sender = Sender.RELAY
    name: Name


class Leave(Message, frozen=True):
    channel = "bridge:leave"
    sender = Sender.RELAY


class Command(Message, frozen=True):
    """`mclawd …` or `mineclawd …` as typed. `source` names the owner if the frame has no player."""

    channel = "bridge:command"
    sender = Sender.RELAY
    level: _Level
    source: Name
    line: Text


class Receipt(Message, frozen=True):
    """Follows the replies to each command, on a link with the fact `receipts=true`."""

    channel = "bridge:receipt"
    sender = Sender.SERVER
    accepted: Annotated[bool, Bool]


class Audience(IntEnum):
    PLAYER = 0
    OPERATORS = 1
    EVERYONE = 2


class Chat(Message, frozen=True):
    channel = "bridge:chat"
    sender = Sender.SERVER
    audience: Annotated[int, U8]
    component: Annotated[str, Str(SCREEN_UNITS)]
    plain: Text


class AwaitChat(Message, frozen=True):
    """While true, the player's next chat message is an answer for the server and stays out of chat."""

    channel = "bridge:await_chat"
    sender = Sender.SERVER
    waiting: Annotated[bool, Bool]


class ChatReply(Message, frozen=True):
    channel = "bridge:chat_reply"
    sender = Sender.RELAY
    text: Text


class Suggest(Message, frozen=True):
    channel = "bridge:suggest"
    sender = Sender.RELAY
    id: _Number
    level: _Level
    line: Text


class Suggestions(Message, frozen=True):
    """Each option replaces the line from `start`, an offset in UTF-16 units."""

    channel = "bridge:suggestions"
    sender = Sender.SERVER
    id: _Number
    start: _Number
    options: Annotated[tuple[str, ...], ListOf(Str(SUGGESTION_UNITS))]


class ScriptPrompt(Message, frozen=True):
    """A KubeJS script calls the agent. A blank `session` asks for a one-shot."""

    channel = "bridge:script_prompt"
    sender = Sender.RELAY
    session: Name
    request: Text


class Method(StrEnum):
    RUN_COMMAND = "run_command"
    RELOAD = "reload"
    SYNC_COMMAND_TREE = "sync_command_tree"
    LIST_COMMANDS = "list_commands"
    LIST_MODS = "list_mods"
    DESCRIBE_ID = "describe_id"
    DESCRIBE_PLAYER = "describe_player"


class Call(Message, frozen=True):
    channel = "bridge:call"
    sender = Sender.SERVER
    id: _Number
    time_limit_ms: _Number
    level: _Level
    method: Name
    arguments: Annotated[tuple[str, ...], ListOf(Str(SCREEN_UNITS))] = ()


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    DENIED = 2
    UNSUPPORTED = 3
    EXPIRED = 4


class Result(Message, frozen=True):
    channel = "bridge:result"
    sender = Sender.RELAY
    id: _Number
    status: Annotated[int, U8]
    value: _Number = 0
    lines: Annotated[tuple[str, ...], ListOf(Str(TEXT_UNITS))] = ()


MESSAGES: tuple[type[Message], ...] = (
    Challenge,
    Hello,
    Welcome,
    Goodbye,
    Ping,
    Pong,
    Join,
    Leave,
    Command,
    Receipt,
    Chat,
    AwaitChat,
    ChatReply,
    Suggest,
    Suggestions,
    ScriptPrompt,
    Call,
    Result,
)
