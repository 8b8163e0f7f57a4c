"""Finished logs: find the package's own among a site's, and merge them in order of time."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from msgspec import structs

from corrobot.collectors.errors import InputError
from corrobot.collectors.traffic import BlindSpot, Traffic
from corrobot.collectors.unpacking import CUT_SHORT, unpacked
from corrobot.collectors.zeek.lines import MAX_LINE, LineParser
from corrobot.collectors.zeek.rows import WriterNames, to_record

REORDER_NS = 10 * 10**9  # how far out of order a cluster's logger may have written two rows
MAX_REORDERED = 200_000  # rows held for that
HEADER_LINES = 12

Entry = tuple[str, Traffic | BlindSpot]  # a row's id and its record


def is_zeek_log(path: Path) -> bool:
    """Whether this is one of the package's logs, or a folder that holds one. The content decides."""
    if path.is_dir():
        return any(is_zeek_log(file) for file in path.rglob("*") if file.is_file())
    for line in islice(_lines(path, []), HEADER_LINES):
        line = line.removeprefix(b"\xef\xbb\xbf")
        if line.startswith((b"#fields", b"{")):
            return b"ruid" in line and b"src" in line
        if line.strip() and not line.startswith(b"#"):
            break
    return False


def read_logs(paths: Iterable[Path], notes: list[str] | None = None) -> Iterator[Traffic]:
    """Every record in these files and folders, once, sorted by `time`. Damage is told in `notes`."""
    names = WriterNames()
    recent: deque[tuple[int, tuple[str, int]]] = deque()
    known: set[tuple[str, int]] = set()
    clock = 0
    for ruid, record in _merged(_files(paths), [] if notes is None else notes):
        # A site may keep a log twice: as TSV and as JSON, or plain beside its archive.
        key = ruid, (record.seen + 500_000_000) // 10**9
        if key in known:
            continue
        if record.time < clock:
            record = structs.replace(record, time=clock)
        clock = record.time
        known.add(key)
        recent.append((clock, key))
        while recent[0][0] < clock - 10**9:
            known.discard(recent.popleft()[1])
        yield names.restore(record)


def span(paths: Iterable[Path]) -> tuple[int, int] | None:
    """When the records begin and end, in nanoseconds; None if the logs hold no rows."""
    bounds: tuple[int, int] | None = None
    for file in _files(paths):
        for _, record in _entries(file, []):
            end = record.seen if isinstance(record, BlindSpot) else record.time
            bounds = (min(bounds[0], end), max(bounds[1], end)) if bounds else (end, end)
    return bounds


def blind_spots(paths: Iterable[Path]) -> list[BlindSpot]:
    """What Zeek saw and could not read."""
    spots = []
    for file in _files(paths):
        for _, record in _entries(file, []):
            if not isinstance(record, BlindSpot):
                break
            spots.append(record)
    return sorted(spots, key=lambda spot: spot.seen)


def _files(paths: Iterable[Path]) -> list[Path]:
    found = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    return [file for file in found if not file.is_dir() and is_zeek_log(file)]


def _lines(path: Path, notes: list[str]) -> Iterator[bytes]:
    try:
        with path.open("rb") as raw:
            stream = unpacked(raw)
            while line := stream.readline(MAX_LINE + 1):
                yield line
    except CUT_SHORT:
        _note(notes, f"{path} is cut short or damaged. It was read as far as it goes.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _entries(path: Path, notes: list[str]) -> Iterator[Entry]:
    parser = LineParser()
    damaged, first = 0, ""
    for number, line in enumerate(_lines(path, notes), 1):
        try:
            if not line.endswith((b"\n", b"}")) and not line.startswith(b"#"):
                raise ValueError("the line is cut short")
            if row := parser.parse(line):
                yield row.ruid, to_record(row)
        except ValueError as error:
            damaged += 1
            first = first or f"line {number}: {error}"
    if damaged:
        _note(notes, f"{path}: skipped {damaged} damaged line{'s' * (damaged > 1)} ({first}).")


def _note(notes: list[str], text: str) -> None:
    if text not in notes:
        notes.append(text)


def _traffic(path: Path, notes: list[str]) -> Iterator[tuple[str, Traffic]]:
    return ((ruid, record) for ruid, record in _entries(path, notes) if not isinstance(record, BlindSpot))


def _merged(files: list[Path], notes: list[str]) -> Iterator[tuple[str, Traffic]]:
    """Always read from the file that lags, and open none before its turn: a year has thousands."""
    order = count()
    readers: list[tuple[int, int, Iterator[tuple[str, Traffic]]]] = []
    for file in files:
        if first := next(_traffic(file, notes), None):
            readers.append((first[1].time, next(order), _traffic(file, notes)))
    heapq.heapify(readers)
    held: list[tuple[int, int, tuple[str, Traffic]]] = []
    while readers:
        reached, rank, reader = readers[0]
        while held and (held[0][0] < reached - REORDER_NS or len(held) > MAX_REORDERED):
            yield heapq.heappop(held)[2]
        if entry := next(reader, None):
            heapq.heappush(held, (entry[1].time, next(order), entry))
            heapq.heapreplace(readers, (entry[1].time, rank, reader))
        else:
            heapq.heappop(readers)
    while held:
        yield heapq.heappop(held)[2]
