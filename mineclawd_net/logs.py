"""The server's log: a line for each event on stderr, with no secret and nothing that steers a terminal."""

import logging
from collections.abc import Callable

from mineclawd_net.text import printable


class SafeFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self.redact: Callable[[str], str] = str

    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps a line break in someone's text from forging an entry.
        return printable(self.redact(super().format(record))).replace("\n", "\n    ")


def log_to_stderr(level: int) -> SafeFormatter:
    """Set the formatter's `redact` once the secrets are known."""
    formatter = SafeFormatter()
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logger = logging.getLogger("mineclawd_net")
    logger.handlers = [handler]
    logger.setLevel(level)
    return formatter
