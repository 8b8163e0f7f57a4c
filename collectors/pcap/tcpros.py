"""TCPROS connections: their headers, services, and those joined under way."""

import re
from collections import defaultdict

from msgspec import Struct, field
from msgspec.structs import replace

from corrobot.collectors.messages import TF, ros2_type
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.framing import (
    HEADER_STAMP,
    TRANSFORM_STAMP,
    Publisher,
    Stream,
    guess_stamp_at,
    number,
)
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.tap import Tap, ends_of, printable
from corrobot.collectors.pcap.tcp import Reader
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import Flow, GraphChange, Role

MAX_HEADER = 262_144  # bytes; it holds the type's whole definition
MAX_PROBED = 200  # segments of a connection joined under way
HEADER_START = re.compile(
    rb"...\0...\0(callerid|topic|service|md5sum|type|message_definition|latching|tcp_nodelay|persistent|probe)=",
    re.DOTALL,
)
_TWIST_BYTES = 48

Publishers = Table[tuple[str, int, str], Publisher]


class _Side(Struct):
    """One direction, up to its messages."""

    received: int = 0
    segments: int = 0
    header: bytearray | None = None  # while it is arriving
    fields: dict[bytes, bytes] = field(default_factory=dict)
    due: int = 0  # where the next request starts; while probing, the next message
    fitted: int = 0
    calls: bool = False  # whether it is a service's client

    def get(self, name: bytes) -> str:
        return printable(self.fields.get(name, b""))


def _starts_with_header(definition: bytes) -> bool:
    lines = (line.partition(b"#")[0] for line in definition.splitlines())
    first = next((line.split()[0] for line in lines if line.strip() and b"=" not in line), b"")
    return first in (b"Header", b"std_msgs/Header")


