"""What the demo shows beside the conversation: the world, and the packets on its two links."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from mineclawd_net.client import LinkClosed
from mineclawd_net.practice.world import AIR, DAY_TICKS, PLAYER, World, display_name
from mineclawd_net.text import one_line
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.frames import Frame, FrameDecoder
from mineclawd_net.wire.message import Message

MAX_PACKETS = 2_000
BLOCKS_TO_EACH_SIDE = 8
BLOCKS_ABOVE = 4
PANEL_CELLS = 2 * (2 * BLOCKS_TO_EACH_SIDE + 1) + 4

# The first word that a block's id holds counts. Each has a shape of its own, for screens with no colour.
_LOOKS = {
    "grass": ("▀▀", "green"),
    "glass": ("░░", "cyan"),
    "water": ("~~", "blue"),
    "planks": ("▓▓", "yellow"),
    "log": ("▓▓", "yellow"),
    "dirt": ("▒▒", "yellow"),
    "": ("██", "white"),
}
_DUSK_TICKS = 13_000
_SUNRISE_HOUR = 6


def world_panels(**worlds: World) -> RenderableType:
    """Side by side if they fit, each under its name."""
    return Columns(
        Panel(_picture(world), title=Text(name), title_align="left", width=PANEL_CELLS, border_style="dim")
        for name, world in worlds.items()
    )


def _picture(world: World) -> Group:
    """A cut through the world from west to east, where the player stands."""
    x, y, z = world.position
    rows = []
    for up in range(BLOCKS_ABOVE, -2, -1):
        row = Text(no_wrap=True, overflow="crop")
        for east in range(-BLOCKS_TO_EACH_SIDE, BLOCKS_TO_EACH_SIDE + 1):
            block = world.block_at((x + east, y + up, z))
            mob = next((kind for kind, place in world.mobs if place == (x + east, y + up, z)), "")
            if east == 0 and up in (0, 1):
                row.append("()" if up else "/\\", "bold cyan")
            elif mob:
                row.append(f"{mob.title():2.2}", "bold magenta")
            elif block != AIR:
                row.append(*next(look for word, look in _LOOKS.items() if word in block))
            else:
                is_open = all(
                    world.block_at((x + east, y + over, z)) == AIR for over in range(up, BLOCKS_ABOVE)
                )
                row.append(*_sky(world, east, up) if is_open else ("  ", ""))
        rows.append(row)
    minutes = (world.time % DAY_TICKS * 60 // 1_000 + _SUNRISE_HOUR * 60) % (24 * 60)
    items = ", ".join(f"{count} {display_name(item)}" for item, count in world.inventory.items())
    role = ", operator" if world.is_operator else ""
    caption = Text(f"{minutes // 60:02}:{minutes % 60:02}, {world.weather}, {world.difficulty}\n")
    caption.append(f"{PLAYER}, {world.game_mode}{role}\n{items or 'No items'}")
    return Group(*rows, caption)


def _sky(world: World, east: int, up: int) -> tuple[str, str]:
    if (east, up) == (BLOCKS_TO_EACH_SIDE - 2, BLOCKS_ABOVE):
        return ("██", "bright_yellow") if world.time % DAY_TICKS < _DUSK_TICKS else (" )", "bold")
    if world.weather != "clear" and (east + up) % 3 == 0:
        return ("/ ", "yellow") if world.weather == "thunder" and east % 2 else ("' ", "blue")
    return "  ", ""


class _Packet(NamedTuple):
    route: str
    channel: str
    kind: str
    detail: str


class Packets:
    """The latest packets of some links, in the order in which their clients sent or read them."""

    def __init__(self) -> None:
        self.seen: deque[_Packet] = deque(maxlen=MAX_PACKETS)

    def table(self) -> Table:
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(style="dim", no_wrap=True)
        table.add_column(no_wrap=True, ratio=1)
        for route, channel, kind, detail in self._rows():
            table.add_row(Text(route), Text.assemble((channel, "cyan"), " ", (kind, "bold"), (detail, "dim")))
        return table

    def _rows(self) -> Iterator[_Packet]:
        """A run of DELTAs takes one row."""
        for (*_, kind), run in groupby(self.seen, lambda packet: packet[:3]):
            packets = list(run)
            if kind == "DELTA ":
                text = "".join(each.detail for each in packets)
                packets = [packets[0]._replace(kind=f"DELTA ×{len(packets)} ", detail=text)]
            yield from (each._replace(detail=one_line(each.detail)) for each in packets)


class PacketTap:
    def __init__(self, packets: Packets, name: str) -> None:
        self._packets = packets
        self._name = name
        self._decoder = FrameDecoder()

    def received(self, frame: Frame) -> None:
        self._note(f"server → {self._name}", frame)

    def sent(self, frames: bytes) -> None:
        self._decoder.feed(frames)
        while parsed := self._decoder.next_frame():
            self._note(f"{self._name} → server", parsed)

    def closed(self, reason: LinkClosed) -> None:
        pass

    def _note(self, route: str, frame: Frame) -> None:
        if summary := _summary(frame.message()):
            self._packets.seen.append(_Packet(route, frame.channel, *summary))


def _summary(message: Message | None) -> tuple[str, str] | None:
    """None for what is no part of a request, such as the handshake and completions."""
    match message:
        case bridge.Command(line=line) if line.startswith("mclawd"):
            return "", line
        case bridge.Call(method=method, arguments=arguments):
            return f"{method} ", " ".join(arguments)
        case bridge.Result(status=status, lines=lines):
            return f"{bridge.Status(status).name} ", " ".join(lines)
        case channels.StreamEvent(event=event, text=text):
            return f"{channels.Event(event).name} ", text
        case channels.OpenQuestion(json) | channels.QuestionResponse(json):
            return "", json
    return None
