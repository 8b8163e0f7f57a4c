"""Follows the messages of a TCPROS topic by their length prefixes, and finds them again after a loss."""

import re
from collections import deque

from msgspec import Struct

from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.tap import NOTICE_INTERVAL, Meter, Tap, ends_of
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import NoticeKind

MAX_MESSAGE = 1 << 28  # a larger length prefix means that the framing is lost
HEADER_STAMP, TRANSFORM_STAMP = 8, 12  # where a stamp lies, from the start of the length prefix
_HEAD = 40  # bytes: the prefix, a count of transforms if any, and the header up to its frame's name
_MAX_MACS = 4
_RECENT = 64  # messages and segments that are compared with a second copy
_TAKEOVER = 2 * SECOND
# A header's nanoseconds, and the length and first letter of its frame's name.
_STAMP_AND_FRAME = re.compile(rb"...[\0-\x3b](?:[\x01-\x7f]\0\0\0[/a-zA-Z]|(\0\0\0\0))", re.DOTALL)


def number(data: bytes, at: int = 0) -> int:
    return int.from_bytes(data[at : at + 4], "little")


def guess_stamp_at(data: bytes, at: int = 0) -> int:
    """Where a stamp lies in what seems to be the start of a message, or 0."""
    if not 16 <= number(data, at) <= MAX_MESSAGE:
        return 0
    header, transform = _STAMP_AND_FRAME.match(data, at + 12), _STAMP_AND_FRAME.match(data, at + 16)
    if header and not header[1]:
        return HEADER_STAMP
    if transform and not transform[1] and 0 < number(data, at + 4) < 0x80:
        return TRANSFORM_STAMP
    return HEADER_STAMP if header and number(data, at + 8) and number(data, at + 12) else 0


class Publisher(Struct):
    """It sends each message down the connection of each subscriber."""

    high: int = 0  # the most messages that any of them has carried
    last: int = 0


