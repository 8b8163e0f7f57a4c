"""Events that wait for the server, in SQLite."""

import sqlite3
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal

from corrobot.collectors.errors import InputError
from corrobot.ecs import Event

FORMAT = 1
IN_MEMORY = ":memory:"
KINDS: tuple[Literal["alert", "event", "metric"], ...] = ("alert", "event", "metric")  # by rank

_APPLICATION = int.from_bytes(b"CRBT")
# `lanes` keeps counts, so that no query reads more rows than it returns, however long the backlog.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, rank INTEGER NOT NULL, stream TEXT NOT NULL,
    rejected INTEGER NOT NULL, reason TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_lane ON events (rank, stream, rejected);
CREATE TABLE IF NOT EXISTS lanes (rank, stream, rejected, events, PRIMARY KEY (rank, stream, rejected));
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON events BEGIN
    INSERT INTO lanes VALUES (new.rank, new.stream, new.rejected, 1)
    ON CONFLICT (rank, stream, rejected) DO UPDATE SET events = events + 1;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON events BEGIN
    UPDATE lanes SET events = events - 1
    WHERE (rank, stream, rejected) = (old.rank, old.stream, old.rejected);
END;
CREATE TRIGGER IF NOT EXISTS moved AFTER UPDATE OF rejected ON events BEGIN
    UPDATE lanes SET events = events - 1
    WHERE (rank, stream, rejected) = (old.rank, old.stream, old.rejected);
    INSERT INTO lanes VALUES (new.rank, new.stream, new.rejected, 1)
    ON CONFLICT (rank, stream, rejected) DO UPDATE SET events = events + 1;
END;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LANE = "FROM events WHERE rank = ? AND stream = ? AND rejected = ? ORDER BY seq LIMIT ?"


class SpoolError(InputError):
    """The spool cannot be read or written, most often because the disk is full."""


def _size(db: sqlite3.Connection) -> int:
    pages, free, page = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page)


class Spool:
    """Threads and processes may share one. A change is on the disk when its method returns.

    It is opened at its first use, and again at each use until that works.
    """

    def __init__(self, path: str, limit: int) -> None:
        self.path = path
        self._limit = limit  # bytes
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    def _open(self) -> sqlite3.Connection:
        try:
            db = sqlite3.connect(self.path, timeout=10, check_same_thread=False)
        except sqlite3.Error as error:
            raise SpoolError(
                f"spool {self.path}: {error}; set output.spool to a path that can be written"
            ) from None
        with ExitStack() as failure:
            failure.callback(db.close)
            application, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if tables and application != _APPLICATION:
                raise SpoolError(f"{self.path} is some other database; set output.spool to another path")
            if version > FORMAT:
                raise SpoolError(f"spool {self.path} has format {version}, and needs a newer Corrobot")
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;"
            )
            if not tables:
                db.executescript(_SCHEMA)
            failure.pop_all()
        return db

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._db = self._db or self._open()
                with self._db:
                    yield self._db
        except sqlite3.Error as error:
            raise SpoolError(f"spool {self.path}: {error}") from None

    def add(self, events: Sequence[Event]) -> Counter[str]:
        """Keep the events. Returns how many of each kind were dropped to stay within the limit."""
        rows = ((event.id, KINDS.index(event.kind), event.stream, event.body) for event in events)
        dropped: Counter[str] = Counter()
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, 0, '', ?) ON CONFLICT (id) DO NOTHING", rows
            )
            while _size(db) > self._limit:
                lane = db.execute(
                    "SELECT rank, stream, rejected FROM lanes WHERE events "
                    "ORDER BY rank DESC, rejected DESC, events DESC"
                ).fetchone()
                if lane is None:
                    break
                oldest = db.execute(f"DELETE FROM events WHERE seq IN (SELECT seq {_LANE})", (*lane, 4))
                dropped[KINDS[lane[0]]] += oldest.rowcount
        return dropped

    def waiting(self, most: int, but: Collection[str] = ()) -> list[Event]:
        """The next events to send, alerts first, for any stream that is not in `but`."""
        events: list[Event] = []
        with self._transaction() as db:
            lanes = db.execute("SELECT rank, stream FROM lanes WHERE events AND NOT rejected ORDER BY rank")
            for rank, stream in lanes.fetchall():
                if stream not in but:
                    rows = db.execute(f"SELECT id, body {_LANE}", (rank, stream, 0, most - len(events)))
                    events += (Event(id, stream, KINDS[rank], body) for id, body in rows)
        return events

    def settle(self, stored: Collection[str], rejected: Mapping[str, str]) -> None:
        """Forget the events with the ids in `stored`, and set those in `rejected` aside, with reasons."""
        with self._transaction() as db:
            db.executemany("DELETE FROM events WHERE id = ?", ((id,) for id in stored))
            reasons = ((reason.encode(errors="replace").decode(), id) for id, reason in rejected.items())
            db.executemany("UPDATE events SET rejected = 1, reason = ? WHERE id = ?", reasons)

    def requeue(self) -> int:
        """Let the rejected events wait again. Returns their number."""
        with self._transaction() as db:
            return db.execute("UPDATE events SET rejected = 0, reason = '' WHERE rejected").rowcount

    def count(self, *, rejected: bool = False) -> int:
        with self._transaction() as db:
            return int(
                db.execute("SELECT total(events) FROM lanes WHERE rejected = ?", (rejected,)).fetchone()[0]
            )

    def last_rejection(self) -> str:
        with self._transaction() as db:
            row = db.execute("SELECT reason FROM events WHERE rejected ORDER BY seq DESC LIMIT 1").fetchone()
        return row[0] if row else ""

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
