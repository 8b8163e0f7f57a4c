"""Follow one of Zeek's current logs through rotation."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from corrobot.collectors.zeek.lines import MAX_LINE, LineParser
from corrobot.collectors.zeek.rows import Row


class Tail:
    """The rows that are added to `path` from now on. The file may come, go, be replaced or be emptied."""

    def __init__(self, path: Path) -> None:
        self.damaged = 0
        self._path = path
        self._file: BinaryIO | None = None
        self._parser = LineParser()
        self._first_row = b""
        self._first_row_at = 0
        # What is there when the file first becomes readable is history, unless it began after us.
        self._skip_history = True
        with contextlib.suppress(OSError):
            self._open()

    def rows(self) -> Iterator[Row]:
        """What has been added since the last call. Raises OSError if the file cannot be read."""
        if self._file:
            if self._was_emptied(self._file):
                self._file.seek(0)
                self._first_row = b""
            # Look before reading: Zeek writes its last rows, and only then moves the file.
            replaced = self._was_replaced(self._file)
            yield from self._read(self._file)
            if not replaced:
                return
            self.close()
        self._open()
        if self._file:
            yield from self._read(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _open(self) -> None:
        try:
            self._file = file = self._path.open("rb")
        except FileNotFoundError:
            self._skip_history = False
            return
        self._parser = LineParser()
        self._first_row = b""
        if self._skip_history:
            self._skip_history = False
            next(self._read(file), None)
            start = max(file.tell(), os.fstat(file.fileno()).st_size - MAX_LINE)
            file.seek(start)
            file.seek(start + file.read().rfind(b"\n") + 1)

    def _was_replaced(self, file: BinaryIO) -> bool:
        try:
            return not os.path.samestat(self._path.stat(), os.fstat(file.fileno()))
        except FileNotFoundError:
            return True

    def _was_emptied(self, file: BinaryIO) -> bool:
        """A restarted Zeek writes over its log, which may have outgrown the old one by the time we look."""
        return (
            os.fstat(file.fileno()).st_size < file.tell()
            or os.pread(file.fileno(), len(self._first_row), self._first_row_at) != self._first_row
        )

    def _read(self, file: BinaryIO) -> Iterator[Row]:
        while line := file.readline(MAX_LINE + 1):
            if not line.endswith(b"\n") and len(line) <= MAX_LINE:
                file.seek(-len(line), os.SEEK_CUR)
                return
            try:
                row = self._parser.parse(line)
            except ValueError:
                self.damaged += 1
                continue
            if row:
                if not self._first_row:
                    self._first_row, self._first_row_at = line, file.tell() - len(line)
                yield row
