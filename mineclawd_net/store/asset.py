"""An asset record: a note of something that the agent made, and the form that the mod keeps it in."""

import math
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any
from uuid import UUID

from msgspec import Struct, structs

from mineclawd_net.errors import UserError
from mineclawd_net.text import cut

MAX_ID_CHARS = 32
MAX_UNITS = {
    "name": 100,
    "summary": 260,
    "script_path": 260,
    "details": 2000,
    "content_id": 64,
    "special_item_id": 64,
    "special_item_nbt": 2000,
    "command": 2000,
    "entity_uuid": 64,
    "entity_dimension": 64,
    "session_id": 32,
}
_LOWER_CASE = ("content_id", "special_item_id", "entity_dimension")


class Category(Enum):
    ENTITIES = "ENTITIES"
    ITEMS_BLOCKS_FLUIDS = "ITEMS_BLOCKS_FLUIDS"
    SPECIAL_ITEMS = "SPECIAL_ITEMS"
    COMMANDS = "COMMANDS"
    GAME_MECHANICS = "GAME_MECHANICS"

    @property
    def label(self) -> str:
        return _NAMES[self][0]

    @property
    def aliases(self) -> list[str]:
        return _NAMES[self][1].split()

    @classmethod
    def parse(cls, text: str) -> Category:
        """By name, label or alias, in any case."""
        word = re.sub("[-/ ]", "_", text.strip().lower())
        for category in cls:
            if word == category.value.lower() or word in category.aliases:
                return category
        raise UserError(f"The category must be one of {', '.join(each.value for each in cls)}.")


_NAMES = {
    Category.ENTITIES: ("Entities", "entity special_entity special_entities"),
    Category.ITEMS_BLOCKS_FLUIDS: (
        "Items/Blocks/Fluids",
        "item items block blocks fluid fluids item_block_fluid item_block_fluids dynamic_content",
    ),
    Category.SPECIAL_ITEMS: ("Special Items", "special_item nbt_item nbt_items"),
    Category.COMMANDS: ("Commands", "command"),
    Category.GAME_MECHANICS: ("Game Mechanics", "game_mechanic mechanic mechanics gameplay"),
}


class Asset(Struct, frozen=True, rename="camel"):
    id: str
    category: Category
    name: str
    summary: str = ""
    script_path: str = ""
    details: str = ""
    content_id: str = ""
    special_item_id: str = ""
    special_item_nbt: str = ""
    command: str = ""
    entity_uuid: str = ""
    entity_dimension: str = ""
    entity_x: float | None = None
    entity_y: float | None = None
    entity_z: float | None = None
    session_id: str = ""
    created_at: int = 0
    updated_at: int = 0
    shared: bool = False
    """Whether it lives in `global.json`, where some builds of the mod keep everybody's records."""
    unknown: dict[str, Any] = {}
    """Members of the stored record that we do not know."""

    @classmethod
    def from_record(cls, record: object, *, shared: bool) -> Asset | None:
        """None for a record with no id or no known category."""
        if not isinstance(record, dict) or not clean_id(str(record.get("id") or "")):
            return None
        try:
            values = clean({name: record.get(key) for name, key in _STORED_KEYS.items()})
        except UserError:
            return None
        values["name"] = values["name"] or values["id"]
        unknown = {key: value for key, value in record.items() if key not in _KNOWN_KEYS}
        return cls(**values, shared=shared, unknown=unknown)

    def record(self) -> dict[str, Any]:
        values = {key: getattr(self, name) for name, key in _STORED_KEYS.items()}
        return {key: value for key, value in values.items() if value is not None} | self.unknown


_STORED_KEYS = {
    field.name: field.encode_name
    for field in structs.fields(Asset)
    if field.name not in ("shared", "unknown")
}
_KNOWN_KEYS = frozenset(_STORED_KEYS.values())


def clean_id(text: str) -> str:
    return "-".join(re.findall("[a-z0-9_]+", text.lower()))[:MAX_ID_CHARS].rstrip("-")


def clean(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Values for the attributes of `Asset`, within the mod's limits."""
    return {name: _clean(name, value) for name, value in fields.items()}


def _clean(name: str, value: Any) -> Any:
    if name == "category":
        return value if isinstance(value, Category) else Category.parse(str(value))
    if name in ("entity_x", "entity_y", "entity_z"):
        return _number(value)
    if name in ("created_at", "updated_at"):
        return int(_number(value) or 0)
    text = "" if value is None else str(value).replace("\r", " ").strip()
    if name == "id":
        return clean_id(text)
    if name == "entity_uuid" and text:
        try:
            return str(UUID(text))
        except ValueError:
            return ""
    return cut(text.lower() if name in _LOWER_CASE else text, MAX_UNITS[name]).rstrip()


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None
