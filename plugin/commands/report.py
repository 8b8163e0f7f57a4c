"""Write one HTML page for triage, from NDJSON files or from the server.

The page holds everything it needs and loads nothing, so it can be attached to a ticket.

examples:
  corrobot report events.ndjson --out report.html
  corrobot detect tuesday.mcap --model husky.model | corrobot report - --out tuesday.html
  corrobot report -c corrobot.yaml --since 7d --robot husky-1 --out week.html
"""

import argparse
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

from corrobot.collectors.errors import InputError
from corrobot.terminal import say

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
        help="NDJSON files, plain or .gz; - is standard input",
    )
    add("-c", "--config", metavar="FILE", type=Path, help="read from this config's server instead")
    add("--out", metavar="FILE", type=Path, required=True, help="the page to write")
    add(
        "--since",
        metavar="TIME",
        type=_moment,
        help="an age such as 12h, or a UTC time (from the server: 24h)",
    )
    add("--until", metavar="TIME", type=_moment, help="likewise")
    add("--robot", metavar="NAME", action="append", help="only this robot; may be repeated")


def run(args: argparse.Namespace) -> int:
    from corrobot.report import reading
    from corrobot.report.page import write_decoded

    if bool(args.events) == bool(args.config):
        raise InputError("give either files of events, or -c FILE to read them from the server")
    since, until = args.since, args.until
    if since and until and since > until:
        raise InputError("--since is later than --until")
    with ExitStack() as stack:
        if args.config:
            from corrobot.elastic.access import load_for_people
            from corrobot.elastic.client import connect

            _, server = load_for_people(args.config)
            client = stack.enter_context(connect(server))
            until = until or datetime.now(UTC)
            since = since or until - timedelta(days=1)
            events = reading.from_server(client, server.namespace, since, until)
        else:
            events = chain.from_iterable(map(reading.from_file, args.events))
        count = write_decoded(reading.chosen(events, since, until, args.robot or ()), args.out)
    say(f"Wrote {args.out}: {count:,} incident{'' if count == 1 else 's'}.")
    return 0
