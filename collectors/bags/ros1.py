"""The ROS 1 bag container, after http://wiki.ros.org/Bags/Format/2.0."""

import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from corrobot.collectors.bags.storage import (
    CUT_SHORT,
    DAMAGE,
    LARGE,
    MAX_CHUNK,
    Bytes,
    Channel,
    Chunk,
    Damaged,
    Index,
    Message,
    in_time_order,
    seek,
    skipped,
    unpack,
    window,
)
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND

MAGIC = b"#ROSBAG V"

_VERSION = b"#ROSBAG V2.0\n"
_CHUNK, _CHUNK_INFO, _CONNECTION = b"\x05", b"\x06", b"\x07"
_MAX_HEADER = 1 << 20
_LENGTH = struct.Struct("<I").unpack_from
_TIME = struct.Struct("<II").unpack_from
# A header's fields come in any order. Each of these starts with its length.
_CONN_FIELD, _TIME_FIELD = b"\x09\0\0\0conn=", b"\x0d\0\0\0time="

Fields = dict[bytes, bytes]


def _fields(data: bytes) -> Fields:
    fields, at = {}, 0
    while at < len(data):
        end = at + 4 + _LENGTH(data, at)[0]
        name, value = data[at + 4 : end].split(b"=", 1)
        fields[name], at = value, end
    return fields


def _time(data: Bytes, at: int = 0) -> int:
    seconds, nanoseconds = _TIME(data, at)
    return int(seconds * SECOND + nanoseconds)


def _head(file: BinaryIO, offset: int) -> tuple[Fields, int, int]:
    """The header of the record at `offset`, and where its data starts and ends."""
    seek(file, offset)
    (length,) = _LENGTH(file.read(4))
    if not 0 < length <= _MAX_HEADER:
        raise Damaged("a record has no header")
    header, start = _fields(file.read(length)), offset + 8 + length
    return header, start, start + _LENGTH(file.read(4))[0]


def _records(data: Bytes, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Where each whole record's header starts, and where its data starts and ends."""
    while at + 8 <= end:
        start = at + 8 + _LENGTH(data, at)[0]
        if not at + 8 < start <= end or (after := start + _LENGTH(data, start - 4)[0]) > end:
            return
        yield at + 4, start, after
        at = after


def _messages(data: Bytes, at: int, end: int, wanted: Collection[int]) -> list[Message]:
    messages: list[Message] = []
    view = memoryview(data)
    for header, start, after in _records(data, at, end):
        channel = _LENGTH(data, data.find(_CONN_FIELD, header, start) + 9)[0]
        if channel in wanted and (time := data.find(_TIME_FIELD, header, start)) >= 0:
            messages.append(
                (_time(data, time + 9), channel, (view if after - start > LARGE else data)[start:after])
            )
    return messages


def _contents(file: BinaryIO, offset: int) -> tuple[Bytes, int, int]:
    header, start, end = _head(file, offset)
    limit = os.fstat(file.fileno()).st_size
    # The recorder fills in a chunk's sizes only when it closes the chunk.
    data, at, stop = window(file, start, min(limit, end if end > start else start + MAX_CHUNK) - start)
    if header[b"compression"] == b"none":
        return data, at, stop
    (size,) = _LENGTH(header[b"size"])
    data = unpack(header[b"compression"].decode(), data[at:stop], size or MAX_CHUNK // 16)
    if start < end <= limit and len(data) != size:
        raise Damaged("its size is wrong")
    return data, 0, len(data)


def _read_definitions(index: Index, data: Bytes, at: int, end: int) -> None:
    """Enter the connections and chunk descriptions among some records."""
    for head, start, after in _records(data, at, end):
        header = _fields(data[head : start - 4])
        if header[b"op"] == _CONNECTION:
            topic, type = header[b"topic"], _fields(data[start:after])[b"type"]
            channel = Channel(topic.decode(errors="replace"), type.decode(errors="replace"), "ros1")
            index.channels.setdefault(_LENGTH(header[b"conn"])[0], channel)
        elif header[b"op"] == _CHUNK_INFO and (counts := dict(struct.iter_unpack("<II", data[start:after]))):
            for connection, count in counts.items():
                index.channels[connection].messages += count
            (offset,) = struct.unpack("<Q", header[b"chunk_pos"])
            index.add(Chunk(offset, _time(header[b"start_time"]), _time(header[b"end_time"]), tuple(counts)))


def _scan(file: BinaryIO, offset: int, size: int) -> Index:
    index = Index(notes=[CUT_SHORT])
    while offset < size:
        try:
            header, _, end = _head(file, offset)
        except DAMAGE:
            break
        try:
            if header[b"op"] == _CHUNK:
                contents = _contents(file, offset)
                _read_definitions(index, *contents)
                index.count(offset, _messages(*contents, index.channels))
        except DAMAGE as error:
            index.notes.append(skipped(offset, error))
        offset = end
    return index


def read_index(path: Path) -> Index:
    with path.open("rb") as file:
        size = path.stat().st_size
        if file.read(len(_VERSION)) != _VERSION:
            raise InputError("it is older than bag format 2.0; convert it with `rosbag fix`")
        try:
            header, _, first = _head(file, len(_VERSION))
        except DAMAGE:
            raise InputError("it is cut short or damaged before its first message") from None
        if header.get(b"encryptor"):
            raise InputError("it is encrypted; decrypt it with `rosbag decrypt`")
        try:
            (offset,) = struct.unpack("<Q", header[b"index_pos"])
            index = Index()
            if first <= offset <= size:
                _read_definitions(index, *window(file, offset, size - offset))
                if len(index.chunks) == _LENGTH(header[b"chunk_count"])[0]:
                    return index
        except DAMAGE:
            pass
        return _scan(file, first, size)


def read_messages(path: Path, index: Index, wanted: Collection[int]) -> Iterator[Message]:
    with path.open("rb") as file:
        yield from in_time_order(index, wanted, lambda c: _messages(*_contents(file, c.offset), wanted))
