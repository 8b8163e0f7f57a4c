"""Write one HTML page for triage, from NDJSON files or from the server.

The page holds everything it needs and loads nothing, so it can be attached to a ticket.

examples:
  corrobot report events.ndjson --out report.html
  corrobot detect tuesday.mcap --model husky.model | corrobot report - --out tuesday.html
  corrobot report -c corrobot.yaml --since 7d --robot husky-1 --out week.html
"""

import argparse
import re
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.collectors.errors import InputError
from corrobot.terminal import counted, say

if TYPE_CHECKING:
    from corrobot.report.events import Event

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def _moment(given: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([mhd])", given):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(given)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            "expected 30m, 12h, 7d or a time such as 2031-03-01T18:00Z"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "events",
        metavar="EVENTS",
        nargs="*",
        type=Path,
        help="NDJSON files, plain or compressed; - is standard input",
    )
    add("-c", "--config", metavar="FILE", type=Path, help="read from this config's server, or else its file")
    add("--out", metavar="FILE", type=Path, required=True, help="the page to write")
    add(
        "--since",
        metavar="TIME",
        type=_moment,
        help="an age such as 12h, or a UTC time (from the server: 24h)",
    )
    add("--until", metavar="TIME", type=_moment, help="likewise")
    add("--robot", metavar="NAME", action="append", help="only this robot; may be repeated")


def _from_config(args: argparse.Namespace, stack: ExitStack) -> "Iterable[Event]":
    from corrobot.elastic.access import load_for_people, outputs_of
    from corrobot.elastic.client import connect
    from corrobot.report import reading

    output = outputs_of(args.config)
    if output.file and not output.elasticsearch:
        return reading.from_file(Path(output.file))
    _, server = load_for_people(args.config)
    until = args.until or datetime.now(UTC)
    since = args.since or until - timedelta(days=1)
    return reading.from_server(stack.enter_context(connect(server)), server.namespace, since, until)


def run(args: argparse.Namespace) -> int:
    from corrobot.report import page, reading

    if bool(args.events) == bool(args.config):
        raise InputError("give either files of events, or -c FILE to read them from its output")
    if args.since and args.until and args.since > args.until:
        raise InputError("--since is later than --until")
    with ExitStack() as stack:
        files = chain.from_iterable(map(reading.from_file, args.events))
        events = _from_config(args, stack) if args.config else files
        count = page.write(reading.chosen(events, args.since, args.until, args.robot or ()), args.out)
    say(f"Wrote {args.out}: {counted(count, 'incident')}.")
    return 0
