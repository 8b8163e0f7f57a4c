"""Each robot's detector behind a queue, and the fair sharing of one core among them."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from corrobot.collectors.records import SECOND, Telemetry, Tick, Transform
from corrobot.collectors.traffic import Sighted, Traffic
from corrobot.detector import Detector
from corrobot.detector.findings import Finding, Health
from corrobot.service.clock import Clock

SHED_AFTER = 2 * SECOND  # how long telemetry may wait
SHED_ANYTHING_AFTER = 10 * SECOND  # traffic is light, and a hole in it would look like a blocked stream
TICK = SECOND // 4
GAP = 5 * SECOND
MOST_TRANSFORMS = 1024
GATHER = 0.02  # seconds; working in batches keeps the detector in the processor's cache
TURN = 0.001  # seconds for one robot
ROUND = 0.025  # seconds before the sockets are read again

Record = Telemetry | Traffic | Tick


class Guard:
    """One robot. `create` makes its detector, anew after a fault or a reload."""

    def __init__(self, name: str, create: Callable[[], Detector], settings: object) -> None:
        self.name, self.create, self.settings = name, create, settings
        self.queue: deque[Record] = deque()
        self.detector = create()
        self.health: Health | None = None
        self.shed = self.faults = 0
        self.latest = 0  # the time of the last record of any kind
        self.heard = 0  # of the last telemetry; before any, of the last traffic, or of the start
        self._waiting, self._has_telemetry = True, False
        self._gap = (0, 0)
        self._transforms: dict[str, Transform] = {}

    def take(self, record: Record) -> None:
        if self._waiting and not isinstance(record, Tick):
            # A recording has no ticks, so its detector starts at this record. The live one must too.
            self._waiting = False
            self.queue.clear()
            self.detector = self.create()
        self.queue.append(record)
        self.latest = record.time
        if isinstance(record, Tick):
            self.heard = self.heard or record.time
            return
        if not isinstance(record, Sighted):
            self._has_telemetry = True
            if isinstance(record, Transform) and len(self._transforms) < MOST_TRANSFORMS:
                self._transforms[record.child] = record
        elif self._has_telemetry:
            return
        if record.time - self.heard > GAP:
            self._gap = self.heard, record.time
        self.heard = record.time

    def silent_since(self, moment: int) -> int:
        """When the silence began that the robot was in at that moment, or 0."""
        if self._gap[0] + GAP < moment <= self._gap[1]:
            return self._gap[0]
        return self.heard if self.heard + GAP < moment else 0

    def shed_oldest(self, now: int) -> None:
        queue, kept = self.queue, []
        while queue and now - queue[0].time > SHED_AFTER // 2:
            record = queue.popleft()
            if isinstance(record, Transform | Sighted) and now - record.time < SHED_ANYTHING_AFTER:
                kept.append(record)
            elif not isinstance(record, Tick):
                self.shed += 1
        queue.extendleft(reversed(kept))

    def renew(self, now: int) -> None:
        """Static transforms are sent once, so the new detector is given those that the old one had."""
        self.detector = self.create()
        since = self.queue[0].time if self.queue else now
        self.queue.extendleft(
            Transform(since, old.topic, old.parent, old.child, old.translation, old.rotation)
            for old in self._transforms.values()
        )


class Guards:
    """`on_fed` sees each record that a detector gets, and `on_fault` a detector's exception."""

    def __init__(
        self,
        clock: Clock,
        on_finding: Callable[[Finding], None],
        on_fault: Callable[[str, Exception], None],
        on_fed: Callable[[str, Telemetry | Traffic], None] | None = None,
    ) -> None:
        self.by_name: dict[str, Guard] = {}
        self.lag = 0  # how long the latest turn's first record had waited
        self._clock, self._on_finding, self._on_fault, self._on_fed = clock, on_finding, on_fault, on_fed
        self._ready: dict[Guard, None] = {}  # in the order of their turns
        self._scheduled = False

    def put(self, name: str, create: Callable[[], Detector], settings: object) -> None:
        """Guard a robot. If its settings are the same as before, its detector carries on."""
        guard = self.by_name.get(name)
        if guard is None:
            self.by_name[name] = Guard(name, create, settings)
        elif guard.settings != settings:
            guard.create, guard.settings = create, settings
            self.restart(guard)

    def restart(self, guard: Guard) -> None:
        self.finish(guard)
        guard.renew(self._clock.now())

    def remove(self, name: str) -> None:
        self.finish(self.by_name[name])
        del self.by_name[name]

    def finish(self, guard: Guard) -> None:
        self._ready.pop(guard, None)
        self._turn(guard, float("inf"))
        try:
            findings = guard.detector.finish()
        except Exception as error:
            self._on_fault(guard.name, error)
        else:
            for finding in findings:
                self._on_finding(finding)

    def take(self, name: str, record: Record) -> None:
        if guard := self.by_name.get(name):  # a removed robot's socket may have one more read
            guard.take(record)
            self._ready[guard] = None
            if not self._scheduled:
                self._scheduled = True
                asyncio.get_running_loop().call_later(GATHER, self._work)

    def tick(self) -> None:
        tick = Tick(self._clock.now())
        for name, guard in self.by_name.items():
            if tick.time - guard.latest > TICK // 2:
                self.take(name, tick)

    def _work(self) -> None:
        ready, until = self._ready, time.perf_counter() + ROUND
        try:
            while ready and (now := time.perf_counter()) < until:
                guard = next(iter(ready))
                del ready[guard]
                self._turn(guard, now + TURN)
                if guard.queue:
                    ready[guard] = None
        finally:
            self._scheduled = bool(ready)
            if ready:
                asyncio.get_running_loop().call_later(0, self._work)

    def _turn(self, guard: Guard, until: float) -> None:
        queue, now = guard.queue, self._clock.now()
        self.lag = now - queue[0].time if queue else 0
        if self.lag > SHED_AFTER:
            guard.shed_oldest(now)
        while queue:
            record = queue.popleft()
            if self._on_fed and not isinstance(record, Tick):
                self._on_fed(guard.name, record)
            try:
                findings = guard.detector.feed(record)
            except Exception as error:
                # Its state is unknown, and it must not stay blind.
                guard.faults += 1
                self._on_fault(guard.name, error)
                if not isinstance(record, Transform):
                    guard.renew(now)
                return
            for finding in findings:
                if isinstance(finding, Health):
                    guard.health = finding
                self._on_finding(finding)
            if time.perf_counter() > until:
                return
