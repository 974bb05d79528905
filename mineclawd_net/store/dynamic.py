"""`<world>/data/mineclawd_dynamic_content.dat`: what the placeholder items, blocks and fluids stand for."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.store import files, nbt
from mineclawd_net.store.ordering import Turns
from mineclawd_net.store.placeholders import KINDS, Properties, SlotKind
from mineclawd_net.store.server_properties import read_server_properties
from mineclawd_net.store.settings import Settings
from mineclawd_net.store.undo import Key
from mineclawd_net.text import cut, units
from mineclawd_net.wire.channels import TEXT_UNITS
from mineclawd_net.wire.facts import Facts
from mineclawd_net.wire.slots import SLOTS, DynamicContent

SHORT_NAME_UNITS = 20
"""With names this short, every payload fits its packet."""

_FILE = "data/mineclawd_dynamic_content.dat"
_TAG = "payload"
_OFF = msgspec.json.encode(DynamicContent()).decode()

_Document = dict[str, Any]
"""The stored JSON, with all 30 slots of each kind in order. It is replaced, never changed in place."""


class _Loaded(Struct, frozen=True):
    path: Path
    stamp: files.Stamp | None
    document: _Document
    payload: str


class Dynamic:
    """A world is named by its folder within the gameDir. Changes go through `Undo.changing`."""

    def __init__(self, root: Path, notices: list[str]) -> None:
        self._root = root
        self._notices = notices
        self._loaded: _Loaded | None = None
        self._level_name: tuple[files.Stamp | None, str] | None = None
        self._turns = Turns()

    def enabled(self, settings: Settings, facts: Facts) -> bool:
        mode = settings.dynamic_registry_mode
        return facts.placeholders and (mode == "enabled" or (mode == "auto" and not facts.dedicated))

    async def payload(self, settings: Settings, facts: Facts) -> str:
        """The JSON for `sync_dynamic_content`. Raises `UserError` if the world's file cannot be read."""
        return (await self._load(self.world(facts))).payload if self.enabled(settings, facts) else _OFF

    def world(self, facts: Facts) -> str:
        if facts.world:
            return facts.world
        stamp = files.stamp_of(self._root / "server.properties")
        if not self._level_name or self._level_name[0] != stamp:
            self._level_name = stamp, read_server_properties(self._root).level_name
        return self._level_name[1]

    async def active(self, world: str, kind: SlotKind) -> dict[int, Properties]:
        document = (await self._load(world)).document
        return {slot["slot"]: slot for slot in document[kind.plural] if slot["active"]}

    async def plan(
        self, world: str, kind: SlotKind, number: int, slot: Properties | None
    ) -> tuple[Key, bytes | None]:
        """The key and state that fill a slot, or free it. Refuses what would not fit in the packet."""
        before = (await self._load(world)).document
        size = units(_text(_with_slot(before, kind, number, slot)))
        if slot and size > max(TEXT_UNITS, units(_text(before))):
            raise UserError(
                f"All custom content together would take {size:,} characters, and a client reads "
                f"{TEXT_UNITS:,}. Shorten some names, or unregister something."
            )
        return (world, kind.name, str(number)), _state(slot)

    def describe(self, key: Key) -> str:
        return f"the placeholder {KINDS[key[1]].id(int(key[2]))}"

    async def snapshot(self, key: Key) -> bytes | None:
        world, kind, number = key
        return _state((await self.active(world, KINDS[kind])).get(int(number)))

    async def put(self, key: Key, state: bytes | None) -> None:
        world, kind, number = key
        slot = None if state is None else KINDS[kind].read(int(number), msgspec.json.decode(state))
        document = _with_slot((await self._load(world)).document, KINDS[kind], int(number), slot)
        async with self._turns.take(self):
            self._loaded = await ambient.in_thread(_save, self._path(world), document)

    async def _load(self, world: str) -> _Loaded:
        path = self._path(world)
        async with self._turns.take(self):
            stamp, loaded = files.stamp_of(path), self._loaded
            if not loaded or (loaded.path, loaded.stamp) != (path, stamp):
                document = await ambient.in_thread(files.load, path, _parse, self._notices) or _read({})
                loaded = self._loaded = _Loaded(path, stamp, document, _payload(document))
            return loaded

    def _path(self, world: str) -> Path:
        # Judged as text: an operator may well have linked the world folder to another disk.
        root = Path(os.path.normpath(self._root.absolute()))
        folder = Path(os.path.normpath(root / world.replace("\\", "/")))
        if not world.isprintable() or not folder.is_relative_to(root):
            raise UserError(f"The world folder {world!r} is not inside the gameDir.")
        return folder / _FILE


def _state(slot: Properties | None) -> bytes | None:
    return None if slot is None else msgspec.json.encode(slot, order="sorted")


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _with_slot(document: _Document, kind: SlotKind, number: int, slot: Properties | None) -> _Document:
    slots = list(document[kind.plural])
    slots[number - 1] = slot or kind.unused(number)
    return document | {kind.plural: slots}


def _save(path: Path, document: _Document) -> _Loaded:
    stamp = files.write_atomic(path, nbt.with_string(files.read_bytes(path), _TAG, _text(document)))
    return _Loaded(path, stamp, document, _payload(document))


def _parse(packed: bytes) -> _Document:
    stored = msgspec.json.decode(nbt.read_string(packed, _TAG).strip() or "{}", type=dict[str, Any])
    return _read(stored if stored.get("enabled") is True else {})


def _read(stored: dict[str, Any]) -> _Document:
    document: _Document = {"enabled": True} | stored
    for kind in KINDS.values():
        slots = document[kind.plural] = [kind.unused(number) for number in range(1, SLOTS + 1)]
        for entry in msgspec.convert(stored.get(kind.plural) or [], list[Any]):
            if isinstance(entry, dict) and entry.get("slot") in range(1, SLOTS + 1):
                number = int(entry["slot"])
                slots[number - 1] = kind.read(number, entry)
    return document


def _payload(document: _Document) -> str:
    """The keys that we know, in the mod's order."""
    text = _text(msgspec.convert(document, DynamicContent))
    if units(text) <= TEXT_UNITS:
        return text
    # The mod never checks the size, so a file of its making can be too large to send as it is.
    shortened = {
        kind.plural: [slot | {"name": cut(slot["name"], SHORT_NAME_UNITS)} for slot in document[kind.plural]]
        for kind in KINDS.values()
    }
    return _text(msgspec.convert(document | shortened, DynamicContent))
