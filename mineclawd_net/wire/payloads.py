"""The JSON inside the mod's channels. Defaults are what the client assumes for a missing key.

The client cannot always cope with `null`, so a value that is not set is UNSET and left out.
"""

from typing import Any

from msgspec import UNSET, Struct, UnsetType


class _Payload(Struct, frozen=True, rename="camel"):
    pass


class Start(_Payload, frozen=True):
    """The text of START. A session id that is new to the client wipes its transcript, unless blank."""

    session_id: str = ""
    request: str = ""


class ToolStatus(_Payload, frozen=True):
    """The text of TOOL_STATUS and TOOL_STATUS_CLEAR on a link with the fact `tool_status=json`."""

    short: str = ""
    hover: str = ""


class Question(_Payload, frozen=True):
    question_id: str
    question: str
    options: tuple[str, ...] = ()
    expires_at_epoch_millis: int = 0
    """By the client's clock, which may be wrong. 0 means 60 s from receipt."""


class Answer(_Payload, frozen=True):
    question_id: str
    type: str | None = None
    option_index: int | None = None
    value: str | None = None

    @property
    def kind(self) -> str:
        """`option`, `other` or `skip`. A client in a Turkish locale spells them with a dotless i."""
        kind = (self.type or "").strip().lower().replace("\u0131", "i")
        return kind if kind in ("option", "other") else "skip"


class SessionEntry(_Payload, frozen=True):
    id: str
    title: str = ""
    token: str = ""
    updated_at_epoch_millis: int = 0
    active: bool = False


class HistoryEntry(_Payload, frozen=True):
    assistant: bool = False
    content: str = ""


class _Screen(_Payload, frozen=True):
    open_ui: bool = False
    active_session_id: str = ""
    active_persona: str = ""
    personas: tuple[str, ...] = ()


class Sessions(_Screen, frozen=True):
    sessions: tuple[SessionEntry, ...] = ()
    history: tuple[HistoryEntry, ...] = ()


class AssetEntry(_Payload, frozen=True):
    id: str
    category: str = ""
    name: str = ""
    summary: str = ""
    script_path: str = ""
    details: str = ""
    content_id: str = ""
    special_item_id: str = ""
    special_item_nbt: str = ""
    command: str = ""
    entity_uuid: str = ""
    entity_dimension: str = ""
    entity_x: float | UnsetType = UNSET
    entity_y: float | UnsetType = UNSET
    entity_z: float | UnsetType = UNSET
    session_id: str = ""
    updated_at_epoch_millis: int = 0


class Assets(_Screen, frozen=True):
    assets: tuple[AssetEntry, ...] = ()


class Book(_Payload, frozen=True):
    pages: tuple[Any, ...] = ()
    """A text component for each page."""


class Config(_Payload, frozen=True):
    provider: str = "openai"
    endpoint: str = ""
    api_key: str = ""
    tavily_api_key: str = ""
    model: str = ""
    summarize_model: str = ""
    vertex_endpoint: str = ""
    vertex_api_key: str = ""
    vertex_model: str = ""
    vertex_summarize_model: str = ""
    debug_mode: bool = False
    limit_tool_calls: bool = False
    tool_call_limit: int = 16
    system_prompt: str = ""
    dynamic_registry_mode: str = "auto"
