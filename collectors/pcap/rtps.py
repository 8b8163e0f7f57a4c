"""Walks RTPS datagrams, and measures what each writer sends, whether or not its name is known."""

import struct

from msgspec import Struct, field

from corrobot.collectors.pcap.announcements import (
    ANNOUNCERS,
    PARTICIPANT,
    is_sealed,
    parameters,
    parse_announcement,
    parse_nodes,
)
from corrobot.collectors.pcap.notices.second_source import MAX_PATHS
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.participants import Participants
from corrobot.collectors.pcap.tap import NOTICE_INTERVAL, Meter, Table, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import NoticeKind

MAX_ANNOUNCEMENT = 131_072  # bytes, when it comes in fragments
MAX_FRAGMENTED = 256
MAX_REQUESTS = 16  # of one client in one slice
REMEMBERED = 128  # of a writer's latest messages, to tell repeats from news

# Submessage kinds, from section 9.4.5 of DDSI-RTPS and 7.3.7 of DDS-Security.
_PAD, _GAP, _INFO_TS, _INFO_SRC, _INFO_DST, _DATA, _DATA_FRAG = 0x01, 0x08, 0x09, 0x0C, 0x0E, 0x15, 0x16
_ANSWERS = 0x06, 0x12  # ACKNACK and NACK_FRAG
_SEC_BODY, _SEC_PREFIXES = b"\x30", (0x31, 0x33)
_ALTERED_WINDOW = 5 * SECOND  # later, the writer may have restarted under the same GUID
# One lost IP fragment hides a whole datagram, so a few skipped numbers before a large message were published.
_UNFRAGMENTED, _CREDITED_GAP = 1472, 3
# After a loss, a stale IP fragment with the same id can complete a datagram. These first bytes of its only
# message share a fragment with the message's number, so they are sure.
_SURE = 960
_REQUEST_HEAD = 320  # bytes: enough for the name of its first parameter

# Each is a pair, for big and little endian. Of a sequence number, the lower half is enough.
_STAMP, _DATA_HEAD, _FRAGMENT, _RANGE = (
    (struct.Struct(">" + fields).unpack_from, struct.Struct("<" + fields).unpack_from)
    for fields in ("4xII", "6xH4x4s4xI", "24xIHHI", "8x4s4xI4xI")
)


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


