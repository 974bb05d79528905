"""What the stand-in model writes, and how a prompt orders it."""

import itertools
import re
from functools import cache
from typing import NamedTuple

ANSWER = """\
I built the **watchtower** on the hill north of spawn, and checked that each floor can be reached.

## What changed

- The base is a 9 by 9 ring of `stone_bricks`, with a door that faces the village.
- A ladder runs up the east wall, past three floors of spruce planks.
- The roof has a lantern on each corner, so mobs *cannot* spawn there at night.
- A chest on the top floor holds a bow, 64 arrows and a spyglass.

To get there from anywhere in the overworld, run this:

```
/tp @s 128 92 -340
```

I left the old oak tree standing, since its leaves don't touch the wall. If you'd like the tower taller, \
tell me how many floors to add and I will move the roof up. There were two things that I could not do:

1. The bell needs a solid block above it, so it hangs one floor lower than you asked.
2. Banners keep their pattern only when placed by hand (see the note in the chest).

Nothing else in the area was changed, and the villagers' beds and work sites are where they were. \
It took 412 blocks in all — about seven stacks. Shall I add a path down to the river next?

"""
PLAIN_ANSWER = "and then the next block goes on top "
"""Has no markup to hold back, so every tick brings an update."""

_TOKEN = re.compile(r" ?[^\W\d]{1,7}| ?\d{1,3}| ?[^\w\s]{1,3}|\s+")


@cache
def tokens(count: int, *, plain: bool = False) -> list[str]:
    """The start of an endless answer, cut about as a model's tokenizer would cut it."""
    return list(itertools.islice(itertools.cycle(_TOKEN.findall(PLAIN_ANSWER if plain else ANSWER)), count))


class Order(NamedTuple):
    """It travels in the prompt, so that every program under test gets the same stream in the same way."""

    id: int
    tokens: int = 1
    rate: int = 0
    """Tokens a second. 0 is as fast as they can be written."""
    think_ms: int = 0
    rounds: int = 0
    """Tool calls before the answer."""
    page_bytes: int = 0
    """If not 0, those calls fetch a page of this size."""
    plain: int = 0

    @property
    def prompt(self) -> str:
        return f"[order {' '.join(map(str, self))}] Build a watchtower on the hill north of spawn."

    @classmethod
    def last_in(cls, request: bytes) -> Order | None:
        """None for a title or a summary, which only quote a prompt."""
        start = request.rfind(b'"[order ')
        return cls(*map(int, request[start : request.index(b"]", start)].split()[1:])) if start >= 0 else None
