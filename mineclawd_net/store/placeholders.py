"""The three kinds of placeholder, and the values that their properties may have."""

import contextlib
import math
import re
from typing import Any

from msgspec import Struct, to_builtins

from mineclawd_net.errors import UserError
from mineclawd_net.text import cut, one_line
from mineclawd_net.wire.slots import CHOICES, NAME_UNITS, RANGES, BlockSlot, FluidSlot, ItemSlot, Slot

Properties = dict[str, Any]
"""One slot as JSON. It is no Struct, so that keys of other builds of the mod survive a save."""

_MATERIAL = re.compile(r"(?:minecraft:)?([a-z0-9_]{1,64})")
_NOTHING = ("air", "cave_air", "void_air")
_FLUIDS = ("water", "lava", "flowing_water", "flowing_lava")
_COLOR = re.compile(r"#?([0-9a-f]{6})")
_NO_COLOR = ("default", "none", "material")
_STONE_FRICTION = 0.6


class SlotKind(Struct, frozen=True):
    name: str
    wire_type: type[Slot]

    @property
    def plural(self) -> str:
        return f"{self.name}s"

    @property
    def material_key(self) -> str:
        return f"material_{self.name}"

    def id(self, number: int) -> str:
        return f"mineclawd:dynamic_{self.name}_{number:03}"

    def fresh(self, number: int) -> Properties:
        """A slot with only the properties that every build of the client needs."""
        return dict(to_builtins(self.wire_type(number, name=f"Dynamic {self.name.title()} {number:03}")))

    def unused(self, number: int) -> Properties:
        return self.fresh(number) | ({"friction": _STONE_FRICTION} if self is BLOCK else {})

    def read(self, number: int, stored: Properties) -> Properties:
        """A stored slot, in which a value that is not allowed gives way to the default."""
        slot = self.fresh(number)
        for key, value in stored.items():
            if key not in self.wire_type.__struct_fields__:
                slot[key] = value
            elif key != "slot" and value is not None:
                with contextlib.suppress(UserError):
                    if (cleaned := clean(key, value)) is not None:
                        slot[key] = cleaned
        return slot


ITEM = SlotKind("item", ItemSlot)
BLOCK = SlotKind("block", BlockSlot)
FLUID = SlotKind("fluid", FluidSlot)
KINDS = {kind.name: kind for kind in (ITEM, BLOCK, FLUID)}


def clean(key: str, value: object) -> Any:
    """The value as the client wants it, or `None` for a colour that is to be left out."""
    text = one_line(str(value))
    word = text.lower()
    if key == "name":
        if not text:
            raise UserError("The name is blank.")
        return cut(text, NAME_UNITS).rstrip()
    if key in RANGES:
        return _clamp(key, text)
    if key in CHOICES:
        return _one_of(key, word, CHOICES[key])
    if key.startswith("material_"):
        return _material(key, word)
    if key == "color":
        if digits := _COLOR.fullmatch(word):
            return f"#{digits[1].upper()}"
        if word not in _NO_COLOR:
            raise UserError("color must be six hex digits, as in #33AAFF, or default.")
        # The client throws on these words, and then skips every later fluid.
        return None
    return _one_of(key, word, ("true", "false")) == "true"


def _clamp(key: str, text: str) -> float:
    lowest, highest = RANGES[key]
    with contextlib.suppress(ValueError):
        if not math.isnan(number := float(text)):
            return type(lowest)(min(max(number, lowest), highest))
    raise UserError(f"{key} must be a number from {lowest} to {highest}.")


def _one_of(key: str, word: str, choices: tuple[str, ...]) -> str:
    if word not in choices:
        raise UserError(f"{key} must be one of: {', '.join(choices)}.")
    return word


def _material(key: str, word: str) -> str:
    material = _MATERIAL.fullmatch(word)
    if not material or material[1] in _NOTHING:
        raise UserError(f"{key} must be a vanilla id other than air, as in minecraft:stone.")
    return "minecraft:" + (_one_of(key, material[1], _FLUIDS) if key == FLUID.material_key else material[1])
