"""The numbered rules, read from the specification itself."""

import re
from functools import cache
from pathlib import Path

from msgspec import Struct

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the specification inside the package, and a checkout beside it.
_PLACES = (_PACKAGE / "protocol" / "README.md", _PACKAGE.parent / "protocol" / "README.md")
_ROW = re.compile(r"^\| ([A-Z]\d+) \| (server|relay|both) \| (.+) \|$", re.MULTILINE)


class Rule(Struct, frozen=True):
    number: str
    binds: str
    """`server`, `relay` or `both`."""
    text: str

    @property
    def is_must(self) -> bool:
        return "MUST" in self.text


@cache
def rules() -> dict[str, Rule]:
    specification = next(filter(Path.exists, _PLACES)).read_text(encoding="utf-8")
    return {row[0]: Rule(*row) for row in _ROW.findall(specification)}


def rule_text(number: str) -> str:
    """The words of a rule such as `F7`."""
    return rules()[number].text
