"""Mark an incident benign, for the next training.

The model does not change until `corrobot train` reads the mark. It then accepts the host
that the incident accused, and deviations up to the size that it showed.

examples:
  corrobot mark 5f1c0a9e3b7d2c44 --events events.ndjson --note "the new viewer laptop"
  corrobot mark 5f1c0a9e3b7d2c44 -c corrobot.yaml
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.collectors.errors import InputError
from corrobot.commands.options import MARKS
from corrobot.terminal import printable, say

if TYPE_CHECKING:
    from corrobot.report.events import Event


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "incident", metavar="INCIDENT", type=printable, help="its id, from corrobot.incident.id or the report"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--events", metavar="FILE", type=Path, default=Path("events.ndjson"), help="(default: events.ndjson)"
    )
    source.add_argument("-c", "--config", metavar="FILE", type=Path, help="look in this config's output")
    add("--note", default="", type=printable, help="why it is benign")
    add("--marks", metavar="FILE", type=Path, default=MARKS, help=f"where marks are kept (default: {MARKS})")


def _events(args: argparse.Namespace) -> "list[Event]":
    """The incident's events. The server keeps them for longer than a file that is rotated."""
    from corrobot.report import reading

    def from_file(path: Path) -> "list[Event]":
        return [event for event in reading.from_file(path) if event.corrobot.incident.id == args.incident]

    if not args.config:
        if not args.events.exists() and str(args.events) != "-":
            raise InputError(f"{args.events} does not exist: give --events FILE, or -c FILE")
        return from_file(args.events)

    from corrobot.elastic.access import load_for_people, outputs_of
    from corrobot.elastic.client import connect

    output = outputs_of(args.config)
    found = from_file(Path(output.file)) if output.file and Path(output.file).exists() else []
    if found or (output.file and not output.elasticsearch):
        return found
    _, server = load_for_people(args.config)
    with connect(server) as client:
        return list(reading.incident_from_server(client, server.namespace, args.incident))


def run(args: argparse.Namespace) -> int:
    from corrobot.detector.cues.catalogue import CUES, NOTICE_CUES
    from corrobot.detector.learning.marks import Mark
    from corrobot.marks import append_mark, read_marks

    if not args.incident or not (found := _events(args)):
        raise InputError(f"no event has the incident id {args.incident}")
    learned = {cue.name for cue in CUES if cue not in NOTICE_CUES}
    evidence = [cue for event in found for cue in event.corrobot.evidence if cue.cue in learned]
    if not evidence:
        raise InputError(
            "no model raised this incident, so training cannot end it: add it to `allow` in the config"
        )
    if args.marks.exists() and any(mark.incident == args.incident for mark in read_marks(args.marks)):
        say(f"{args.incident} is marked already.")
        return 0
    last = found[-1]
    cues = {
        cue.cue: cue.observed or 0.0 for cue in sorted(evidence, key=lambda cue: abs(cue.observed or 0.0))
    }
    suspect = last.corrobot.suspect
    address = last.source.address if last.source and suspect and not suspect.borrowed_address else ""
    mark = Mark(
        incident=args.incident,
        robot=last.host.name,
        note=args.note,
        cues=cues,
        address=address,
        topic=suspect.topic if suspect else "",
    )
    append_mark(args.marks, mark)
    say(f"Marked benign in {args.marks}: {last.event.reason}")
    say("Train again for it to take effect. An attack that looks the same will then be missed too.")
    return 0
