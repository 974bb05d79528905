"""The JSON of `sync_dynamic_content`: how each placeholder item, block and fluid looks and behaves."""

from msgspec import UNSET, Struct, UnsetType

SLOTS = 30


class Slot(Struct, frozen=True):
    slot: int
    active: bool = False
    name: str = ""


class ItemSlot(Slot, frozen=True):
    material_item: str = "minecraft:stick"
    throwable: bool = False
    throw_speed: float | UnsetType = UNSET
    throw_inaccuracy: float | UnsetType = UNSET
    throw_cooldown_ticks: int | UnsetType = UNSET
    consume_on_throw: bool | UnsetType = UNSET
    max_count: int | UnsetType = UNSET
    use_action: str | UnsetType = UNSET
    use_time_ticks: int | UnsetType = UNSET
    glint_mode: str | UnsetType = UNSET


class BlockSlot(Slot, frozen=True):
    material_block: str = "minecraft:stone"
    friction: float | UnsetType = UNSET
    velocity_multiplier: float | UnsetType = UNSET
    jump_velocity_multiplier: float | UnsetType = UNSET
    blast_resistance: float | UnsetType = UNSET
    use_material_sounds: bool | UnsetType = UNSET


class FluidSlot(Slot, frozen=True):
    material_fluid: str = "minecraft:water"
    tick_rate: int | UnsetType = UNSET
    flow_speed: int | UnsetType = UNSET
    level_decrease_per_block: int | UnsetType = UNSET
    blast_resistance: float | UnsetType = UNSET
    infinite: bool | UnsetType = UNSET
    color: str | UnsetType = UNSET


class DynamicContent(Struct, frozen=True):
    enabled: bool = False
    items: tuple[ItemSlot, ...] = ()
    blocks: tuple[BlockSlot, ...] = ()
    fluids: tuple[FluidSlot, ...] = ()
