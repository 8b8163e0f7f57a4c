"""The config's outputs as one."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from corrobot.collectors.errors import InputError
from corrobot.config import Config
from corrobot.delivery import ndjson
from corrobot.delivery.sender import MAX_BATCH, Sender
from corrobot.delivery.spool import IN_MEMORY, Spool, SpoolError
from corrobot.delivery.troubles import Troubles
from corrobot.ecs import Event
from corrobot.elastic.client import connect
from corrobot.terminal import say

MEMORY_LIMIT = 32_000_000  # bytes for each output, while the disk is full
REQUEST_TIMEOUT = 10.0  # seconds
LEAST_ROOM = 1 << 18  # bytes; with less, a disk counts as full


def is_full(path: str) -> bool:
    """Whether the disk that a file is or would be on has no room."""
    try:
        disk = os.statvfs(Path(path).parent)
    except OSError:
        return False
    no_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_ROOM
    return bool(no_bytes or (disk.f_files and not disk.f_favail)) and not disk.f_flag & os.ST_RDONLY


@contextmanager
def _unless_full(path: str) -> Iterator[None]:
    """A path that cannot be used is a mistake to stop at. A full disk must not leave robots unguarded."""
    try:
        yield
    except (OSError, SpoolError):
        if not is_full(path):
            raise


class Outputs:
    """Leaving the context waits for the server, and raises InputError if anything is undelivered.

    It waits until nothing has moved for `patience` seconds, or `longest` seconds in all.
    `tell` hears of troubles, from any thread.
    """

    def __init__(
        self,
        config: Config,
        tell: Callable[[str, str], None] = lambda action, message: say(message),
        patience: float = 15.0,
        longest: float = float("inf"),
    ) -> None:
        self._output = config.output
        self._patience, self._longest = patience, longest
        self.troubles = Troubles(tell)
        self.counts: Counter[str] = Counter(
            dict.fromkeys(
                ("stored", "rejected", "retries", "dropped_alert", "dropped_event", "dropped_metric"), 0
            )
        )
        self.spool: Spool | None = None
        self._sender: Sender | None = None

    def __enter__(self) -> Self:
        output = self._output
        with ExitStack() as stack:
            # What the disk has no room for waits here. The sender reads it too, so alerts still get out.
            self._unspooled, self._unwritten = Spool(IN_MEMORY, MEMORY_LIMIT), Spool(IN_MEMORY, MEMORY_LIMIT)
            stack.callback(self._unspooled.close)
            stack.callback(self._unwritten.close)
            if output.file:
                ndjson.refuse_other_file(output.file)
                with _unless_full(output.file):
                    ndjson.append(output.file, ())
            if output.elasticsearch:
                client = stack.enter_context(connect(output.elasticsearch, REQUEST_TIMEOUT))
                self.spool = Spool(output.spool or IN_MEMORY, output.spool_mb * 1_000_000)
                stack.callback(self.spool.close)
                with _unless_full(self.spool.path):
                    self.spool.count()
                self._sender = Sender(client, (self._unspooled, self.spool), self.troubles, self.counts)
                stack.callback(self._sender.stop)
            self._stack = stack.pop_all()
        return self

    def send(self, events: Sequence[Event]) -> None:
        """Returns once the events are on the disk. With none, it retries what the disk had no room for."""
        failures = []
        writing = events or self._unspooled.count() or self._unwritten.count()
        if self.spool and self._sender:
            failures.append(self._write(self._to_spool, self._unspooled, events))
            self._sender.wake()
        if self._output.file:
            failures.append(self._write(self._to_file, self._unwritten, events))
        if not failures:
            sys.stdout.buffer.write(ndjson.lines(events))
            sys.stdout.buffer.flush()
        elif any(failures):
            self.troubles.begin("disk_full", f"{'; '.join(filter(None, failures))}. Events wait in memory")
        elif writing:
            self.troubles.end("disk_full", "events are written to the disk again")

    def _to_spool(self, events: Sequence[Event]) -> None:
        assert self.spool
        self._note_dropped(self.spool.add(events), "the spool is at output.spool_mb")

    def _to_file(self, events: Sequence[Event]) -> None:
        assert self._output.file
        ndjson.append(self._output.file, events)

    def _write(
        self, write: Callable[[Sequence[Event]], None], backlog: Spool, events: Sequence[Event]
    ) -> str:
        """Write the backlog, then the events. On failure, add them to the backlog and say why."""
        try:
            while earlier := backlog.waiting(MAX_BATCH):
                write(earlier)
                backlog.settle([event.id for event in earlier], {})
            if events:
                write(events)
        except (OSError, SpoolError) as error:
            self._note_dropped(backlog.add(events), "the disk and the memory kept for events are full")
            return f"{self._output.file}: {error.strerror}" if isinstance(error, OSError) else str(error)
        return ""

    def _note_dropped(self, dropped: Counter[str], cause: str) -> None:
        for kind, count in dropped.items():
            self.counts[f"dropped_{kind}"] += count
            self.troubles.mention(f"{kind}s_dropped", f"{cause}, so the oldest {kind}s are dropped")

    def waiting(self) -> int:
        """How many events the server has yet to take."""
        return self._spooled() + self._unspooled.count()

    def _spooled(self) -> int:
        with suppress(SpoolError):  # the sender has said why
            return self.spool.count() if self.spool else 0
        return 0

    def flush(self) -> None:
        """Wait for the server while it makes progress."""
        began = moved = time.monotonic()
        least = self.waiting()
        while least and time.monotonic() < min(moved + self._patience, began + self._longest):
            time.sleep(0.02)
            if (left := self.waiting()) < least:
                least, moved = left, time.monotonic()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._stack:
            if error is not None:
                return
            self.send(())
            self.flush()
            unsent = self._spooled()
            lost = self._unspooled.count() + self._unspooled.count(rejected=True) + self._unwritten.count()
            dropped = sum(count for name, count in self.counts.items() if name.startswith("dropped"))
            problems = {
                f"{unsent} events wait in {self._output.spool}, and the next run sends them": unsent,
                f"the server rejected {self.counts['rejected']} events": self.counts["rejected"],
                f"{lost + dropped} events were lost for want of room": lost + dropped,
            }
        if any(problems.values()):
            raise InputError("; ".join(problem for problem, count in problems.items() if count))
