"""The tools that turn the game's placeholder items, blocks and fluids into new content."""

import contextlib
from typing import ClassVar

import msgspec

from mineclawd_net.agent.tools.base import Context, Label, Tool
from mineclawd_net.errors import UserError
from mineclawd_net.paging import page_of
from mineclawd_net.store.placeholders import BLOCK, FLUID, ITEM, KINDS, Properties, SlotKind, clean
from mineclawd_net.store.undo import Kind
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.slots import SLOTS


class _DynamicTool(Tool, frozen=True, kw_only=True):
    @classmethod
    def unavailable(cls, context: Context) -> str | None:
        is_on = context.gamedir.dynamic.enabled(context.settings, context.game.facts)
        return None if is_on else "Dynamic content is off in this game."


class ListContent(_DynamicTool, frozen=True, kw_only=True):
    tool_name = "list-dynamic-content"
    description = "List custom content."

    page: int = 1

    def label(self) -> Label:
        return Label("Listing the custom content", "Listed the custom content")

    async def run(self, context: Context) -> str:
        dynamic = context.gamedir.dynamic
        world = dynamic.world(context.game.facts)
        lines = []
        for kind in KINDS.values():
            active = await dynamic.active(world, kind)
            lines.append(f"{kind.plural}: {len(active)}/{SLOTS} active")
            lines += (f"- {_describe(kind, number, properties)}" for number, properties in active.items())
        return page_of("\n".join(lines), self.page)


class _SlotTool(_DynamicTool, frozen=True, kw_only=True):
    """Registers or updates. Each argument but `slot` is a property under the name that it has on the wire."""

    kind: ClassVar[SlotKind]
    registers: ClassVar[bool] = False

    slot: int | None = None
    name: str | None = None

    def label(self) -> Label:
        running, finished = ("Creating", "Created") if self.registers else ("Changing", "Changed")
        what = f"a custom {self.kind.name}"
        return Label(f"{running} {what}", f"{finished} {what}", self.name or f"slot {self.slot}")

    async def run(self, context: Context) -> str:
        kind, dynamic = self.kind, context.gamedir.dynamic
        world = dynamic.world(context.game.facts)
        changes = await self._changes(context)
        # The slot is chosen and filled in one turn, so that two owners never take the same one.
        async with context.gamedir.undo.changing(context.requester.owner, context.request_id) as change:
            active = await dynamic.active(world, kind)
            number = self._choose(active)
            before = active.get(number, kind.fresh(number) | {"active": True})
            after = {key: value for key, value in (before | changes).items() if value is not None}
            await change(Kind.PLACEHOLDER, *await dynamic.plan(world, kind, number, after))
        return f"{'Registered' if self.registers else 'Updated'} {kind.name} {_describe(kind, number, after)}"

    async def _changes(self, context: Context) -> Properties:
        """The properties to set, where `None` goes back to the default."""
        changes = {
            key: clean(key, value)
            for key, value in msgspec.structs.asdict(self).items()
            if key != "slot" and value is not None and str(value).strip()
        }
        if self.registers and not changes.get("name"):
            raise UserError(f"The {self.kind.name} needs a name.")
        material = changes.get(self.kind.material_key)
        if material and context.game.offers(Method.DESCRIBE_ID):
            found = await context.game.call(Method.DESCRIBE_ID, self.kind.name, material, level=context.level)
            if found.failed:
                raise UserError(f"The game has no {self.kind.name} called {material}.")
            if self.registers and self.kind is BLOCK:
                # Without it, the client looks the material's friction up by itself.
                with contextlib.suppress(KeyError, UserError):
                    changes.setdefault("friction", clean("friction", found.properties()["friction"]))
        return changes

    def _choose(self, active: dict[int, Properties]) -> int:
        kind = self.kind.name
        if self.slot is None:
            for number in range(1, SLOTS + 1):
                if number not in active:
                    return number
            raise UserError(f"All {SLOTS} {kind} slots are in use. Unregister one first.")
        _check_slot(self.slot)
        if self.registers and self.slot in active:
            taken_by = active[self.slot]["name"]
            raise UserError(f'The {kind} slot {self.slot} holds "{taken_by}". Update it, or leave out slot.')
        if not self.registers and self.slot not in active:
            raise UserError(f"The {kind} slot {self.slot} is free. Use register-dynamic-{kind}.")
        return self.slot


