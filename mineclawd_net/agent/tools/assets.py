"""The tools that keep a record of what the agent has made."""

from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from mineclawd_net.agent.tools.base import Context, Label, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.paging import page_of
from mineclawd_net.store.asset_states import key_of, state_of
from mineclawd_net.store.assets import Asset, Category
from mineclawd_net.store.undo import Kind

# The schema lists the five, while any of the mod's other names for them is read too.
_CategoryName = Annotated[str, Meta(extra_json_schema={"enum": [each.value.lower() for each in Category]})]


class ListAssets(Tool, frozen=True, kw_only=True):
    tool_name = "list-assets"
    description = "List the records of what you have made."

    page: int = 1

    def label(self) -> Label:
        return Label("Listing the assets", "Listed the assets")

    async def run(self, context: Context) -> str:
        assets = await context.gamedir.assets.list(context.requester.owner)
        lines = [f"Asset records, newest first: {len(assets)}", *map(_describe, assets)]
        return page_of("\n".join(lines), self.page)


class UpsertAsset(Tool, frozen=True, kw_only=True):
    tool_name = "upsert-asset-record"
    description = "Record what you made, or update a record by id."

    category: _CategoryName
    name: str
    id: str | None = None
    summary: str | None = None
    script_path: str | None = None
    details: str | None = None
    content_id: str | None = None
    special_item_id: str | None = None
    special_item_nbt: str | None = None
    command: str | None = None
    entity_uuid: str | None = None
    entity_dimension: str | None = None
    entity_x: float | None = None
    entity_y: float | None = None
    entity_z: float | None = None
    session_id: str | None = None

    def label(self) -> Label:
        return Label("Recording an asset", "Recorded an asset", self.name)

    async def run(self, context: Context) -> str:
        owner = context.requester.owner
        fields = msgspec.structs.asdict(self) | {"session_id": self.session_id or None}
        async with context.gamedir.undo.changing(owner, context.request_id) as change:
            before, after = await context.gamedir.assets.plan(owner, fields)
            if not before and not after.session_id:
                after = msgspec.structs.replace(after, session_id=context.session_id)
            await change(Kind.ASSET, key_of(owner, after), state_of(after))
        return f"{'Updated' if before else 'Created'} {after.id}: {_describe(after)}"


class RemoveAsset(Tool, frozen=True, kw_only=True):
    tool_name = "remove-asset-record"
    description = "Remove a record, not the thing."
    argument_aliases: ClassVar[dict[str, str]] = {"reference": "id", "name": "id"}

    id: str

    def label(self) -> Label:
        return Label("Removing an asset record", "Removed an asset record", self.id)

    async def run(self, context: Context) -> str:
        owner = context.requester.owner
        async with context.gamedir.undo.changing(owner, context.request_id) as change:
            asset = await context.gamedir.assets.find(owner, self.id)
            if not asset:
                raise UserError(f"No asset record has the id or name {self.id}. Use list-assets.")
            await change(Kind.ASSET, key_of(owner, asset), None)
        return f"Removed the record {asset.id}."


def _describe(asset: Asset) -> str:
    """Each field that is set, under the name that the tool takes it by."""
    values = {name: getattr(asset, name) for name in ("id", *UpsertAsset.__struct_fields__)}
    values["category"] = asset.category.value.lower()
    return msgspec.json.encode({k: v for k, v in values.items() if v not in ("", None)}).decode()


TOOLS = (ListAssets, UpsertAsset, RemoveAsset)
