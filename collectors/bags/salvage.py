"""Rows from a SQLite file that SQLite cannot read, after https://sqlite.org/fileformat2.html.

A table's inner pages are written late, so a cut often takes them and leaves whole rows unreachable.
This reads the leaf pages directly.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from corrobot.collectors.bags.storage import MAX_CHUNK, Damaged

_TABLE_LEAF = 13
_FILE_HEADER = 100
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # by serial type; 7 is a float

Value = int | str | bytes | None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at + 1, at + 9):
        value = value << 7 | data[end - 1] & 0x7F
        if data[end - 1] < 0x80:
            return value, end
    return value << 8 | data[at + 8], at + 9


def _values(record: bytes) -> list[Value]:
    header, at = _varint(record, 0)
    values: list[Value] = []
    body = header
    while at < header:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES[kind]
        raw, body = record[body : body + size], body + size
        if kind >= 12:
            values.append(raw.decode(errors="replace") if kind % 2 else raw)
        else:
            values.append({0: None, 9: 1}.get(kind, int.from_bytes(raw, "big", signed=True)))
    if body != len(record):
        raise Damaged
    return values


def _row(file: BinaryIO, page: bytes, at: int) -> tuple[int, list[Value]]:
    size, at = _varint(page, at)
    id, at = _varint(page, at)
    if size > MAX_CHUNK:
        raise Damaged
    # How much of a row stays on its page. The rest is in a chain of pages.
    most, least = len(page) - 35, (len(page) - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (len(page) - 4)
    local = local if local <= most else least
    record, link = bytearray(page[at : at + local]), page[at + local : at + local + 4]
    while len(record) < size:
        if not (number := int.from_bytes(link, "big")):
            raise Damaged
        file.seek((number - 1) * len(page))
        link = file.read(4)
        record += file.read(min(len(page) - 4, size - len(record)))
    return id, _values(bytes(record))


def whole_rows(file: BinaryIO) -> Iterator[tuple[int, list[Value]]]:
    """The id and values of each row that is whole, of whichever table."""
    file.seek(16)
    size = int.from_bytes(file.read(2), "big")
    size = 65536 if size == 1 else size
    offset = size  # the first page holds the schema
    while size > _FILE_HEADER and file.seek(offset) and len(page := file.read(size)) == size:
        offset += size
        if page[0] != _TABLE_LEAF:
            continue
        for cell in range(min(int.from_bytes(page[3:5], "big"), size // 4)):
            try:
                yield _row(file, page, struct.unpack_from(">H", page, 8 + 2 * cell)[0])
            except (Damaged, IndexError):
                continue
