"""What the protocols share: the clock, the open slices, and the records on their way out."""

import heapq
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Blindness, BlindSpot, Flow, Notice, NoticeKind, StreamSlice, Traffic

MAX_NAME = 256  # bytes of a name from the wire
MAX_BLIND_SPOTS = 500
MAX_NOTICES = 200  # of one kind in one interval
NOTICE_INTERVAL = 2 * SECOND
_LATE = 2 * SECOND  # a record may be made this long after its time

_UNPRINTABLE = re.compile(rb"[^ -~]")


def printable(text: bytes) -> str:
    """Text from the wire, cut and escaped as Zeek does it."""
    return _UNPRINTABLE.sub(lambda byte: b"\\x%02x" % byte[0][0], text[:MAX_NAME]).decode()


def ends_of(flow: Flow) -> str:
    source, destination = (f"[{host}]" if ":" in host else host for host in (flow.source, flow.destination))
    return f"{source}:{flow.source_port}>{destination}:{flow.destination_port}"


class Meter:
    """The running figures of one writer's messages on one path. A time of 0 is none."""

    def __init__(self, protocol: str, writer: str, route: Route, topic: str = "", type: str = "") -> None:
        self.protocol, self.writer, self.route, self.topic, self.type = protocol, writer, route, topic, type
        self.node = ""
        self.domain: int | None = None
        self.reader = b""  # the GUID of an RTPS reader, where one shows
        self.encrypted = False
        self.first = self.last = 0
        self.reset()

    def reset(self) -> None:
        self.open = False
        self.before = self.last
        self.messages = self.bytes = self.published = self.gaps = self.repeats = 0
        self.spacing_max = self.delays = self.delay_sum = self.delay_max = 0
        self.requests: list[bytes] = []

    def count(self, now: int, size: int, stamp: int) -> None:
        self.messages += 1
        self.bytes += size
        if now - self.last > self.spacing_max and self.last:
            self.spacing_max = now - self.last
        self.last = now
        if stamp:
            if now - stamp > self.delay_max or not self.delays:
                self.delay_max = now - stamp
            self.delay_sum += now - stamp
            self.delays += 1

    def slice(self, end: int) -> StreamSlice:
        spacings = self.messages - (not self.before)
        return StreamSlice(
            time=end,
            seen=end - SECOND,
            flow=self.route.flow,
            protocol=self.protocol,
            topic=self.topic,
            node=self.node,
            domain=self.domain,
            duration=1.0,
            writer=self.writer,
            type=self.type,
            messages=self.messages,
            bytes=self.bytes,
            published=self.published,
            spacing_mean=(self.last - (self.before or self.first)) / spacings / SECOND
            if spacings > 0
            else None,
            spacing_max=self.spacing_max / SECOND if spacings > 0 else None,
            delay_mean=self.delay_sum / self.delays / SECOND if self.delays else None,
            delay_max=self.delay_max / SECOND if self.delays else None,
            gaps=self.gaps,
            repeats=self.repeats,
            encrypted=self.encrypted,
        )


class Tap:
    def __init__(self) -> None:
        self.now = 0
        self.due = 0  # when `advance` has work next
        self.examiners: list[Callable[[Meter], None]] = []  # they name and judge each slice as it ends
        self.blind_spots: dict[tuple[str, str, str], BlindSpot] = {}
        self._open: list[Meter] = []
        self._order = count()
        self._timers: list[tuple[int, int, Callable[[], None]]] = []
        self._records: list[tuple[int, int, Traffic]] = []
        self._raised: dict[NoticeKind, tuple[int, set[tuple[str, ...]]]] = {}

    def emit(self, record: Traffic) -> None:
        heapq.heappush(self._records, (record.time, next(self._order), record))

    def seen(self, flow: Flow, protocol: str, time: int = 0) -> dict[str, Any]:
        """The fields that every record starts with."""
        return {"time": time or self.now, "seen": time or self.now, "flow": flow, "protocol": protocol}

    def schedule(self, time: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (time, next(self._order), action))
        self.due = min(self.due, time)

    def open(self, meter: Meter) -> None:
        if not self._open:
            self.schedule((self.now // SECOND + 1) * SECOND, self._close_slices)
        meter.open, meter.first = True, self.now
        self._open.append(meter)

    def _close_slices(self) -> None:
        for meter in self._open:
            if meter.messages or meter.repeats:
                for examine in self.examiners:
                    examine(meter)
                self.emit(meter.slice(self.now))
            meter.reset()
        self._open = []

    def advance(self, time: int) -> Iterator[Traffic]:
        """Do what is due by `time`, and give the records that nothing can precede any more."""
        while self._timers and self._timers[0][0] <= time:
            self.now, _, action = heapq.heappop(self._timers)
            action()
        self.due = min(self._timers[0][0], time + SECOND) if self._timers else time + SECOND
        while self._records and self._records[0][0] < time - _LATE:
            yield heapq.heappop(self._records)[2]

    def notice(self, kind: NoticeKind, flow: Flow, protocol: str, message: str, **names: Any) -> None:
        notice = Notice(**self.seen(flow, protocol), kind=kind, message=message, **names)
        if kind not in self._raised or self.now - self._raised[kind][0] >= NOTICE_INTERVAL:
            self._raised[kind] = self.now, set()
        causes, cause = self._raised[kind][1], (flow.source, flow.source_mac, notice.node, notice.topic)
        if cause not in causes and len(causes) < MAX_NOTICES:
            causes.add(cause)
            self.emit(notice)

    def blind(self, flow: Flow, protocol: str, reason: Blindness) -> None:
        if (
            len(self.blind_spots) < MAX_BLIND_SPOTS
            and (flow.source, protocol, reason) not in self.blind_spots
        ):
            spot = BlindSpot(seen=self.now, flow=flow, protocol=protocol, reason=reason)
            self.blind_spots[flow.source, protocol, reason] = spot
