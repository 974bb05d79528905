"""The JSON of `sync_dynamic_content`: how each placeholder item, block and fluid looks and behaves."""

from msgspec import UNSET, Struct, UnsetType

SLOTS = 30
NAME_UNITS = 80

RANGES: dict[str, tuple[float, float]] = {
    "throw_speed": (0.1, 4.0),
    "throw_inaccuracy": (0.0, 5.0),
    "throw_cooldown_ticks": (0, 1_200),
    "max_count": (0, 99),
    "use_time_ticks": (0, 72_000),
    "friction": (0.0, 2.0),
    "velocity_multiplier": (0.0, 10.0),
    "jump_velocity_multiplier": (0.0, 10.0),
    "blast_resistance": (0.0, 1_200.0),
    "tick_rate": (1, 200),
    "flow_speed": (1, 16),
    "level_decrease_per_block": (1, 8),
}
"""The client clamps each number to its range. Where the bounds are integers, so is the value."""

CHOICES = {
    "use_action": (
        *("material", "none", "eat", "drink", "bow", "spear"),
        *("crossbow", "spyglass", "toot_horn", "brush", "block"),
    ),
    "glint_mode": ("material", "true", "false"),
}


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
