"""From the files and folders that a user names to runs, with a note on all that is left out."""

import os
from collections.abc import Sequence
from itertools import combinations
from operator import attrgetter
from pathlib import Path

from corrobot.collectors.bags import Bag
from corrobot.collectors.errors import InputError
from corrobot.collectors.pcap import Capture, tshark
from corrobot.collectors.records import SECOND
from corrobot.collectors.runs import (
    INPUT_NAME,
    SPLIT_GAP,
    Run,
    absolute,
    join,
    merge,
    overlap,
    related,
    rivals,
)
from corrobot.collectors.sources import OTHER_LOG, Source, ZeekLogs, missing_parts, open_files, robot_of

__all__ = ["Run", "open_runs"]

SIMULATED_BEFORE = 946_684_800 * SECOND  # the year 2000


def _open_folder(folder: Path, seen: set[Path], notes: list[str]) -> list[Run]:
    """What lies together is joined first, so that runs made at the same time keep their own traffic."""
    try:
        entries = _unseen([path for path in sorted(folder.iterdir()) if not path.name.startswith(".")], seen)
    except PermissionError as error:
        notes.append(f"{folder}: left out, because it cannot be read ({error.strerror})")
        return []
    sources, others = open_files([path for path in entries if path.is_file()])
    others |= {path: "it is a link to nothing" for path in entries if not path.exists()}
    notes += (
        f"{file}: left out, because {why}" for file, why in others.items() if INPUT_NAME.search(file.name)
    )
    runs = _runs_of(sources, notes)
    if runs and (folder / "metadata.yaml").is_file():
        runs = [merge(*runs)]
        notes += (f"{folder}: its part {name} is missing" for name in missing_parts(folder / "metadata.yaml"))
    runs += [run for path in entries if path.is_dir() for run in _open_folder(path, seen, notes)]
    if tshark.MISSING in others.values() and not any(run.has_traffic for run in runs):
        raise InputError(f"{folder}: {tshark.MISSING}")
    if runs and (robot := robot_of(folder)):
        return [merge(*runs, robot=robot)]
    return join(runs)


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
        earlier = (other for other in joined if isinstance(other, Capture) and other.end)
        ending = (other for other in earlier if 0 <= source.start - other.last <= SPLIT_GAP)
        if isinstance(source, Capture) and (before := next(ending, None)):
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
        beside = [source for source in kept if not isinstance(source, Bag) and overlap(capture, source)]
        if any(isinstance(source, ZeekLogs) for source in beside):
            notes.append(f"{capture.path}: left out, because Zeek's logs cover the same time")
        elif any(abs(source.start - capture.start) < 1000 and source.end == capture.end for source in beside):
            notes.append(f"{capture.path}: left out, because it is a copy of another capture")
        else:
            notes += [f"{capture.path}: what {other.path} also saw counts twice" for other in beside]
            kept.append(capture)
    return Run(kept, run.own_notes + notes, run.robot)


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
    folders = {absolute(path) for path in paths if path.is_dir()}
    paths = _unseen([path for path in paths if path.is_dir() or absolute(path).parent not in folders], seen)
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
    runs = sorted(map(_without_doubled_traffic, join(runs)), key=attrgetter("start"))
    runs[0].own_notes += notes
    for run in runs:
        run.given = folders
        if run.has_traffic and run.topics and (alone := _without_bag(run)) > SPLIT_GAP:
            run.own_notes.append(
                f"{run.name}: {alone / SECOND:.0f} s of its traffic have no bag, and are judged alone"
            )
        if run.topics and run.start < SIMULATED_BEFORE:
            run.own_notes.append(
                f"{run.name}: its clock is simulated or was never set, so its dates are not real"
            )
        if not (run.topics or run.robot) and any(other.topics and not other.robot for other in runs):
            run.own_notes.append(
                f"{run.name}: its traffic overlaps no bag in time, so it is a run of its own"
            )
    if any(rivals(a, b) for a, b in combinations(runs, 2) if related(a, b)):
        runs[0].own_notes.append("bags that hold the same topics at the same time are separate runs")
    return runs
