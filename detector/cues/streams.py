"""A stream's last slices, and what sets one stream apart from the others of its link.

What Wi-Fi, a stall or a clock does to every stream between two hosts is not held against one of them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import StreamSlice

LASTING = 3  # slices
CREEP = 0.02  # of a lasting delay, that becomes normal with each slice
MOST_MACS = 4


class Reading(NamedTuple):
    """One slice of a stream."""

    messages: int = 0
    bytes: int = 0
    single: int = 0  # messages on its busiest connection: ROS 1 sends each subscriber a copy
    delay: float = math.nan  # seconds, with any offset between the clocks
    stall: float = 0.0  # seconds by which its longest pause exceeded the usual one
    lossy: bool = False


class Stream:
    """One topic from one address to one address."""

    __slots__ = ("_recent", "best", "last", "since", "usual_delay")

    def __init__(self, piece: StreamSlice) -> None:
        self.last, self.since = piece, piece.seen
        self.usual_delay = math.nan
        self.best = 0  # the most messages that one connection has kept up, for each slice
        self._recent: dict[int, dict[str, Reading]] = {}  # by slice and MAC

    def add(self, piece: StreamSlice) -> None:
        delay = math.nan if piece.delay_mean is None else piece.delay_mean
        if (gap := (piece.seen - self.last.seen) / SECOND) > 2 * piece.duration:
            self.since = piece.seen
            # A delay makes a gap of its own length. After any other, the sender may have another clock.
            if not abs(delay - self.usual_delay - gap) < 2 * piece.duration:
                self.usual_delay = math.nan
        self.last = piece
        by_mac = self._recent.setdefault(piece.seen, {})
        mac = piece.flow.source_mac if len(by_mac) < MOST_MACS else ""
        had = by_mac.get(mac, Reading())
        stall = (piece.spacing_max or 0.0) - 2 * piece.duration / max(self.best, piece.messages, 1)
        by_mac[mac] = Reading(
            had.messages + piece.messages,
            had.bytes + piece.bytes,
            max(had.single, piece.messages),
            had.delay if had.delay < delay else delay,
            max(had.stall, stall),
            had.lossy or bool(piece.gaps or piece.repeats),
        )
        if len(self._recent) > LASTING + 3:
            del self._recent[min(self._recent)]

    def read(self, moments: Sequence[int]) -> list[Reading]:
        """A relayed copy is not a further message."""
        return [max(self._recent[m].values()) if m in self._recent else Reading() for m in moments]


def shortfalls(link: Sequence[tuple[Stream, list[Reading], float]]) -> Iterator[tuple[Stream, float]]:
    """The share of messages missing from each steady stream, given its trained count for a slice."""
    shares = []
    for stream, recent, trained in link:
        stream.best = max(stream.best, min(reading.single for reading in recent))
        kept = max(reading.messages for reading in recent) / trained
        # A ROS 1 subscriber that leaves lowers the total, but the others skip no message.
        if stream.last.protocol == "tcpros" and not stream.last.gaps:
            kept = max(kept, max(reading.single for reading in recent) / stream.best)
        shares.append(1 - kept)
    common = max(min(shares), 0.0)
    lossy = {stream for stream, recent, _ in link if any(reading.lossy for reading in recent)}
    for (stream, _, _), share in zip(link, shares, strict=True):
        if not lossy - {stream}:  # where small messages lose a packet, large ones lose many
            yield stream, share - common


def added_delays(link: Sequence[tuple[Stream, list[Reading]]]) -> Iterator[tuple[Stream, float]]:
    """The seconds by which each stream has stayed later than usual, beyond what all of them are."""
    added = []
    for stream, recent in link:
        if math.isnan(stream.usual_delay):
            stream.usual_delay = min(reading.delay for reading in recent)
        added.append([reading.delay - stream.usual_delay for reading in recent])
    shared = [max(min(delays), 0.0) + min(max(delays), 0.0) for delays in zip(*added, strict=True)]
    for (stream, recent), delays in zip(link, added, strict=True):
        own = [delay - common for delay, common in zip(delays, shared, strict=True)]
        stream.usual_delay += shared[-1] + min(max(own), 0.0) + CREEP * max(min(own), 0.0)
        # After a lost packet, TCP holds everything back and then delivers it in a burst.
        yield stream, min(delay - reading.stall for delay, reading in zip(own, recent, strict=True))