class Stream:
    """The publisher's side of a connection, after its header. Offsets count from the first message."""

    def __init__(self, tap: Tap, route: Route, stamp_at: int, topic: str, type: str, node: str) -> None:
        self.sender = route.forth
        self.publisher, self.index = Publisher(), 0
        self._tap, self._stamp_at, self._topic, self._type, self._node = tap, stamp_at, topic, type, node
        self._route = route
        self._received = 0
        self._boundary = 0  # where the next length prefix starts; behind, while the framing is lost
        self._inside = self._lost = False
        self._head = b""  # the start of a message that a segment has cut
        self._opening, self._size, self._stamp, self._number = b"", 0, 0, 0  # of the latest message
        self._meters: dict[str, Meter] = {}  # by source MAC
        self._messages: deque[tuple[int, int, int, str]] = deque(maxlen=_RECENT)  # end, size, stamp, MAC
        self._segments: deque[tuple[int, bytes]] = deque(maxlen=_RECENT)
        self._counted: dict[str, int] = {}  # how far the stream has been counted for each later MAC
        self._altered = 0

    def read(self, route: Route, data: bytes) -> None:
        start, self._route = self._received, route
        self._segments.append((start, data))
        self._received += len(data)
        if self._received < self._boundary:
            return
        if self._lost:
            if (found := self._find_message(data, start)) < 0:
                return
            self._regain(start + found, number(data, found))
        if self._head:
            start, data, self._head = start - len(self._head), self._head + data, b""
        while self._boundary <= self._received:
            if self._inside:
                self._finish_message()
            head = data[self._boundary - start : self._boundary - start + _HEAD]
            size = number(head)
            if len(head) < _HEAD and len(head) < size + 4:
                self._head = head
                return
            if size > MAX_MESSAGE:
                self._lost = True
                return
            self._opening, self._size, self._stamp, self._inside = head, size, 0, True
            self._boundary += size + 4
            if self._stamp_at and size >= self._stamp_at + 4:
                self._read_header(head)

    def lose(self, size: int) -> None:
        self._received += size
        self._head = b""
        if not self._lost and self._received >= self._boundary:
            if self._inside:
                self._finish_message()
            self._lost = self._received > self._boundary

    def reread(self, route: Route, back: int, data: bytes) -> None:
        """A tap that sees both legs of a host in the middle sees each segment twice."""
        start, mac = self._received - back, route.flow.source_mac
        end = start + len(data)
        if mac != self._route.flow.source_mac:
            meter, counted = self._meter(route), self._counted.get(mac, 0)
            for message_end, size, stamp, first_mac in self._messages:
                if max(start, counted) < message_end <= end and first_mac != mac:
                    meter.count(self._tap.now, size, stamp)
            if mac in self._meters:
                self._counted[mac] = max(counted, end)
        for at, old in reversed(self._segments):
            if at + len(old) <= start:
                break
            low, high = max(at, start), min(at + len(old), end)
            # A keep-alive repeats one byte, of any value.
            if high - low > 1 and old[low - at : high - at] != data[low - start : high - start]:
                self._notice_altered(route)

    def _notice_altered(self, route: Route) -> None:
        if self._tap.now - self._altered >= NOTICE_INTERVAL:
            self._altered = self._tap.now
            # The MAC that came last is the suspect, whichever copy came first.
            flow = next(reversed(self._meters.values())).route.flow if self._meters else route.flow
            names = {"victim": flow.source, "topic": self._topic, "node": self._node}
            message = "A message was seen with two different contents"
            self._tap.notice(NoticeKind.ALTERED_MESSAGE, flow, "tcpros", message, **names)

    def _meter(self, route: Route) -> Meter:
        meter = self._meters.get(route.flow.source_mac)
        if meter is None and len(self._meters) >= _MAX_MACS:
            meter = next(reversed(self._meters.values()))
        elif meter is None:
            meter = Meter("tcpros", ends_of(route.flow), route, self._topic, self._type)
            meter.node, self._meters[route.flow.source_mac] = self._node, meter
        else:
            meter.route = route
        if not meter.open:
            self._tap.open(meter)
        return meter

    def _finish_message(self) -> None:
        meter, now, publisher = self._meter(self._route), self._tap.now, self.publisher
        meter.count(now, self._size, self._stamp)
        self._messages.append((self._boundary, self._size, self._stamp, self._route.flow.source_mac))
        self._inside = False
        self.index += 1
        # A slow subscriber falls behind. It takes over when the connections ahead have stopped.
        if self.index > publisher.high or now - publisher.last > _TAKEOVER:
            publisher.high, publisher.last = self.index, now
            meter.published += 1

    def _read_header(self, head: bytes) -> None:
        if seconds := number(head, self._stamp_at):
            self._stamp = seconds * SECOND + number(head, self._stamp_at + 4)
        if self._stamp_at == HEADER_STAMP:
            before, self._number = self._number, number(head, 4)
            if before and self._number > before + 1:
                self._meter(self._route).gaps += self._number - before - 1
            elif 0 < self._number <= before:
                self._meter(self._route).repeats += 1

    def _find_message(self, data: bytes, start: int) -> int:
        """Where in `data`, which lies at `start` of the stream, the first message begins, or -1."""
        due = (self._boundary - start) % (self._size + 4)  # most topics keep one size
        if self._opening and data[due : due + 4] == self._opening[:4]:
            return due
        if not self._stamp_at:
            return 0 if number(data) + 4 == len(data) else -1
        if guess_stamp_at(data) == self._stamp_at:
            return 0
        # Otherwise the name of the frame marks a header.
        frame_at = self._stamp_at + 8
        frame = self._opening[frame_at : frame_at + 4 + number(self._opening, frame_at)]
        at = data.find(frame, frame_at) - frame_at if len(frame) > 4 else -1
        return at if at >= 0 and guess_stamp_at(data, at) == self._stamp_at else -1

    def _regain(self, found: int, size: int) -> None:
        """Count the messages in the bytes that could not be followed."""
        step = (self._size if self._opening else size) + 4
        missed = (found - self._boundary + step // 2) // step
        self._size, self._stamp, self._number, self._lost = step - 4, 0, 0, False
        for _ in range(missed if missed <= _RECENT else 0):  # an hour of them does not belong in one slice
            self._finish_message()
        self._boundary = found
