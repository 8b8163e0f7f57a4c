"""Aligns one robot's records: each scan with the motion around it, and ticks through silence."""

import math
from bisect import bisect_left
from collections import deque

from corrobot.collectors.records import SECOND, Cloud, Odometry, Scan

Pose = tuple[float, float, float]

TRAIL_SECONDS = 8.0
LONGEST_WAIT = 3 * SECOND // 10  # for the odometry that follows a scan
MOST_WAITING = 64


class StreamClock:
    """Says when a stream's messages were measured, in seconds on the receive clock.

    Arrival jitters, and stamps come from another clock that may step or stand still. So the stamps
    give the spacing, and the quickest arrival ties them to the receive clock.
    """

    __slots__ = ("_offset", "_stamp", "age", "at", "period")

    DRIFT = 0.002  # how fast the two clocks may part, in seconds a second
    OLDEST = 5.0
    LONGEST_STEP = 1.5  # in a longer gap the sender may have restarted, with another clock

    def __init__(self) -> None:
        self._offset = math.inf
        self._stamp = 0
        self.at = -math.inf
        self.age = 0.0  # how much later than the quickest the last message came
        self.period = 0.0

    def place(self, arrival: float, stamp: int) -> float:
        step = (stamp - self._stamp) / SECOND
        self._stamp = stamp
        since = arrival - self.at
        age = since - step + self._offset - self.DRIFT * step if 0 < step < self.LONGEST_STEP else 0.0
        self.age = age if 0.0 < age < self.OLDEST else 0.0
        if since < self.OLDEST:
            self.period += 0.05 * (min(max(since - self.age, 0.0), 1.0) - self.period)
        measured = arrival - self.age
        # A burst must not put two messages at one moment. `_offset` remembers by how much it was spread.
        self.at = max(measured, self.at + 0.25 * self.period + 1e-6)
        self._offset = self.at - measured
        return self.at


class Trail:
    """Running totals of a few rates over the last seconds, to be read at any moment."""

    __slots__ = ("_totals", "times")

    def __init__(self) -> None:
        self.times: list[float] = []
        self._totals: list[tuple[float, ...]] = []

    def add(self, at: float, totals: tuple[float, ...]) -> None:
        times = self.times
        times.append(at)
        self._totals.append(totals)
        if at - times[0] > 2 * TRAIL_SECONDS or len(times) > 8192:
            old = min(max(bisect_left(times, at - TRAIL_SECONDS), len(times) - 4096), len(times) - 2)
            del times[:old], self._totals[:old]

    def integrate(self, at: float, rates: tuple[float, ...]) -> None:
        if not self.times or len(rates) != len(self._totals[-1]):
            self.times, self._totals = [at], [rates]
            return
        step = at - self.times[-1]
        self.add(
            at, tuple([total + rate * step for total, rate in zip(self._totals[-1], rates, strict=True)])
        )

    def read(self, at: float) -> list[float] | None:
        """The totals at a moment, or None where no message lies near it."""
        times = self.times
        if len(times) < 2:
            return None
        after = min(max(bisect_left(times, at), 1), len(times) - 1)
        start, end = times[after - 1], times[after]
        if min(abs(at - start), abs(at - end)) > 0.35 or end <= start:
            return None
        share = min(max((at - start) / (end - start), -1.0), 2.0)
        return [
            a + (b - a) * share for a, b in zip(self._totals[after - 1], self._totals[after], strict=True)
        ]


class OdometryTrail(Trail):
    """Totals: x, y and unwrapped yaw by the pose; distance and turn by the twist."""

    __slots__ = ("clock", "last")

    def __init__(self) -> None:
        super().__init__()
        self.clock = StreamClock()
        self.last: Odometry | None = None

    def follow(self, arrival: float, odometry: Odometry) -> None:
        at = self.clock.place(arrival, odometry.stamp)
        yaw, distance, turn = odometry.yaw, 0.0, 0.0
        if self.times:
            _, _, before, distance, turn = self._totals[-1]
            step = at - self.times[-1]
            yaw = before + math.remainder(yaw - before, math.tau)
            distance += odometry.speed * step
            turn += odometry.turn_rate * step
        self.add(at, (odometry.x, odometry.y, yaw, distance, turn))
        self.last = odometry


class ScanQueue:
    """Holds a scanner's scans until the odometry has passed them."""

    __slots__ = ("_waiting",)

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, Scan | Cloud]] = deque(maxlen=MOST_WAITING)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def hold(self, at: float, scan: Scan | Cloud) -> None:
        self._waiting.append((at, scan))

    def deadline(self) -> int:
        """When the oldest scan stops waiting."""
        return self._waiting[0][1].time + LONGEST_WAIT

    def release(self, now: int, covered: float) -> tuple[float, Scan | Cloud] | None:
        """The oldest scan, if it was measured before `covered` or has waited long enough."""
        if self._waiting and (self._waiting[0][0] <= covered + 1e-4 or now >= self.deadline()):
            return self._waiting.popleft()
        return None


def between(start: list[float] | Pose, end: list[float] | Pose) -> Pose:
    """The pose `end` as seen from the pose `start`."""
    cos, sin = math.cos(start[2]), math.sin(start[2])
    x, y = end[0] - start[0], end[1] - start[1]
    return cos * x + sin * y, cos * y - sin * x, end[2] - start[2]
