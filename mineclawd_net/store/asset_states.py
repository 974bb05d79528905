"""Asset records as the undo journal sees them."""

import msgspec

from mineclawd_net.store.assets import Asset, Assets
from mineclawd_net.store.files import StoreError
from mineclawd_net.store.undo import Key


def key_of(owner: str, asset: Asset) -> Key:
    return owner, asset.id, "shared" if asset.shared else "own"


def state_of(asset: Asset) -> bytes:
    return msgspec.json.encode(asset, order="deterministic")


class AssetStates:
    def __init__(self, assets: Assets) -> None:
        self._assets = assets

    def describe(self, key: Key) -> str:
        return f"the asset record {key[1]}"

    async def snapshot(self, key: Key) -> bytes | None:
        asset = await self._stored(key)
        return state_of(asset) if asset else None

    async def put(self, key: Key, state: bytes | None) -> None:
        old = await self._stored(key)
        new = None if state is None else msgspec.json.decode(state, type=Asset)
        if old != new and not await self._assets.swap(key[0], old, new):
            raise StoreError(f"The asset record {key[1]} was changed at the same moment. Try again.")

    async def _stored(self, key: Key) -> Asset | None:
        return next((each for each in await self._assets.list(key[0]) if key_of(key[0], each) == key), None)
