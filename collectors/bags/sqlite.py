"""rosbag2's SQLite container."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from corrobot.collectors.bags.salvage import whole_rows
from corrobot.collectors.bags.storage import CUT_SHORT, Channel, Index, Message
from corrobot.collectors.errors import InputError

MAGIC = b"SQLite format 3\0"

_WHOLE = "typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        log = path.with_name(path.name + "-wal")
        if log.is_file() and log.stat().st_size:
            # The newest messages are in the log, and to replay it SQLite must write beside it.
            folder = stack.enter_context(TemporaryDirectory(prefix="corrobot-"))
            shutil.copyfile(log, Path(folder, log.name))
            address = shutil.copyfile(path, Path(folder, path.name)).as_uri()
        else:
            address = path.absolute().as_uri() + "?immutable=1"
        yield stack.enter_context(closing(sqlite3.connect(address, uri=True, check_same_thread=False)))


@contextmanager
def _salvage(path: Path) -> Iterator[sqlite3.Connection]:
    """A temporary database with what is whole of a damaged one."""
    with path.open("rb") as file, closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.execute("CREATE INDEX times ON messages(timestamp)")
        for id, values in whole_rows(file):
            match values:
                case [None, int(), int(), bytes()] if id < 2**63:
                    database.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?)", (id, *values[1:]))
                case [None, str(), str(), "cdr", *_] if id < 2**63:
                    database.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, ?, ?)", (id, *values[1:4]))
        yield database


def _index(database: sqlite3.Connection) -> Index:
    topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
    index = Index({id: Channel(str(name), str(type), str(form)) for id, name, type, form in topics})
    counts = database.execute(
        f"SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages WHERE {_WHOLE} GROUP BY 1"
    )
    times: list[int] = []
    for channel, count, first, last in counts:
        if channel in index.channels:
            index.channels[channel].messages = count
            times += first, last
    index.start, index.end = min(times, default=0), max(times, default=0)
    return index


def read_index(path: Path) -> Index:
    try:
        with _connect(path) as database:
            pages, size = database.execute("SELECT * FROM pragma_page_count, pragma_page_size").fetchone()
            if path.stat().st_size % size == 0 and pages:
                return _index(database)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if "no such" in str(error):
            raise InputError(f"it is a SQLite database, but not a ROS 2 bag ({error})") from error
    with _salvage(path) as database:
        index = _index(database)
    index.notes.append(CUT_SHORT)
    return index


def read_messages(path: Path, index: Index, wanted: Collection[int]) -> Iterator[Message]:
    with _salvage(path) if CUT_SHORT in index.notes else _connect(path) as database:
        try:
            rows = database.execute(
                f"SELECT timestamp, topic_id, data FROM messages WHERE {_WHOLE}"
                f" AND topic_id IN ({','.join(map(str, wanted))}) ORDER BY timestamp, id"
            )
            yield from rows
        except sqlite3.DatabaseError as error:
            index.notes.append(f"it is damaged, and was read only as far as the damage ({error})")
