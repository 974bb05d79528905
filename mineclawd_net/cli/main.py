"""The `mineclawd-net` command. Each subcommand is a module, imported only when it is run."""

import argparse
import gc
import importlib
import io
import sys
from collections.abc import Sequence

from mineclawd_net import __version__
from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.text import printable

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
COLLECTOR_THRESHOLDS = (5_000, 2, 20)
"""We leave few cycles, so Python's own only search living objects again. Higher ones make long pauses."""

# Each module has `add_arguments(parser)` and `run(arguments) -> int`.
SUBCOMMANDS = {
    "demo": "Watch a request change a practice world, with no key, game or network",
    "serve": "Run the server for one or more games",
    "chat": "Talk to the agent in this terminal",
    "ask": "Run one request and print its answer",
    "doctor": "Check the set-up, and say how to fix it",
    "config": "Show or change settings",
    "decode": "Show a capture or a pcap file",
    "replay": "Run a capture again and compare",
    "conformance": "Test a server or a relay against the protocol",
}


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(*COLLECTOR_THRESHOLDS)
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        # Windows gives pipes a legacy code page, which cannot hold what models and players write.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    arguments = _parser(argv[0] if argv else "").parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except UserError as error:
        print(f"mineclawd-net: {printable(str(error))}", file=sys.stderr)
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Without a stdout, Python will not try to flush it.
        sys.stdout = None
        return 0


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mineclawd-net", description="The server half of the MineClawd Minecraft mod."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in SUBCOMMANDS.items():
        subparser = subcommands.add_parser(name, help=summary, description=f"{summary}.")
        if name == chosen:
            gc.disable()  # Importing makes many objects and next to no garbage.
            module = importlib.import_module(f"mineclawd_net.cli.{name}")
            gc.enable()
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser
