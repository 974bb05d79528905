"""What the demo has for a model when it is given none: keywords in, real tool calls out."""

import re

from mineclawd_net.llm.messages import ERROR_PREFIX
from mineclawd_net.practice.model import Request, ScriptedTurn, call, say
from mineclawd_net.practice.world import PLAYER

UNDERSTANDS = (
    "day, night, rain, thunder, clear sky, shelter, give 5 diamonds, summon a pig, op Steve (which needs "
    "your yes), and run followed by a command"
)

_MATERIALS = ["Oak planks", "Stone bricks", "Glass"]
# Each pattern's groups fill in its command.
_KEYWORDS = {
    r"\b(?:day(?:time|light)?|morning)\b": "time set day",
    r"\bnight(?:time)?\b": "time set midnight",
    r"\b(?:sunny|clear|stop the \w+)\b": "weather clear",
    r"(?<!stop the )\brain(?:y|ing)?\b": "weather rain",
    r"(?<!stop the )\b(?:thunder|storm)": "weather thunder",
    r"\bgive (?:me |steve )?(?:an? |some )?(?:(\d+) )?([a-z_]+?)(?:(?<!s)s|(?<=ch)es)?\b": (
        rf"give {PLAYER} \2 \1"
    ),
    r"\b(?:summon|spawn) (?:an? )?([a-z_]+)": r"summon \1 ~5 ~ ~",
    r"\b(op|deop) steve\b": rf"\1 {PLAYER}",
}


def reply_to(request: Request, *, word_delay_s: float) -> ScriptedTurn:
    def write(text: str) -> ScriptedTurn:
        return say(*re.findall(r"\S+\s*", text), delay_s=word_delay_s)

    results = request.results
    if verbatim := re.match(r"run\s+/?(.+)", request.prompt, re.IGNORECASE):
        commands = [verbatim[1]]
    else:
        wish = request.prompt.lower()
        found = ((re.search(pattern, wish), command) for pattern, command in _KEYWORDS.items())
        commands = [match.expand(command).strip() for match, command in found if match]
        if re.search(r"\b(?:shelter|house|hut)\b", wish):
            if not results:
                return call("ask-user-question", question="What should I build it from?", options=_MATERIALS)
            answer, *results = results
            material = _MATERIALS[0] if answer.startswith("SKIPPED") else answer.rpartition(": ")[2]
            commands.append(f"fill ~-3 ~-1 ~-3 ~3 ~3 ~3 {'_'.join(material.lower().split())} hollow")
    if not commands:
        return write(f"I am a script, not a model, and I did not understand that. I know: {UNDERSTANDS}.")
    if not results:
        return sum((call("execute-command", command=each) for each in commands), write("On it."))
    outcome = "Not all of it worked." if any(each.startswith(ERROR_PREFIX) for each in results) else "Done."
    return write(f"**{outcome}** This is what came back:\n\n" + "\n".join(map(_bullet, results)))


def _bullet(result: str) -> str:
    output = result.removeprefix(ERROR_PREFIX).rpartition("output:")[2].strip()
    return f"- {' '.join(output.split())}"
