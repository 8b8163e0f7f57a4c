"""Puts TCP streams in order, and hands each to the reader that its first bytes ask for."""

import heapq
import struct
from collections.abc import Callable
from itertools import count

from msgspec import Struct, field

from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.table import Table

MAX_HELD = 4 << 20  # bytes that may wait behind a hole, where the acknowledgements are not seen
_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16
_HEAD = struct.Struct(">4xIIBB").unpack_from
_WRAP = 1 << 32


class Reader:
    """Reads one connection. `route.forth` tells its directions apart."""

    done = False  # whether it wants no more
    tentative = False  # whether each segment may still show that another reader is the right one

    def read(self, route: Route, data: bytes) -> None:
        """The next bytes of one direction."""

    def lose(self, route: Route, size: int) -> None:
        """The tap has missed the next bytes of one direction."""

    def reread(self, route: Route, back: int, data: bytes) -> None:
        """Bytes that came before, which start `back` bytes before the end of what was read or lost."""

    def close(self) -> None:
        """The connection has ended."""


class _Side(Struct):
    next: int  # the sequence number that is due, without wrapping
    from_start: bool
    fresh: bool = True
    held: list[tuple[int, int, bytes, Route]] = field(default_factory=list)  # a heap
    held_bytes: int = 0
    finished: bool = False


class _Connection(Struct):
    sides: dict[bytes, _Side]
    reader: Reader | None = None


# Of a direction's route, its next bytes, whether all before them were seen, and the reader so far.
Chooser = Callable[[Route, bytes, bool, Reader | None], Reader | None]


class Tcp:
    def __init__(self, choose: Chooser) -> None:
        self._choose = choose
        self._order = count()
        self._connections: Table[bytes, _Connection] = Table()

    def read(self, route: Route, segment: bytes) -> None:
        number, acknowledged, words, flags = _HEAD(segment)
        key = route.forth if route.forth < route.back else route.back
        connection = self._connections.get(key)
        side = connection.sides.get(route.forth) if connection else None
        if flags & _SYN:
            number += 1
            if side and (side.finished or not 0 <= side.next - number < 1 << 16):  # the ports are used anew
                connection = side = None
        if connection is None:
            connection = self._connections.put(key, _Connection({}))
        else:
            self._connections.move_to_end(key)
        if side is None:
            side = connection.sides[route.forth] = _Side(number, bool(flags & _SYN))
        if flags & _ACK and (other := connection.sides.get(route.back)) and other.held:
            self._drain(connection, other, _unwrap(acknowledged, other.next))
        if data := segment[(words >> 4) * 4 :]:
            self._take(connection, side, route, _unwrap(number, side.next), data)
        if flags & (_FIN | _RST) and not side.finished:
            side.finished = True
            self._drain(connection, side, side.next + _WRAP)
            if flags & _RST or all(side.finished for side in connection.sides.values()):
                self._close(connection)

    def finish(self) -> None:
        for connection in self._connections.values():
            for side in connection.sides.values():
                self._drain(connection, side, side.next + _WRAP)
            if any(side.finished for side in connection.sides.values()):
                self._close(connection)

    def _close(self, connection: _Connection) -> None:
        if connection.reader and not connection.reader.done:
            connection.reader.close()
            connection.reader.done = True

    def _take(self, connection: _Connection, side: _Side, route: Route, number: int, data: bytes) -> None:
        if not side.fresh and (connection.reader is None or connection.reader.done):
            side.next = number + len(data)
        elif number > side.next:
            heapq.heappush(side.held, (number, next(self._order), data, route))
            side.held_bytes += len(data)
            if side.held_bytes > MAX_HELD:
                self._drain(connection, side, side.held[0][0])
        else:
            self._deliver(connection, side, route, number, data)
            if side.held:
                self._drain(connection, side, 0)

    def _deliver(self, connection: _Connection, side: _Side, route: Route, number: int, data: bytes) -> None:
        if back := side.next - number:
            if connection.reader and not connection.reader.done:
                connection.reader.reread(route, back, data[:back])
            if not (data := data[back:]):
                return
        side.next += len(data)
        if side.fresh or (connection.reader and connection.reader.tentative):
            side.fresh = False
            connection.reader = self._choose(route, data, side.from_start, connection.reader)
        if connection.reader and not connection.reader.done:
            connection.reader.read(route, data)

    def _drain(self, connection: _Connection, side: _Side, arrived: int) -> None:
        """Deliver what was held. A hole before `arrived` has reached the receiver, so the tap lost it."""
        while side.held and side.held[0][0] <= max(side.next, arrived):
            number, _, data, route = heapq.heappop(side.held)
            side.held_bytes -= len(data)
            if number > side.next:
                if connection.reader and not connection.reader.done:
                    connection.reader.lose(route, number - side.next)
                side.next, side.from_start = number, False
            self._deliver(connection, side, route, number, data)


def _unwrap(number: int, near: int) -> int:
    return near + (number - near + _WRAP // 2) % _WRAP - _WRAP // 2
