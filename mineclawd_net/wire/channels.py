"""The twelve channels of the MineClawd client mod."""

from enum import IntEnum
from typing import Annotated

from mineclawd_net.wire import payloads
from mineclawd_net.wire.fields import U8, Bool, Str, Trailing
from mineclawd_net.wire.message import JsonMessage, Message, Sender
from mineclawd_net.wire.slots import DynamicContent

TEXT_UNITS = 32_767
SCREEN_UNITS = 262_144

Name = Annotated[str, Str(64)]
Text = Annotated[str, Str(TEXT_UNITS)]
_OnUnlessFalse = Annotated[bool | None, Trailing(Bool)]
_SelfUnlessSet = Annotated[str | None, Trailing(Str(64))]


class ClientReady(Message, frozen=True):
    """The player has the mod."""

    channel = "mineclawd:client_ready"
    sender = Sender.RELAY
    gui_enabled: _OnUnlessFalse = None


class ClientGuiPref(Message, frozen=True):
    channel = "mineclawd:client_gui_pref"
    sender = Sender.RELAY
    gui_enabled: _OnUnlessFalse = None


class QuestionResponse(JsonMessage[payloads.Answer], frozen=True):
    channel = "mineclawd:question_response"
    sender = Sender.RELAY
    payload_type = payloads.Answer
    json: Text


class OpenConfig(JsonMessage[payloads.Config], frozen=True):
    channel = "mineclawd:open_config"
    sender = Sender.SERVER
    payload_type = payloads.Config
    broadcast_target: _SelfUnlessSet = None
    json: Annotated[str | None, Trailing(Str(TEXT_UNITS))] = None


class SyncBroadcastTarget(Message, frozen=True):
    channel = "mineclawd:sync_broadcast_target"
    sender = Sender.SERVER
    broadcast_target: _SelfUnlessSet = None


class SyncAssistiveTouch(Message, frozen=True):
    """Switches the overlay on or off."""

    channel = "mineclawd:sync_assistive_touch"
    sender = Sender.SERVER
    enabled: _OnUnlessFalse = None


class SyncDynamicContent(JsonMessage[DynamicContent], frozen=True):
    """Each one makes the client reload all its resources."""

    channel = "mineclawd:sync_dynamic_content"
    sender = Sender.SERVER
    payload_type = DynamicContent
    json: Text


class OpenQuestion(JsonMessage[payloads.Question], frozen=True):
    channel = "mineclawd:open_question"
    sender = Sender.SERVER
    payload_type = payloads.Question
    json: Text


class OpenSessions(JsonMessage[payloads.Sessions], frozen=True):
    """Replaces the overlay's transcript, and makes it forget the running request."""

    channel = "mineclawd:open_sessions"
    sender = Sender.SERVER
    payload_type = payloads.Sessions
    json: Annotated[str, Str(SCREEN_UNITS)]


class OpenAssets(JsonMessage[payloads.Assets], frozen=True):
    channel = "mineclawd:open_assets"
    sender = Sender.SERVER
    payload_type = payloads.Assets
    json: Annotated[str, Str(SCREEN_UNITS)]


class OpenHistoryBook(JsonMessage[payloads.Book], frozen=True):
    channel = "mineclawd:open_history_book"
    sender = Sender.SERVER
    payload_type = payloads.Book
    json: Annotated[str | None, Trailing(Str(SCREEN_UNITS))] = None


class Event(IntEnum):
    """The client shows any other number as a DELTA, so there can be no more."""

    START = 0
    DELTA = 1
    DONE = 2
    ERROR = 3
    TOOL_STATUS = 4
    TOOL_STATUS_CLEAR = 5


class StreamEvent(Message, frozen=True):
    channel = "mineclawd:agent_stream_event"
    sender = Sender.SERVER
    request_id: Name
    event: Annotated[int, U8]
    text: Text = ""


MESSAGES: tuple[type[Message], ...] = (
    ClientReady,
    ClientGuiPref,
    QuestionResponse,
    OpenConfig,
    SyncBroadcastTarget,
    SyncAssistiveTouch,
    SyncDynamicContent,
    OpenQuestion,
    OpenSessions,
    OpenAssets,
    OpenHistoryBook,
    StreamEvent,
)
