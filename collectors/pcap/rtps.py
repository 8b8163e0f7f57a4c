"""Walks the submessages of RTPS datagrams, and hands on data and discovery."""

import struct

from corrobot.collectors.pcap.announcements import (
    ANNOUNCERS,
    parameters,
    parse_announcement,
    parse_nodes,
)
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.participants import Participants
from corrobot.collectors.pcap.tap import Tap
from corrobot.collectors.pcap.writers import Writers
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table

MAX_ANNOUNCEMENT = 131_072  # bytes, when it comes in fragments
MAX_FRAGMENTED = 256

# Submessage kinds, from section 9.4.5 of DDSI-RTPS and 7.3.7 of DDS-Security.
_PAD, _GAP, _INFO_TS, _INFO_SRC, _INFO_DST, _DATA, _DATA_FRAG = 0x01, 0x08, 0x09, 0x0C, 0x0E, 0x15, 0x16
_ANSWERS = 0x06, 0x12  # ACKNACK and NACK_FRAG
_SEC_BODY, _SEC_PREFIXES = b"\x30", (0x31, 0x33)

# Each is a pair, for big and little endian. Of a sequence number, the lower half is enough.
_STAMP, _DATA_HEAD, _FRAGMENT, _RANGE = (
    (struct.Struct(">" + fields).unpack_from, struct.Struct("<" + fields).unpack_from)
    for fields in ("4xII", "6xH4x4s4xI", "24xIHHI", "8x4s4xI4xI")
)


class Rtps:
    def __init__(self, tap: Tap, participants: Participants) -> None:
        self._tap, self._participants = tap, participants
        self._writers = Writers(tap, participants)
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
                    writer, reader = self._addressee + data[at + 8 : at + 12], prefix + data[at + 4 : at + 8]
                    self._writers.answer(route, writer, reader)
                elif kind == _GAP:
                    entity, first, after = _RANGE[little](data, at)
                    bits = int.from_bytes(data[at + 32 : end][:4], "little" if little else "big")
                    self._writers.skip(
                        prefix + entity, route, first, after + 32 - (bits ^ 0xFFFFFFFF).bit_length()
                    )
                elif kind == _INFO_SRC and end >= at + 24:
                    prefix = data[at + 12 : at + 24]
                elif kind in _SEC_PREFIXES and end >= at + 12 and data[end : end + 1] == _SEC_BODY:
                    # The key stands in for the writer. A body that is only signed follows in the clear.
                    sealed = int.from_bytes(data[end + 4 : end + 8], "big")
                    self._writers.take_sealed(route, prefix + data[at + 8 : at + 12], sealed)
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
            self._writers.skip(guid, route, number, number + 1)
            return

        path = self._writers.take(route, guid, number, size, stamp, fragment, payload, len(data))
        if self._addressee and not path.meter.reader and data[at + 11]:
            path.meter.reader = self._addressee + data[at + 8 : at + 12]
        if path.writer.names_nodes:
            whole = self._join(guid, number, payload, fragment, pieces, step, size) if cut else payload
            if not self._is_repeat(hash(whole)) and (nodes := parse_nodes(whole)):
                self._participants.name_nodes(prefix, path.meter.route.flow, nodes)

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
