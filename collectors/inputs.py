"""Recorded inputs as runs: each a stretch of time, with its records from all sources in one order."""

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
from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import TF, TYPES
from corrobot.collectors.pcap import Capture, tshark
from corrobot.collectors.records import SECOND, Telemetry, Topic
from corrobot.collectors.sources import OTHER_LOG, Source, ZeekLogs, missing_parts, open_files, robot_of
from corrobot.collectors.traffic import BlindSpot, Traffic

SPLIT_GAP = 10 * SECOND  # the longest pause between two parts of a split recording
SIMULATED_BEFORE = 946_684_800 * SECOND  # the year 2000

_SENSORS = TYPES - {TF}
_INPUT = re.compile(r"\.(bag|mcap|db3|pcap|pcapng)(\.\w+)?$")  # names that promise an input
# name_3.mcap, name_3.db3.zstd, name_2026-01-02-10-00-00_3.bag.active
_PART = re.compile(r"(.*?)(?:_?[\d_-]{19})?_(\d+)(?:\.[a-z]\w*)+")


def _whole(path: Path) -> Path:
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
        self._notes = list(notes)
        self._given: Collection[Path] = ()  # the folders that the user named

    @cached_property
    def name(self) -> str:
        """The file, or the folder that holds all of the run's files.

        Inputs that were given apart, such as a bag and Zeek's logs, go by the bag.
        """
        paths = [_whole(source.path) for source in self.sources]
        if not any(map(_common(paths).is_relative_to, self._given)):
            paths = [_whole(source.path) for source in self.sources if source.topics] or paths
            paths = paths if _common(paths).joinpath("metadata.yaml").is_file() else paths[:1]
        common = _common(paths)
        if len(paths) == 1 and common.with_name("metadata.yaml").is_file():
            common = common.parent
        return os.fsencode(common.name or paths[0].name).decode(errors="backslashreplace")

    @property
    def stem(self) -> str:
        """The name without the ending of a bag or a capture."""
        return _INPUT.sub("", self.name) or self.name

    @property
    def notes(self) -> list[str]:
        """What to tell the user. Reading the records can add to it."""
        return self._notes + [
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


def _overlap(first: Source | Run, second: Source | Run) -> bool:
    return first.start <= second.end and second.start <= first.end


def _share_a_sensor(first: Source, second: Source) -> bool:
    sensors = {topic.name for topic in first.topics if topic.messages and topic.type in _SENSORS}
    return any(topic.messages and topic.name in sensors for topic in second.topics)


def _related(first: Run, second: Run) -> bool:
    if first.robot or second.robot:
        return False
    pairs = product(first.sources, second.sources)
    return _overlap(first, second) or any(_continues(a, b) or _continues(b, a) for a, b in pairs)


def _rivals(first: Run, second: Run) -> bool:
    """Whether both recorded one topic at one time, or each with its own traffic: two robots or trials."""
    pairs = list(product(first.sources, second.sources))
    if not (first.has_traffic and second.has_traffic):
        pairs = [(a, b) for a, b in pairs if _overlap(a, b)]
    if any(_continues(a, b) or _continues(b, a) for a, b in pairs):
        return False
    return any(_share_a_sensor(a, b) for a, b in pairs)


def _merge(*runs: Run, robot: str = "") -> Run:
    sources = dict.fromkeys(source for run in runs for source in run.sources)
    return Run(list(sources), list(dict.fromkeys(note for run in runs for note in run._notes)), robot)


def _join(runs: list[Run]) -> list[Run]:
    joined: list[Run] = []
    for run in sorted(runs, key=lambda run: (not run.topics, run.start)):
        near = [other for other in joined if _related(other, run) and not _rivals(other, run)]
        if not near:
            joined.append(run)
        elif not any(_rivals(a, b) for a, b in combinations(near, 2)):
            joined = [other for other in joined if other not in near] + [_merge(*near, run)]
        elif run.topics:  # nothing says which of the rivals it belongs to
            joined.append(run)
        else:  # one tap can see several robots
            joined = [_merge(other, run) if other in near else other for other in joined]
    return joined


def _open_folder(folder: Path, seen: set[Path], notes: list[str]) -> list[Run]:
    """What lies together is joined first, so that runs made at the same time keep their own traffic."""
    try:
        entries = _unseen([path for path in sorted(folder.iterdir()) if not path.name.startswith(".")], seen)
    except PermissionError as error:
        notes.append(f"{folder}: left out, because it cannot be read ({error.strerror})")
        return []
    sources, others = open_files([path for path in entries if path.is_file()])
    others |= {path: "it is a link to nothing" for path in entries if not path.exists()}
    notes += (f"{file}: left out, because {why}" for file, why in others.items() if _INPUT.search(file.name))
    runs = _runs_of(sources, notes)
    if runs and (folder / "metadata.yaml").is_file():
        runs = [_merge(*runs)]
        notes += (f"{folder}: its part {name} is missing" for name in missing_parts(folder / "metadata.yaml"))
    runs += [run for path in entries if path.is_dir() for run in _open_folder(path, seen, notes)]
    if tshark.MISSING in others.values() and not any(run.has_traffic for run in runs):
        raise InputError(f"{folder}: {tshark.MISSING}")
    if runs and (robot := robot_of(folder)):
        return [_merge(*runs, robot=robot)]
    return _join(runs)


def _unseen(paths: Sequence[Path], seen: set[Path]) -> list[Path]:
    fresh = []
    for path in paths:
        if (real := Path(os.path.realpath(path))) not in seen:  # `resolve` raises on a loop
            seen.add(real)
            fresh.append(path)
    return fresh


def _with_rotations_joined(sources: list[Source]) -> list[Source]:
    """A capture that starts where another ends is read as its next part, whatever its name."""
    joined: list[Source] = []
    for source in sorted(sources, key=attrgetter("start")):
        earlier = [other for other in joined if isinstance(other, Capture) and other.end]
        before = next((other for other in earlier if 0 <= source.start - other.last <= SPLIT_GAP), None)
        if isinstance(source, Capture) and before:
            before.extend(source)
        else:
            joined.append(source)
    return joined


def _runs_of(sources: list[Source], notes: list[str]) -> list[Run]:
    runs = []
    for source in _with_rotations_joined(sources):
        if source.end or any(topic.messages for topic in source.topics):
            runs.append(Run([source]))
        else:
            notes.extend(f"{source.path}: {note}" for note in [*source.notes, "it holds no messages"])
    return runs


def _without_doubled_traffic(run: Run) -> Run:
    kept: list[Source] = [source for source in run.sources if not isinstance(source, Capture)]
    notes = []
    for capture in (source for source in run.sources if isinstance(source, Capture)):
        beside = [source for source in kept if not isinstance(source, Bag) and _overlap(capture, source)]
        if any(isinstance(source, ZeekLogs) for source in beside):
            notes.append(f"{capture.path}: left out, because Zeek's logs cover the same time")
        elif any(abs(source.start - capture.start) < 1000 and source.end == capture.end for source in beside):
            notes.append(f"{capture.path}: left out, because it is a copy of another capture")
        else:
            notes += [f"{capture.path}: what {other.path} also saw counts twice" for other in beside]
            kept.append(capture)
    return Run(kept, run._notes + notes, run.robot)


def _without_bag(run: Run) -> int:
    """For how long no bag covers the run."""
    uncovered, reached = 0, run.start
    for bag in (source for source in run.sources if source.topics):
        uncovered, reached = uncovered + max(bag.start - reached, 0), max(reached, bag.end)
    return uncovered + run.end - reached


def open_runs(paths: Sequence[Path]) -> list[Run]:
    """The runs in some files and folders, earliest first. There is at least one."""
    seen: set[Path] = set()
    notes: list[str] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path}: it is read more than once, so it must be a file, not a pipe or device")
    # A shell's * names a bag's files beside its metadata.yaml, and Zeek's other logs beside the package's.
    paths = [path.parent if path.name == "metadata.yaml" else path for path in paths]
    folders = {_whole(path) for path in paths if path.is_dir()}
    paths = _unseen([path for path in paths if path.is_dir() or _whole(path).parent not in folders], seen)
    sources, others = open_files([path for path in paths if path.is_file()])
    if any(isinstance(source, ZeekLogs) for source in sources):
        others = {file: why for file, why in others.items() if why != OTHER_LOG}
    if others:
        raise InputError("; ".join(f"{file}: {why}" for file, why in others.items()))
    runs = _runs_of(sources, notes)
    for folder in filter(Path.is_dir, paths):
        found = _open_folder(folder, seen, notes)
        if not found:
            notes.append(f"{folder}: no bag, capture or Zeek log in it holds a message")
        runs += found
    if not runs:
        raise InputError("; ".join(notes))
    runs = sorted(map(_without_doubled_traffic, _join(runs)), key=attrgetter("start"))
    runs[0]._notes += notes
    for run in runs:
        run._given = folders
        if run.has_traffic and run.topics and (alone := _without_bag(run)) > SPLIT_GAP:
            run._notes.append(
                f"{run.name}: {alone / SECOND:.0f} s of its traffic have no bag, and are judged alone"
            )
        if run.topics and run.start < SIMULATED_BEFORE:
            run._notes.append(
                f"{run.name}: its clock is simulated or was never set, so its dates are not real"
            )
        if not (run.topics or run.robot) and any(other.topics and not other.robot for other in runs):
            run._notes.append(f"{run.name}: its traffic overlaps no bag in time, so it is a run of its own")
    if any(_rivals(a, b) for a, b in combinations(runs, 2) if _related(a, b)):
        runs[0]._notes.append("bags that hold the same topics at the same time are separate runs")
    return runs
