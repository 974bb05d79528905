"""The kinds of chat line that the server writes."""

from mineclawd_net.markup.chat import Click, Span

SPEAKER = Span("[MineClawd] ", "light_purple", bold=True)


def spoken(*parts: str | Span) -> list[Span]:
    return [SPEAKER, *(Span(part) if isinstance(part, str) else part for part in parts)]


def aside(text: str, hover: str = "") -> list[Span]:
    return [Span(text, "gray", hover=hover)]


def refusal(text: str) -> list[Span]:
    return [Span(f"MineClawd: {text}", "red")]


def button(label: str, arguments: str, color: str = "aqua") -> Span:
    """Runs `/mineclawd <arguments>` when clicked. The arguments must be our own words and ids."""
    command = f"/mineclawd {arguments}"
    return Span(label, color, hover=command, click=Click("run_command", command))


def offer(label: str, arguments: str, color: str = "aqua") -> Span:
    """Puts `/mineclawd <arguments>` in the chat box when clicked, for the player to read and send."""
    command = f"/mineclawd {arguments}"
    return Span(label, color, hover=command, click=Click("suggest_command", command))


def quoted(text: str, color: str | None = None) -> list[Span]:
    """Someone else's literal text, each line behind a bar so that none can pass for a speaker's."""
    return [Span("".join(f"\n│ {line}" for line in text.split("\n")), color)]
