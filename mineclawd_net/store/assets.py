"""`assets/<owner>.json` and `assets/global.json`: the asset records that each owner sees."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.store import files
from mineclawd_net.store.asset import MAX_ID_CHARS, Asset, Category, clean, clean_id
from mineclawd_net.store.ordering import Turns

__all__ = ["Asset", "Assets", "Category"]


class Assets:
    """The files are read at each use. All owners take turns, since they share `global.json`."""

    def __init__(self, folder: Path, notices: list[str]) -> None:
        self._folder = folder
        self._notices = notices
        self._turns = Turns()

    async def find(self, owner: str, reference: str) -> Asset | None:
        """The record with that id, or else the newest with that name, in any case."""
        return _match(await self.list(owner), reference)

    async def remove(self, owner: str, reference: str) -> Asset | None:
        """Returns the record that was removed."""
        return await self._turns.run(self._folder, self._remove, owner, reference)

    async def plan(self, owner: str, fields: Mapping[str, Any]) -> tuple[Asset | None, Asset]:
        """The record that `fields["id"]` refers to, if any, and what `fields` make of it. `swap` saves that.

        The keys are attributes of `Asset`. One that is left out or None keeps its value.
        """
        return await self._turns.run(self._folder, self._plan, owner, fields, ambient.now_ms())

    async def swap(self, owner: str, old: Asset | None, new: Asset | None) -> bool:
        """Put exactly `new` in the place of `old`, where None is no record.

        False, and nothing changes, if the stored record with that id is neither of the two.
        """
        return await self._turns.run(self._folder, self._swap, owner, old, new)

    def _plan(self, owner: str, fields: Mapping[str, Any], now: int) -> tuple[Asset | None, Asset]:
        assets = self._list(owner)
        before = _match(assets, fields.get("id") or "")
        given = clean({name: value for name, value in fields.items() if value is not None})
        if fields.get("entity_uuid") and not given["entity_uuid"]:
            raise UserError("entity_uuid must be a UUID, such as 6e2d94b7-1f08-4c3a-8a55-d9b0371ce4f2.")
        if before:
            kept = {"id": before.id, "name": given.get("name") or before.name}
            after = structs.replace(before, **given | kept | {"updated_at": now})
        elif "category" in given and given.get("name"):
            wanted = given.get("id") or clean_id(f"{given['category'].value}-{given['name']}")
            given["id"] = _free_id(wanted, assets)
            after = structs.replace(Asset(**given), created_at=now, updated_at=now)
        else:
            raise UserError("A new asset record needs a category and a name.")
        return before, after

    def _remove(self, owner: str, reference: str) -> Asset | None:
        if asset := _match(self._list(owner), reference):
            self._swap(owner, asset, None)
        return asset

    def _swap(self, owner: str, old: Asset | None, new: Asset | None) -> bool:
        asset = old or new
        assert asset is not None
        document, assets = self._read(owner, asset.shared)
        stored = {each.id: each for each in assets if each}.get(asset.id)
        if stored != old:
            return stored == new
        if stored:
            start = assets.index(stored)
            end = start + 1
        else:
            later = (n for n, each in enumerate(assets) if each and each.created_at > asset.created_at)
            start = end = next(later, len(assets))
        # Every other record stays as it is stored, even one that we cannot read.
        document["assets"][start:end] = [new.record()] if new else []
        files.write_atomic(self._path(owner, asset.shared), files.mod_json(document))
        return True

    def _path(self, owner: str, shared: bool) -> Path:
        return self._folder / f"{'global' if shared else files.owner_file_name(owner)}.json"

    def _read(self, owner: str, shared: bool) -> tuple[dict[str, Any], Sequence[Asset | None]]:
        document = files.load(self._path(owner, shared), _parse, self._notices) or {"assets": []}
        return document, [Asset.from_record(record, shared=shared) for record in document["assets"]]

    def _list(self, owner: str) -> list[Asset]:
        by_id = {each.id: each for shared in (True, False) for each in self._read(owner, shared)[1] if each}
        return sorted(by_id.values(), key=lambda asset: asset.updated_at)[::-1]

    async def list(self, owner: str) -> list[Asset]:
        """The owner's records and the shared ones, the last changed first."""
        return await self._turns.run(self._folder, self._list, owner)


def _parse(data: bytes) -> dict[str, Any]:
    document = files.parse_json5(files.decode(data))
    if not isinstance(document, dict) or not isinstance(document.setdefault("assets", []), list):
        raise ValueError("it holds no list of assets")
    return document


def _match(assets: list[Asset], reference: str) -> Asset | None:
    wanted = reference.strip().casefold()
    # Cleaning drops other scripts, and what is left of such a name could be another record's id.
    as_id = clean_id(wanted) if wanted.isascii() else None
    matches = itertools.chain(
        (asset for asset in assets if asset.id == wanted),
        (asset for asset in assets if asset.name.casefold() == wanted),
        (asset for asset in assets if asset.id == as_id),
    )
    return next(matches, None)


def _free_id(wanted: str, assets: list[Asset]) -> str:
    taken = {asset.id for asset in assets}
    suffixes = (f"-{n}" if n > 1 else "" for n in itertools.count(1))
    ids = (wanted[: MAX_ID_CHARS - len(suffix)].rstrip("-") + suffix for suffix in suffixes)
    return next(each for each in ids if each not in taken)
