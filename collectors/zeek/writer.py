"""Records back to logs, for recordings."""

import secrets
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import BinaryIO, Self

import msgspec

from corrobot.collectors.traffic import ControlCall, GraphChange, Notice, StreamSlice, Traffic
from corrobot.collectors.zeek.rows import to_row

LOG_NAMES = {
    StreamSlice: "ros_stream.log",
    GraphChange: "ros_graph.log",
    ControlCall: "ros_call.log",
    Notice: "ros_notice.log",
}


class LogWriter:
    """Writes JSON logs that `read_logs` turns into the same records. It adds to logs that are there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, BinaryIO] = {}
        self._stack = ExitStack()
        self._prefix = secrets.token_hex(4)
        self._numbers = count()

    def write(self, record: Traffic) -> None:
        name = LOG_NAMES[type(record)]
        if name not in self._files:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Unbuffered, so that a recording that is killed keeps every row.
            self._files[name] = self._stack.enter_context((self._folder / name).open("ab", buffering=0))
        row = to_row(record, f"R{self._prefix}{next(self._numbers)}")
        self._files[name].write(msgspec.json.encode(row) + b"\n")

    def close(self) -> None:
        self._files.clear()
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
