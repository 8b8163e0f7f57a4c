"""The `corrobot` command: finds the subcommand, and turns failures into messages and exit codes."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from corrobot import __version__
from corrobot.collectors.errors import InputError
from corrobot.stopping import stoppable
from corrobot.terminal import say

COMMANDS = {
    "demo": "train, detect and write a report, on a shipped lab recording",
    "inspect": "say what is in a recording or a model, and what is missing",
    "record": "record a baseline from live robots and Zeek",
    "train": "learn normal operation from recordings",
    "detect": "score recordings and write ECS events",
    "evaluate": "measure false alerts and what a model catches",
    "mark": "mark an incident benign, for the next training",
    "watch": "guard live robots",
    "setup": "install index templates, dashboards and rules",
    "check": "try every connection and say what to mend",
    "report": "write one HTML page for triage",
}

EXAMPLES = """examples:
  corrobot demo
  corrobot train monday.mcap zeek-logs/ --model husky.model
  corrobot detect tuesday.mcap --model husky.model > events.ndjson
  corrobot watch -c corrobot.yaml

exit codes: 0 done, with or without alerts; 1 bad input or a failed check; 2 bad usage;
130 interrupted; 141 standard output was closed; 143 terminated"""


def parse(argv: Sequence[str]) -> argparse.Namespace:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "corrobot",
        description="An intrusion detector for ROS robots.",
        epilog=EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"corrobot {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=layout)
        if argv and argv[0] == name:
            module = importlib.import_module(f"corrobot.commands.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _run(argv: Sequence[str]) -> int:
    try:
        args = parse(argv)
        code: int = args.run(args)
        return code
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # Python flushes standard output once more at exit, which would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stdout is None:
        return 141
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack ° or a name's letters
    try:
        with stoppable():
            return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        return 141
    except InputError as error:
        say(f"corrobot: {error}")
        return 1
    except OSError as error:
        say(f"corrobot: {error.filename}: {error.strerror}" if error.filename else f"corrobot: {error}")
        return 1
    except KeyboardInterrupt:  # an event loop puts Python's own handler back when it closes
        return 130
