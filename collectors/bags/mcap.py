"""The MCAP container, after https://mcap.dev/spec."""

import os
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from corrobot.collectors.bags.storage import (
    CUT_SHORT,
    DAMAGE,
    LARGE,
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

MAGIC = b"\x89MCAP0\r\n"

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 8, 11, 15
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEAD = struct.Struct("<BQH4xQ8x")  # the same, channel, log time
_LOOSE_BYTES = 1 << 20  # records outside chunks are read in stretches of this size


def _bytes(data: Bytes, at: int) -> tuple[bytes, int]:
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    return data[at + 4 : end], end


def _text(data: Bytes, at: int) -> tuple[str, int]:
    raw, end = _bytes(data, at)
    return raw.decode(errors="replace"), end


def _records(data: Bytes, at: int, end: int) -> Iterator[tuple[int, int]]:
    """The opcode of each whole record, and where its content starts."""
    while at + _RECORD.size <= end:
        opcode, length = _RECORD.unpack_from(data, at)
        at += _RECORD.size + length
        if at <= end:
            yield opcode, at - length


def _messages(data: Bytes, at: int, end: int, wanted: Collection[int]) -> list[Message]:
    messages: list[Message] = []
    view = memoryview(data)
    head, size = _MESSAGE_HEAD.unpack_from, _MESSAGE_HEAD.size
    while at + size <= end:
        opcode, length, channel, time = head(data, at)
        after = at + 9 + length
        if opcode == _MESSAGE and channel in wanted and after <= end:
            messages.append((time, channel, (view if length > LARGE else data)[at + size : after]))
        at = after
    return messages


def _stretch(file: BinaryIO, offset: int) -> tuple[int, int]:
    """The opcode at `offset`, and the end of that chunk or of the loose records that begin there."""
    seek(file, offset)
    first, length = _RECORD.unpack(file.read(_RECORD.size))
    end = offset + _RECORD.size + length
    while first != _CHUNK and end - offset < _LOOSE_BYTES:
        seek(file, end)
        head = file.read(_RECORD.size)
        if len(head) < _RECORD.size or head[0] in (0, _CHUNK, _DATA_END, _FOOTER):
            break
        end += _RECORD.size + _RECORD.unpack(head)[1]
    return first, end


def _contents(file: BinaryIO, offset: int) -> tuple[Bytes, int, int]:
    """The records of the stretch at `offset`, as far as the file goes."""
    opcode, end = _stretch(file, offset)
    limit = os.fstat(file.fileno()).st_size
    data, at, stop = window(file, offset, min(end, limit) - offset)
    if opcode != _CHUNK:
        return data, at, stop
    size, checksum = struct.unpack_from("<QI", data, at + _RECORD.size + 16)
    compression, at = _text(data, at + _RECORD.size + 28)
    at, stop = at + 8, min(stop, at + 8 + struct.unpack_from("<Q", data, at)[0])
    if compression:
        data = unpack(compression, data[at:stop], size)
        at, stop = 0, len(data)
    if end <= limit and (stop - at != size or (checksum and crc32(memoryview(data)[at:stop]) != checksum)):
        raise Damaged("its size or checksum is wrong")
    return data, at, stop


def _define(index: Index, schemas: dict[int, str], opcode: int, data: Bytes, at: int) -> None:
    if opcode == _SCHEMA:
        schemas[struct.unpack_from("<H", data, at)[0]] = _text(data, at + 2)[0]
    elif opcode == _CHANNEL:
        channel, schema = struct.unpack_from("<HH", data, at)
        topic, at = _text(data, at + 4)
        index.channels.setdefault(channel, Channel(topic, schemas[schema], _text(data, at)[0]))


def _read_summary(file: BinaryIO, size: int) -> Index:
    file.seek(max(0, size - 28))
    start, magic = struct.unpack("<Q12x8s", file.read(28))
    if magic != MAGIC or not 0 < start < size:
        raise Damaged
    index, schemas, total = Index(), {0: ""}, None
    data, begin, end = window(file, start, size - start)
    for opcode, at in sorted(_records(data, begin, end)):  # schemas, then channels, then their counts
        _define(index, schemas, opcode, data, at)
        if opcode == _CHUNK_INDEX:
            first, last, offset = struct.unpack_from("<QQQ", data, at)
            channels = tuple(channel for (channel,) in struct.iter_unpack("<H8x", _bytes(data, at + 32)[0]))
            index.add(Chunk(offset, first, last, channels))
        elif opcode == _STATISTICS:
            total, chunks, index.start, index.end = struct.unpack_from("<Q14xIQQ", data, at)
            for channel, count in struct.iter_unpack("<HQ", _bytes(data, at + 42)[0]):
                index.channels[channel].messages = count
    # Each part of the summary is optional.
    if total != sum(c.messages for c in index.channels.values()) or not 0 < chunks == len(index.chunks):
        raise Damaged
    return index


def _scan(file: BinaryIO, size: int) -> Index:
    index, schemas, offset = Index(), {0: ""}, len(MAGIC)
    while offset + _RECORD.size <= size:
        try:
            opcode, end = _stretch(file, offset)
        except DAMAGE:
            break
        if opcode in (_DATA_END, _FOOTER):
            return index
        if not opcode:  # a power loss can leave zeros
            break
        try:
            data, at, stop = _contents(file, offset)
            for opcode, content in _records(data, at, stop):
                _define(index, schemas, opcode, data, content)
            index.count(offset, _messages(data, at, stop, index.channels))
        except DAMAGE as error:
            if end <= size:
                index.notes.append(skipped(offset, error))
        offset = end
    index.notes.append(CUT_SHORT)
    return index


def read_index(path: Path) -> Index:
    with path.open("rb") as file:
        size = path.stat().st_size
        try:
            return _read_summary(file, size)
        except DAMAGE:
            return _scan(file, size)


def read_messages(path: Path, index: Index, wanted: Collection[int]) -> Iterator[Message]:
    with path.open("rb") as file:
        yield from in_time_order(index, wanted, lambda c: _messages(*_contents(file, c.offset), wanted))
