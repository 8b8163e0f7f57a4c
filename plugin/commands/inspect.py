"""Say what is in recordings or a model, what is missing, and where the tap was blind.

An INPUT is a ROS 1 bag, a ROS 2 bag folder, an .mcap or .db3 file, a pcap or pcapng file,
Zeek logs, a folder of any of these, or a model.

examples:
  corrobot inspect monday.mcap zeek-logs/
  corrobot inspect wire.pcap --json | jq 'select(.topic == "/scan").messages'
  corrobot inspect husky.model
"""

import argparse
import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.terminal import printable, say

if TYPE_CHECKING:
    from corrobot.collectors.contents import Contents, TopicLine
    from corrobot.collectors.inputs import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path)
    parser.add_argument(
        "--json", action="store_true", help="a line for each topic or model; remarks go to standard error"
    )


def _is_model(path: Path) -> bool:
    """By name, so that a damaged model is called one, or by how a safetensors file starts."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".model" or file.read(10)[4:] == b'\0\0\0\0{"'


def _show_model(path: Path, as_json: bool) -> None:
    import yaml

    from corrobot.detector import Model

    line = json.dumps({"model": str(path), **Model.load(path).describe()})
    text = yaml.safe_dump(json.loads(line), sort_keys=False, allow_unicode=True, default_flow_style=None)
    for row in [line] if as_json else text.splitlines():
        print(printable(row))


def _remark(line: "TopicLine") -> str:
    parts = [f"from {', '.join(line.senders)}"] if line.senders else []
    if line.used_as:
        parts.append(f"used as {line.used_as}" + (f" of {line.robot}" if line.robot else ""))
    if line.longest_gap and line.longest_gap >= 1:
        parts.append(f"longest gap {line.longest_gap:.1f} s")
    return "; ".join(parts + ["encrypted"] * line.encrypted)


def _table(lines: list["TopicLine"]) -> Iterator[str]:
    rows = [("source", "topic", "type", "messages", "Hz", "")]
    for line in lines:
        name, rate = line.topic or f"({line.writer})", f"{line.rate:.1f}" if line.rate else ""
        rows.append(
            (line.source, printable(name), printable(line.type), str(line.messages), rate, _remark(line))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows if lines else ():
        yield "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<>><", widths, strict=True)
        )


def _heading(run: "Run") -> str:
    start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=run.start // 1000)
    return f"{run.name}: {(run.end - run.start) / 1e9:.1f} s from {start:%Y-%m-%d %H:%M:%S} UTC"


def _remarks(run: "Run", contents: "Contents") -> Iterator[str]:
    if contents.calls:
        yield f"control calls: {contents.calls}"
    if contents.notices:
        yield "notices: " + ", ".join(f"{count} {kind}" for kind, count in contents.notices.items())
    for label, texts in ("missing", contents.missing), ("blind", contents.blind), ("note", run.notes):
        yield from (f"{label}: {text}" for text in texts)


def run(args: argparse.Namespace) -> int:
    import msgspec

    from corrobot.collectors.contents import survey
    from corrobot.collectors.inputs import open_runs

    models = [path for path in args.inputs if _is_model(path)]
    recordings = [path for path in args.inputs if path not in models]
    for path in models:
        _show_model(path, args.json)
    for number, found in enumerate(open_runs(recordings) if recordings else ()):
        contents = survey(found)
        if args.json:
            for line in contents.topics:
                print(json.dumps(msgspec.to_builtins(line)))
            for remark in _remarks(found, contents):
                say(f"{found.name}: {remark}")
        else:
            print("\n" * bool(number or models) + printable(_heading(found)))
            for text in [*_table(contents.topics), *_remarks(found, contents)]:
                print("  " + printable(text).rstrip())
    return 0
