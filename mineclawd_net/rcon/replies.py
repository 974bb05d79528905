"""What the game's words mean. RCON sends no status, and joins a command's messages with nothing between."""

import re

from mineclawd_net.agent.game import Outcome

_COLOUR = re.compile(r"§[0-9a-fk-orx]|\x1b\[[0-9;]*m", re.IGNORECASE)
# A dedicated server speaks English, whatever its players' language.
_FAILURE = re.compile(
    r"(?:Unknown|Incorrect|Invalid|Expected|Malformed|Missing|Unable to|Failed to|Could not|Couldn't"
    r"|Can't|Cannot|Can only|Only|Too many|Nothing changed|Test failed|Error executing|Found no elements"
    r"|(?:Reloading!\s*)?Reload failed|An (?:unexpected|internal) error|(?:A player|An entity) is required"
    r"|An? \w+ already exists|That (?:position|player|block)|There is no|Entity can't|Players can't"
    r"|No (?:\w+ ){1,3}(?:was|were|accepted|could|exists)|The target (?:block is not|does not)"
    r"|Target (?:has no|doesn't|does not|is invulnerable|either)|The source (?:and destination|does not)"
    r"|(?:Source|Target) position|World border cannot|The difficulty did not"
    r"|[\w ]{1,40} (?:is not a valid entity|is not holding|cannot support|can only stack)"
    r"|I'm sorry, but you do not have permission)\b"
)
_SYNTAX_ERROR_END = "<--[HERE]"
# WorldEdit's names begin with a slash of their own.
_USAGE_START = re.compile(r"/(/?[\w.:+?-]+)(?=[\s/]|$)")


def read_outcome(reply: str) -> Outcome:
    text = _COLOUR.sub("", reply).strip()
    failed = bool(_FAILURE.match(text)) or text.endswith(_SYNTAX_ERROR_END)
    return Outcome(failed=failed, lines=tuple(text.splitlines()))


def command_names(help_text: str) -> tuple[str, ...]:
    """The root commands in the reply to `help`, where only a slash shows that a new line begins."""
    return tuple(dict.fromkeys(_USAGE_START.findall(help_text)))
