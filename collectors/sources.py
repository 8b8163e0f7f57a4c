"""Finds the bags, captures and Zeek logs behind the paths that a user gives. Content decides, not names."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from corrobot.collectors.bags.reader import Bag, is_bag
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Telemetry, Topic
from corrobot.collectors.traffic import Traffic


class Source(Protocol):
    """A bag file, a capture, or the Zeek logs of one folder. An empty one starts and ends at 0."""

    path: Path
    start: int
    end: int
    topics: list[Topic]

    @property
    def notes(self) -> list[str]: ...

    def records(self, topics: Collection[str] | None = None) -> Iterator[Telemetry | Traffic]: ...


class ZeekLogs:
    def __init__(self, files: Sequence[Path]) -> None:
        from corrobot.collectors import zeek

        self.path = files[0].parent if len(files) > 1 else files[0]
        self.start, self.end = zeek.span(files) or (0, 0)
        self.topics: list[Topic] = []
        self.notes: list[str] = []
        self.files = files

    def records(self, topics: Collection[str] | None = None) -> Iterator[Traffic]:
        from corrobot.collectors import zeek

        return zeek.read_logs(self.files)


def is_zeek_log(path: Path) -> bool:
    try:
        from corrobot.collectors.zeek import is_zeek_log
    except ImportError:
        return False
    return is_zeek_log(path)


def open_files(files: Sequence[Path]) -> tuple[list[Source], list[Path]]:
    """The sources among some files, and the files that are none."""
    sources: list[Source] = []
    logs: dict[Path, list[Path]] = {}
    others = []
    for file in files:
        try:
            if is_bag(file):
                sources.append(Bag(file))
            elif is_zeek_log(file):
                logs.setdefault(file.parent, []).append(file)
            else:
                others.append(file)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
    return [*sources, *map(ZeekLogs, logs.values())], others
