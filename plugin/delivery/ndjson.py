"""Appends events to a file, whole lines or nothing."""

import codecs
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from corrobot.collectors.errors import InputError
from corrobot.ecs import Event


def lines(events: Sequence[Event]) -> bytes:
    return b"".join(event.body + b"\n" for event in events)


def refuse_other_file(path: str) -> None:
    """Events appended to a model or a bag would ruin it."""
    if Path(path).is_file():
        with Path(path).open("rb") as file:
            start = file.read(64).removeprefix(codecs.BOM_UTF8).strip(b"\0").lstrip()
        if start[:2] not in (b"", b"{", b'{"'):
            raise InputError(f"output.file: {path} holds something other than events, so it is left alone")


def append(path: str, events: Sequence[Event]) -> None:
    """The file is opened each time, so that it can be rotated by renaming."""
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o640)
    try:
        before = os.fstat(descriptor)
        regular = stat.S_ISREG(before.st_mode)
        content = lines(events)
        if content and before.st_size and regular and os.pread(descriptor, 1, before.st_size - 1) != b"\n":
            content = b"\n" + content  # a power loss cut the last line short
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[os.write(descriptor, rest) :]
            if regular and any(event.kind == "alert" for event in events):
                os.fsync(descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(descriptor, before.st_size)
            raise
    finally:
        os.close(descriptor)
