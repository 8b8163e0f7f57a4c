"""A run is a stretch of time, with its records from all sources in one order. Here, what makes one."""

import heapq
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, product
from operator import attrgetter
from pathlib import Path

from corrobot.collectors.bags import Bag
from corrobot.collectors.messages import TF, TYPES
from corrobot.collectors.pcap import Capture
from corrobot.collectors.records import SECOND, Telemetry, Topic
from corrobot.collectors.sources import Source, ZeekLogs
from corrobot.collectors.traffic import BlindSpot, Traffic

SPLIT_GAP = 10 * SECOND  # the longest pause between two parts of a split recording

_SENSORS = TYPES - {TF}
INPUT_NAME = re.compile(r"\.(bag|mcap|db3|pcap|pcapng)(\.\w+)?$")  # names that promise an input
# name_3.mcap, name_3.db3.zstd, name_2026-01-02-10-00-00_3.bag.active
_PART = re.compile(r"(.*?)(?:_?[\d_-]{19})?_(\d+)(?:\.[a-z]\w*)+")


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (pathlib keeps "..", or follows links)


def _common(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath(paths))


class Run:
    """Sources that overlap in time, or follow each other as the parts of a split recording."""

    def __init__(self, sources: Sequence[Source], notes: Sequence[str] = (), robot: str = "") -> None:
        self.robot = robot  # whose it all is, where `corrobot record` has said so
        self.sources = sorted(sources, key=attrgetter("start"))
        self.start = min(source.start for source in sources)
        self.end = max(source.end for source in sources)
        self.has_traffic = any(not isinstance(source, Bag) for source in sources)
        counts: Counter[tuple[str, str]] = Counter()
        for topic in chain.from_iterable(source.topics for source in sources):
            counts[topic.name, topic.type] += topic.messages
        self.topics = [Topic(name, type, count) for (name, type), count in sorted(counts.items())]
        self.own_notes = list(notes)  # beside those of its sources
        self.given: Collection[Path] = ()  # the folders that the user named

    @cached_property
    def name(self) -> str:
        """The file, or the folder that holds all of the run's files.

        Inputs that were given apart, such as a bag and Zeek's logs, go by the bag.
        """
        paths = [absolute(source.path) for source in self.sources]
        if not any(map(_common(paths).is_relative_to, self.given)):
            paths = [absolute(source.path) for source in self.sources if source.topics] or paths
            paths = paths if _common(paths).joinpath("metadata.yaml").is_file() else paths[:1]
        common = _common(paths)
        if len(paths) == 1 and common.with_name("metadata.yaml").is_file():
            common = common.parent
        return os.fsencode(common.name or paths[0].name).decode(errors="backslashreplace")

    @property
    def stem(self) -> str:
        """The name without the ending of a bag or a capture."""
        return INPUT_NAME.sub("", self.name) or self.name

    @property
    def notes(self) -> list[str]:
        """What to tell the user. Reading the records can add to it."""
        return self.own_notes + [
            note if note.startswith(str(source.path)) else f"{source.path}: {note}"
            for source in self.sources
            for note in source.notes
        ]

    def blind_spots(self) -> list[BlindSpot]:
        """Traffic that could not be read. For a capture it is known once the records have been read."""
        return [spot for s in self.sources if isinstance(s, ZeekLogs | Capture) for spot in s.blind_spots()]

    def records(self, topics: Collection[str] | None = None) -> Iterator[Telemetry | Traffic]:
        """Every record in order of `time`, streamed. Of telemetry, only `topics` are decoded."""
        # Parts that follow each other share a lane, so a thousand of them need one open file.
        lanes: list[list[Source]] = []
        for source in self.sources:
            lane = next((lane for lane in lanes if lane[-1].end <= source.start), None)
            if lane is None:
                lanes.append([source])
            else:
                lane.append(source)
        streams = [chain.from_iterable(source.records(topics) for source in lane) for lane in lanes]
        return streams[0] if len(streams) == 1 else heapq.merge(*streams, key=attrgetter("time"))


def _continues(first: Source, second: Source) -> bool:
    """Whether `second` is the next file of a recording that was split."""
    if not abs(second.start - first.end) <= SPLIT_GAP or second.end <= first.end:
        return False
    before, after = _PART.fullmatch(first.path.name), _PART.fullmatch(second.path.name)
    if not before or not after or (before[1], int(before[2]) + 1) != (after[1], int(after[2])):
        return False
    return second.start > (first.start + first.end) // 2


def overlap(first: Source | Run, second: Source | Run) -> bool:
    return first.start <= second.end and second.start <= first.end


def _share_a_sensor(first: Source, second: Source) -> bool:
    sensors = {topic.name for topic in first.topics if topic.messages and topic.type in _SENSORS}
    return any(topic.messages and topic.name in sensors for topic in second.topics)


def related(first: Run, second: Run) -> bool:
    if first.robot or second.robot:
        return False
    pairs = product(first.sources, second.sources)
    return overlap(first, second) or any(_continues(a, b) or _continues(b, a) for a, b in pairs)


def rivals(first: Run, second: Run) -> bool:
    """Whether both recorded one topic at one time, or each with its own traffic: two robots or trials."""
    pairs = list(product(first.sources, second.sources))
    if not (first.has_traffic and second.has_traffic):
        pairs = [(a, b) for a, b in pairs if overlap(a, b)]
    if any(_continues(a, b) or _continues(b, a) for a, b in pairs):
        return False
    return any(_share_a_sensor(a, b) for a, b in pairs)


def merge(*runs: Run, robot: str = "") -> Run:
    sources = dict.fromkeys(source for run in runs for source in run.sources)
    return Run(list(sources), list(dict.fromkeys(note for run in runs for note in run.own_notes)), robot)


def join(runs: list[Run]) -> list[Run]:
    joined: list[Run] = []
    for run in sorted(runs, key=lambda run: (not run.topics, run.start)):
        near = [other for other in joined if related(other, run) and not rivals(other, run)]
        if not near:
            joined.append(run)
        elif not any(rivals(a, b) for a, b in combinations(near, 2)):
            joined = [other for other in joined if other not in near] + [merge(*near, run)]
        elif run.topics:  # nothing says which of the rivals it belongs to
            joined.append(run)
        else:  # one tap can see several robots
            joined = [merge(other, run) if other in near else other for other in joined]
    return joined
