"""What the three containers have in common: an index of channels, and raw messages in time order.

The containers are read here, not by rosbags, because it refuses a file that lacks its index, which is
how every recording ends when a robot loses power.
"""

import bz2
import mmap
import struct
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter, itemgetter
from typing import BinaryIO

import lz4.frame
from msgspec import Struct, field

from corrobot.collectors.unpacking import zstd

MAX_CHUNK = 1 << 30  # bytes, unpacked; the same limit holds for one compressed message
LARGE = 1 << 14  # bytes of a message from which a view of it is cheaper than a copy
CUT_SHORT = "it was cut short, or is still being written; the messages that are whole are used"

Bytes = bytes | mmap.mmap
Payload = bytes | memoryview
Message = tuple[int, int, Payload]  # time, channel id, serialised data


class Damaged(Exception):
    """Part of a file is not what its format says."""


# What parsing raises on bytes that are wrong. Python's bz2 raises OSError, and lz4 RuntimeError.
DAMAGE = (Damaged, struct.error, KeyError, ValueError, OverflowError)
_UNPACKING = (OSError, EOFError, RuntimeError, zstd.ZstdError)


class Channel(Struct):
    topic: str
    type: str
    encoding: str  # cdr, ros1, or one that is not read
    messages: int = 0


class Chunk(Struct, frozen=True):
    offset: int  # of its record in the file
    start: int
    end: int
    channels: Collection[int]  # empty if unknown


class Index(Struct):
    channels: dict[int, Channel] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    start: int = 0
    end: int = 0
    notes: list[str] = field(default_factory=list)

    def add(self, chunk: Chunk) -> None:
        self.start = min(self.start, chunk.start) if self.chunks else chunk.start
        self.end = max(self.end, chunk.end)
        self.chunks.append(chunk)

    def count(self, offset: int, messages: list[Message]) -> None:
        """Enter a chunk that no index describes."""
        known = [message for message in messages if message[1] in self.channels]
        for _, channel, _ in known:
            self.channels[channel].messages += 1
        if known:
            times = [time for time, _, _ in known]
            self.add(Chunk(offset, min(times), max(times), {channel for _, channel, _ in known}))


def seek(file: BinaryIO, offset: int) -> None:
    if offset >= 1 << 43:  # file systems refuse what lies too far beyond any file
        raise Damaged("an offset leads out of the file")
    file.seek(offset)


def window(file: BinaryIO, offset: int, size: int) -> tuple[Bytes, int, int]:
    """Part of a file as (buffer, start, end). It is mapped, so what is skipped in it is never read."""
    if size <= 0:
        return b"", 0, 0
    start = offset % mmap.ALLOCATIONGRANULARITY
    mapped = mmap.mmap(file.fileno(), start + size, access=mmap.ACCESS_READ, offset=offset - start)
    return mapped, start, start + size


def unpack(compression: str, data: Payload, size: int = MAX_CHUNK) -> bytes:
    """Decompress at most `size` bytes. Data that was cut short gives what it can."""
    if size > MAX_CHUNK:
        raise Damaged(f"a chunk is larger than {MAX_CHUNK >> 20} MiB")
    try:
        match compression:
            case "zstd":
                return zstd.ZstdDecompressor().decompress(data, size)
            case "lz4":
                return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, size))
            case "bz2":
                return bz2.BZ2Decompressor().decompress(data, size)
    except _UNPACKING as error:
        raise Damaged(f"a chunk cannot be decompressed ({error})") from error
    raise Damaged(f"a chunk has the unknown compression {compression!r}")


def in_time_order(
    index: Index, wanted: Collection[int], load: Callable[[Chunk], list[Message]]
) -> Iterator[Message]:
    """The messages of the chunks, holding only the chunks that overlap in time."""
    chunks = [c for c in index.chunks if not c.channels or any(channel in c.channels for channel in wanted)]
    time = itemgetter(0)
    held: list[Message] = []
    for chunk in sorted(chunks, key=attrgetter("start", "offset")):
        ready = bisect_left(held, chunk.start, key=time)
        yield from held[:ready]
        del held[:ready]
        try:
            messages = sorted(load(chunk), key=time)
            if messages and not chunk.start <= messages[0][0] <= messages[-1][0] <= chunk.end:
                raise Damaged("its times disagree with the index")
        except DAMAGE as error:
            index.notes.append(skipped(chunk.offset, error))
            continue
        held = sorted(held + messages, key=time) if held else messages
    yield from held


def skipped(offset: int, error: Exception) -> str:
    reason = f": {error}" if isinstance(error, Damaged) else ""
    return f"the damaged chunk at byte {offset} was skipped{reason}"
