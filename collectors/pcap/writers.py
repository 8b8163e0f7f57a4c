"""Measures what each RTPS writer sends, whether or not its name is known, and compares its copies."""

from msgspec import Struct, field

from corrobot.collectors.pcap.announcements import PARTICIPANT, is_sealed
from corrobot.collectors.pcap.notices.second_source import MAX_PATHS
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.participants import Participants
from corrobot.collectors.pcap.tap import NOTICE_INTERVAL, Meter, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import NoticeKind

MAX_REQUESTS = 16  # of one client in one slice
REMEMBERED = 128  # of a writer's latest messages, to tell repeats from news
_ALTERED_WINDOW = 5 * SECOND  # later, the writer may have restarted under the same GUID
# One lost IP fragment hides a whole datagram, so a few skipped numbers before a large message were published.
_UNFRAGMENTED, _CREDITED_GAP = 1472, 3
# After a loss, a stale IP fragment with the same id can complete a datagram. These first bytes of its only
# message share a fragment with the message's number, so they are sure.
_SURE = 960
_REQUEST_HEAD = 320  # bytes: enough for the name of its first parameter


class _Writer(Struct):
    names_nodes: bool  # whether it is ros_discovery_info
    sealed: bool
    asks: bool = True  # whether it may be a service's client
    high: int = 0
    altered: int = 0
    numbers: dict[int, int] = field(default_factory=dict)  # the latest in each slot
    # By slot: which piece of which message, the hashes of all and of its head, and the time.
    contents: dict[int, tuple[int, int, int, int]] = field(default_factory=dict)
    paths: list["_Path"] = field(default_factory=list)


class _Path(Struct):
    meter: Meter
    writer: _Writer
    since: int
    high: int = 0
    numbers: dict[int, int] = field(default_factory=dict)


class Writers:
    def __init__(self, tap: Tap, participants: Participants) -> None:
        self._tap, self._participants = tap, participants
        self._writers: Table[bytes, _Writer] = Table()
        self._paths: Table[tuple[bytes, str], _Path] = Table()

    def take(
        self,
        route: Route,
        guid: bytes,
        number: int,
        size: int,
        stamp: int,
        fragment: int,
        payload: bytes,
        datagram: int,
    ) -> _Path:
        """Count a message of `size` bytes. `payload` is its part from `fragment` on, in `datagram` bytes."""
        path = self._paths.get((guid, route.path))
        if path is None or not path.meter.open:
            path = self._path(route, guid, payload)
        writer, meter, now, slot = path.writer, path.meter, self._tap.now, number % REMEMBERED
        latest = path.numbers.get(slot, 0)
        # After a silence, a number far below the last means a restart under the same GUID.
        if number + REMEMBERED <= path.high and number <= latest and now - meter.last >= _ALTERED_WINDOW:
            path.numbers, writer.numbers, path.high, writer.high, latest = {}, {}, 0, 0, 0
        if number > latest:
            path.numbers[slot] = number
            meter.count(now, size, stamp)
            if number > path.high:
                meter.gaps += number - path.high - 1 if path.high else 0
                path.high = number
            if number > writer.numbers.get(slot, 0):
                writer.numbers[slot] = number
                meter.published += 1
                if size > _UNFRAGMENTED and writer.high and number <= writer.high + _CREDITED_GAP + 1:
                    for missed in range(writer.high + 1, number):
                        writer.numbers[missed % REMEMBERED] = missed
                        meter.published += 1
                if number > writer.high:
                    writer.high = number
                if writer.asks and len(meter.requests) < MAX_REQUESTS:
                    meter.requests.append(payload[:_REQUEST_HEAD] if fragment == 1 else b"")
        elif fragment == 1:
            meter.repeats += 1

        # A message that is sent again may be cut differently, so only equal cuts are compared.
        piece, digest = number << 32 | (fragment & 0xFFFF) << 16 | len(payload), hash(payload)
        slot = (number * 29 + fragment) % REMEMBERED if size != len(payload) else slot
        old = writer.contents.get(slot)
        head = hash(payload[:_SURE]) if route.fragmented else 0
        if old and old[0] == piece and old[1] != digest and now - old[3] < _ALTERED_WINDOW:
            alone = datagram + 20 < len(payload) + _SURE // 4
            self._altered(guid, path, number, sure=not head or (alone and old[2] not in (0, head)))
        writer.contents[slot] = piece, digest, head, now
        return path

    def take_sealed(self, route: Route, key: bytes, size: int) -> None:
        meter = self._path(route, key, b"").meter
        meter.encrypted = True
        meter.published += 1
        meter.count(self._tap.now, size, 0)
        self._tap.blind(route.flow, "rtps", "encrypted")

    def answer(self, route: Route, guid: bytes, reader: bytes) -> None:
        writer = self._writers.get(guid)
        for path in writer.paths if writer else ():
            if path.meter.route.flow.destination == route.flow.source:
                path.meter.reader = reader

    def skip(self, guid: bytes, route: Route, first: int, after: int) -> None:
        """The numbers from `first` to just before `after` were not meant for this reader, so are no gap."""
        if writer := self._writers.get(guid):
            if first <= writer.high + 1 <= after:
                writer.high = after - 1
            for path in writer.paths:
                if (
                    path.meter.route.flow.destination == route.flow.destination
                    and first <= path.high + 1 <= after
                ):
                    path.high = after - 1

    def _path(self, route: Route, guid: bytes, payload: bytes) -> _Path:
        """The path of this message, with an open slice."""
        path = self._paths.get((guid, route.path))
        if path is None:
            names_nodes = payload[4:20] == guid[:12] + PARTICIPANT
            writer = self._writers.get(guid) or _Writer(names_nodes, is_sealed(payload))
            path = _Path(Meter("rtps", guid.hex(), route), writer, self._tap.now)
            if writer.sealed:
                path.meter.encrypted = True
                self._tap.blind(route.flow, "rtps", "encrypted")
            if len(writer.paths) < MAX_PATHS:
                writer.paths.append(path)
            if self._paths.overflowed:
                self._tap.blind(route.flow, "rtps", "limit")
        if not path.meter.open:
            self._paths.put((guid, route.path), path)
            self._writers.put(guid, path.writer)
            self._tap.open(path.meter)
            path.meter.route, path.writer.asks = route, self._participants.may_be_client(guid)
        return path

    def _altered(self, guid: bytes, path: _Path, number: int, sure: bool) -> None:
        writer, now, flow = path.writer, self._tap.now, path.meter.route.flow
        if writer.sealed or now - writer.altered < NOTICE_INTERVAL:
            return
        # The source that came last is the suspect, whichever copy came first.
        eldest = youngest = path
        for other in writer.paths:
            if now - other.meter.last <= _ALTERED_WINDOW:
                eldest = other if other.since < eldest.since else eldest
                sender = other.meter.route.flow.source, other.meter.route.flow.source_mac
                if other.since > youngest.since and sender != (flow.source, flow.source_mac):
                    youngest = other
        first, last = eldest.meter.route.flow, youngest.meter.route.flow
        other_sender = (first.source, first.source_mac) != (last.source, last.source_mac)
        if not (sure or (other_sender and youngest.since - eldest.since >= SECOND)):
            return
        writer.altered = now
        message = f"Message {number} was seen with two different contents"
        names = self._participants.names(guid) | {"victim": first.source}
        self._tap.notice(NoticeKind.ALTERED_MESSAGE, last, "rtps", message, **names)