class Tcpros(Reader):
    def __init__(self, tap: Tap, control: Control, publishers: Publishers) -> None:
        self.tentative = True
        self._tap, self._control, self._publishers = tap, control, publishers
        self._sides: defaultdict[bytes, _Side] = defaultdict(_Side)
        self._stream: Stream | None = None
        self._subscription: GraphChange | None = None

    def read(self, route: Route, data: bytes) -> None:
        if self._stream:
            if route.forth == self._stream.sender:
                self._stream.read(route, data)
            return
        side = self._sides[route.forth]
        side.segments += 1
        if side.segments == 1 and HEADER_START.match(data):
            side.header, self.tentative = bytearray(), False
        if side.header is not None:
            if rest := self._read_header(route, side, side.header, data):
                self.read(route, rest)
            return
        side.received += len(data)
        if side.calls:
            self._read_request(route.flow, side, data)
        elif not self._sides[route.back].calls:
            self._probe(route, side, data)

    def lose(self, route: Route, size: int) -> None:
        side = self._sides[route.forth]
        if side.header:  # most of a header is the definition, so its other fields often survive
            filled = min(size, 4 + number(bytes(side.header[:4])) - len(side.header))
            self.read(route, b"\n" * filled)
            size -= filled
        if self._stream and route.forth == self._stream.sender:
            self._stream.lose(size)
        side.received += size

    def reread(self, route: Route, back: int, data: bytes) -> None:
        if self._stream and route.forth == self._stream.sender:
            self._stream.reread(route, back, data)

    def close(self) -> None:
        self._stream = None
        if self._subscription:
            self._control.change(
                replace(self._subscription, time=self._tap.now, seen=self._tap.now, present=False)
            )

    def _read_header(self, route: Route, side: _Side, header: bytearray, data: bytes) -> bytes:
        """Take what belongs to the connection header, and return the rest."""
        header += data
        end = 4 + number(bytes(header[:4]))
        if end > MAX_HEADER:
            side.header = None
        if not end <= min(len(header), MAX_HEADER):
            return b""
        side.header, whole, at = None, bytes(header), 4
        while at + 4 < end and len(side.fields) < 32:
            start, at = at + 4, at + 4 + number(whole, at)
            name, equals, value = whole[start:at].partition(b"=")
            if at > end or not equals:
                break
            side.fields[name] = value
        other = self._sides[route.back]
        if b"latching" in side.fields or other.fields:  # the client speaks first
            if not (other.calls or side.fields.keys() & {b"request_type", b"error"}):
                self._begin_topic(route, side, other)
        elif side.get(b"service"):
            side.calls = True
        elif side.get(b"topic"):
            names = side.get(b"topic"), ros2_type(side.get(b"type")), side.get(b"callerid")
            self._subscription = self._report(route.flow, "subscriber", *names)
        return whole[end:]

    def _report(self, flow: Flow, role: Role, topic: str, type: str, node: str) -> GraphChange:
        seen = self._tap.seen(flow, "tcpros")
        change = GraphChange(
            **seen, topic=topic, node=node, role=role, present=True, type=type, endpoint=ends_of(flow)
        )
        self._control.change(change)
        return change

    def _begin_topic(self, route: Route, server: _Side, client: _Side, stamp_at: int = 0) -> Stream:
        topic, node = server.get(b"topic") or client.get(b"topic"), server.get(b"callerid")
        type = ros2_type(server.get(b"type") or client.get(b"type"))
        if any(_starts_with_header(side.fields.pop(b"message_definition", b"")) for side in (server, client)):
            stamp_at = HEADER_STAMP
        elif type in (TF, "tf/msg/tfMessage"):
            stamp_at = TRANSFORM_STAMP
        stream = self._stream = Stream(self._tap, route, stamp_at, topic, type, node)
        self.tentative = False
        # A node serves all of its topics on one port, which has an entry with no topic.
        self._publishers.put((route.flow.source, route.flow.source_port, ""), Publisher())
        if topic:
            key = route.flow.source, route.flow.source_port, topic
            stream.publisher = self._publishers.put(key, self._publishers.get(key) or Publisher())
            stream.index = stream.publisher.high
            if server.get(b"latching") == "1" and stream.index:  # it begins with the message sent last
                stream.index -= 1
                stream.publisher.last = self._tap.now
            self._report(route.flow, "publisher", topic, type, node)
        return stream

    def _read_request(self, flow: Flow, side: _Side, data: bytes) -> None:
        start = side.received - len(data)
        side.due = max(side.due, start)  # after a loss, too: the caller waits for each answer
        if side.due + 4 <= side.received:
            side.due += 4 + number(data, side.due - start)
            seen = self._tap.seen(flow, "tcpros")
            self._control.service_call(side.get(b"service"), **seen, node=side.get(b"callerid"))

    def _is_likely(self, flow: Flow, message: bytes) -> bool:
        """Other protocols have length prefixes too. This is a Twist, a String, or from a known publisher."""
        known = not self.tentative or (flow.source, flow.source_port, "") in self._publishers
        return known or number(message) in (_TWIST_BYTES, number(message, 4) + 4)

    def _probe(self, route: Route, side: _Side, data: bytes) -> None:
        """Take it for a topic once two segments in a row, or without a stamp three, begin a message."""
        start, size, stamp_at = side.received - len(data), number(data), guess_stamp_at(data)
        if stamp_at or (start >= side.due and len(data) == size + 4 and self._is_likely(route.flow, data)):
            # Several messages of one size may have gone by, sharing segments.
            side.fitted = side.fitted + 1 if start >= side.due and (start - side.due) % (size + 4) == 0 else 1
            side.due = start + size + 4
            if side.fitted >= (2 if stamp_at else 3):
                self._begin_topic(route, side, self._sides[route.back], stamp_at).read(route, data)
                return
        elif start >= side.due:
            side.fitted = 0
        both_ways = min(side.segments, self._sides[route.back].segments) > 3
        self.done = self.tentative and (side.segments > MAX_PROBED or both_ways)
