"""rosbag2's SQLite container."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from corrobot.collectors.bags.storage import Channel, Index, Message
from corrobot.collectors.errors import InputError

MAGIC = b"SQLite format 3\0"

_BATCH = 32


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        log = path.with_name(path.name + "-wal")
        if log.is_file() and log.stat().st_size:
            # The newest messages are in the log, and to replay it SQLite must write beside it.
            folder = stack.enter_context(TemporaryDirectory(prefix="corrobot-"))
            shutil.copy(log, folder)
            address = Path(shutil.copy(path, folder)).as_uri()
        else:
            address = path.absolute().as_uri() + "?immutable=1"
        yield stack.enter_context(closing(sqlite3.connect(address, uri=True)))


def read_index(path: Path) -> Index:
    try:
        with _connect(path) as database:
            topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
            index = Index({id: Channel(*described) for id, *described in topics})
            counts = database.execute(
                "SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages GROUP BY topic_id"
            ).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"it is not a whole ROS 2 bag: {error}") from error
    for channel, count, _, _ in counts:
        index.channels[channel].messages = count
    index.start = min((start for _, _, start, _ in counts), default=0)
    index.end = max((end for _, _, _, end in counts), default=0)
    return index


def read_messages(path: Path, index: Index, wanted: Collection[int]) -> Iterator[list[Message]]:
    with _connect(path) as database:
        rows = database.execute(
            "SELECT timestamp, topic_id, data FROM messages"
            f" WHERE topic_id IN ({','.join(map(str, wanted))}) ORDER BY timestamp, id"
        )
        while batch := rows.fetchmany(_BATCH):
            yield batch