class _ItemTool(_SlotTool, frozen=True, kw_only=True):
    kind = ITEM
    argument_aliases: ClassVar[dict[str, str]] = {"material": "material_item"}

    material_item: str | None = None
    throwable: bool | None = None
    throw_speed: float | None = None
    throw_inaccuracy: float | None = None
    throw_cooldown_ticks: int | None = None
    consume_on_throw: bool | None = None
    max_count: int | None = None
    use_action: str | None = None
    use_time_ticks: int | None = None
    glint_mode: str | None = None


class _BlockTool(_SlotTool, frozen=True, kw_only=True):
    kind = BLOCK
    argument_aliases: ClassVar[dict[str, str]] = {"material": "material_block"}

    material_block: str | None = None
    friction: float | None = None
    velocity_multiplier: float | None = None
    jump_velocity_multiplier: float | None = None
    blast_resistance: float | None = None
    use_material_sounds: bool | None = None


class _FluidTool(_SlotTool, frozen=True, kw_only=True):
    kind = FLUID
    argument_aliases: ClassVar[dict[str, str]] = {"material": "material_fluid", "colour": "color"}

    material_fluid: str | None = None
    color: str | None = None
    tick_rate: int | None = None
    flow_speed: int | None = None
    level_decrease_per_block: int | None = None
    blast_resistance: float | None = None
    infinite: bool | None = None


class RegisterItem(_ItemTool, frozen=True, kw_only=True):
    tool_name = "register-dynamic-item"
    description = "Make a custom item."
    registers = True

    name: str


class RegisterBlock(_BlockTool, frozen=True, kw_only=True):
    tool_name = "register-dynamic-block"
    description = "Make a custom block."
    registers = True

    name: str


class RegisterFluid(_FluidTool, frozen=True, kw_only=True):
    tool_name = "register-dynamic-fluid"
    description = "Make a custom fluid. Color is hex."
    registers = True

    name: str


class UpdateItem(_ItemTool, frozen=True, kw_only=True):
    tool_name = "update-dynamic-item"
    description = "Change an item."

    slot: int


class UpdateBlock(_BlockTool, frozen=True, kw_only=True):
    tool_name = "update-dynamic-block"
    description = "Change a block."

    slot: int


class UpdateFluid(_FluidTool, frozen=True, kw_only=True):
    tool_name = "update-dynamic-fluid"
    description = "Change a fluid."

    slot: int


class Unregister(_DynamicTool, frozen=True, kw_only=True):
    tool_name = "unregister-dynamic-content"
    description = "Free an item, block or fluid slot."
    argument_aliases: ClassVar[dict[str, str]] = {"kind": "type"}

    type: str
    slot: int

    def label(self) -> Label:
        return Label("Removing custom content", "Removed custom content", f"{self.type} {self.slot}")

    async def run(self, context: Context) -> str:
        kind = KINDS.get(self.type.strip().lower().removesuffix("s"))
        if not kind:
            raise UserError("The type must be item, block or fluid.")
        _check_slot(self.slot)
        dynamic = context.gamedir.dynamic
        world = dynamic.world(context.game.facts)
        async with context.gamedir.undo.changing(context.requester.owner, context.request_id) as change:
            if self.slot not in await dynamic.active(world, kind):
                return f"{kind.id(self.slot)} was already free."
            await change(Kind.PLACEHOLDER, *await dynamic.plan(world, kind, self.slot, None))
        return f"Unregistered {kind.id(self.slot)}."


def _check_slot(number: int) -> None:
    if not 1 <= number <= SLOTS:
        raise UserError(f"The slot must be from 1 to {SLOTS}.")


def _describe(kind: SlotKind, number: int, properties: Properties) -> str:
    bucket = f" (bucket: mineclawd:dynamic_fluid_bucket_{number:03})" if kind is FLUID else ""
    shown = {key: value for key, value in properties.items() if key not in ("slot", "active")}
    return f"slot {number}, {kind.id(number)}{bucket}: {msgspec.json.encode(shown).decode()}"


TOOLS = (
    *(ListContent, RegisterItem, RegisterBlock, RegisterFluid),
    *(UpdateItem, UpdateBlock, UpdateFluid, Unregister),
)