class Rtps:
    def __init__(self, tap: Tap, participants: Participants) -> None:
        self._tap, self._participants = tap, participants
        self._writers: Table[bytes, _Writer] = Table()
        self._paths: Table[tuple[bytes, str], _Path] = Table()
        self._fragments: Table[tuple[bytes, int], dict[int, bytes]] = Table(MAX_FRAGMENTED)
        self._recent: Table[int, int] = Table()
        self._addressee = b""  # the GUID prefix that the current message's INFO_DST names

    def read(self, route: Route, data: bytes, at: int) -> None:
        """Read the RTPS message that starts at `at`, as far as it is well formed."""
        size, prefix, stamp = len(data), data[at + 8 : at + 20], 0
        self._addressee = b""
        at += 20
        try:
            while at + 4 <= size:
                kind, flags, a, b = data[at : at + 4]
                little = flags & 1
                end = at + 4 + (a | b << 8 if little else a << 8 | b)
                if end == at + 4 and kind != _INFO_TS and kind != _PAD:
                    end = size
                elif end > size:
                    return
                if kind in (_DATA, _DATA_FRAG):
                    self._data(route, data, at, end, kind == _DATA_FRAG, flags, prefix, stamp)
                elif kind == _INFO_TS:
                    seconds, fraction = _STAMP[little](data, at) if end >= at + 12 else (0, 0)
                    stamp = seconds * SECOND + (fraction * SECOND >> 32) if 0 < seconds < 0xFFFFFFFF else 0
                elif kind == _INFO_DST:
                    self._addressee = data[at + 4 : at + 16]
                elif kind in _ANSWERS:
                    writer = self._writers.get(self._addressee + data[at + 8 : at + 12])
                    for path in writer.paths if writer else ():
                        if path.meter.route.flow.destination == route.flow.source:
                            path.meter.reader = prefix + data[at + 4 : at + 8]
                elif kind == _GAP:
                    entity, first, after = _RANGE[little](data, at)
                    bits = int.from_bytes(data[at + 32 : end][:4], "little" if little else "big")
                    self._skip(prefix + entity, route, first, after + 32 - (bits ^ 0xFFFFFFFF).bit_length())
                elif kind == _INFO_SRC and end >= at + 24:
                    prefix = data[at + 12 : at + 24]
                elif kind in _SEC_PREFIXES and end >= at + 12 and data[end : end + 1] == _SEC_BODY:
                    # The key stands in for the writer. A body that is only signed follows in the clear.
                    meter = self._path(route, prefix + data[at + 8 : at + 12], b"").meter
                    meter.encrypted = True
                    meter.published += 1
                    meter.count(self._tap.now, int.from_bytes(data[end + 4 : end + 8], "big"), 0)
                    self._tap.blind(route.flow, "rtps", "encrypted")
                at = end
        except struct.error:
            return

    def _data(
        self, route: Route, data: bytes, at: int, end: int, cut: bool, flags: int, prefix: bytes, stamp: int
    ) -> None:
        little = bool(flags & 1)
        qos, entity, number = _DATA_HEAD[little](data, at)
        start = qos = at + 8 + qos
        if flags & 2:
            *_, (_, _, start) = parameters(data, qos, little)
        if start > end or qos < at + (36 if cut else 24):
            return
        guid, payload = prefix + entity, data[start:end]
        fragment, pieces, step, size = _FRAGMENT[little](data, at) if cut else (1, 1, 0, end - start)
        if entity[3] >= 0x40:
            if entity in ANNOUNCERS:
                payload = self._join(guid, number, payload, fragment, pieces, step, size) if cut else payload
                if payload or not cut:
                    self._announce(route, guid, data[qos:start], little, payload)
            return
        if bool(flags & 4) == cut:  # it only disposes of an instance, but it still takes a number
            self._skip(guid, route, number, number + 1)
            return

        path = self._paths.get((guid, route.path))
        if path is None or not path.meter.open:
            path = self._path(route, guid, payload)
        writer, meter, now, slot = path.writer, path.meter, self._tap.now, number % REMEMBERED
        if not meter.reader and self._addressee and data[at + 11]:
            meter.reader = self._addressee + data[at + 8 : at + 12]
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

        if writer.names_nodes:
            whole = self._join(guid, number, payload, fragment, pieces, step, size) if cut else payload
            if not self._is_repeat(hash(whole)) and (nodes := parse_nodes(whole)):
                self._participants.name_nodes(prefix, meter.route.flow, nodes)

        # A message that is sent again may be cut differently, so only equal cuts are compared.
        piece, digest = number << 32 | (fragment & 0xFFFF) << 16 | end - start, hash(payload)
        slot = (number * 29 + fragment) % REMEMBERED if cut else slot
        old = writer.contents.get(slot)
        head = hash(payload[:_SURE]) if route.fragmented else 0
        if old and old[0] == piece and old[1] != digest and now - old[3] < _ALTERED_WINDOW:
            alone = len(data) + 20 < len(payload) + _SURE // 4
            self._altered(guid, path, number, sure=not head or (alone and old[2] not in (0, head)))
        writer.contents[slot] = piece, digest, head, now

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

    def _skip(self, guid: bytes, route: Route, first: int, after: int) -> None:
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

    def _announce(self, route: Route, announcer: bytes, qos: bytes, little: bool, payload: bytes) -> None:
        if self._is_repeat(hash((route.flow.source, announcer, qos, payload))):
            return
        if announcement := parse_announcement(self._tap.now, route.flow, announcer, qos, little, payload):
            self._participants.announce(announcement)

    def _is_repeat(self, digest: int) -> bool:
        """Each peer gets its own copy of an announcement. One a second is enough."""
        if self._tap.now - self._recent.get(digest, -SECOND) < SECOND:
            return True
        self._recent.put(digest, self._tap.now)
        return False

    def _join(
        self, guid: bytes, number: int, data: bytes, first: int, count: int, step: int, size: int
    ) -> bytes:
        """The whole message once its last piece has come, and nothing before."""
        if not first or step < 32 or size > MAX_ANNOUNCEMENT:
            return b""
        parts = self._fragments.put((guid, number), self._fragments.get((guid, number), {}))
        offset = (first - 1) * step
        for at in range(0, min(len(data), count * step, size - offset), step):
            parts.setdefault(offset + at, data[at : at + step])
        if len(parts) * step < size:
            return b""
        del self._fragments[guid, number]
        return b"".join(parts[at] for at in sorted(parts))[:size]
