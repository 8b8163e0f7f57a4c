"""Drills: attacks laid over a clean recording, offline. Nothing here reaches a robot."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from corrobot.collectors.records import SECOND, Cloud, Scan
from corrobot.collectors.windows import Pose, between
from corrobot.detector.compiled import Floats
from corrobot.detector.findings import Pattern
from corrobot.detector.geometry.sweep import compose


class View(NamedTuple):
    """A scan or a cloud as rays in the scanner's plane, and where the scanner was by the true odometry."""

    ranges: Floats
    angles: Floats
    pose: Pose
    seconds: float  # since the drill began
    heading: float  # of travel, in the scanner's frame


class Drill:
    """One attack. `strength` 1 is the standard size, named in each kind's description."""

    patterns: tuple[Pattern, ...]

    def __init__(self, strength: float, random: np.random.Generator) -> None:
        self.strength, self.random = strength, random

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        """Whether the scene allows the drill."""
        return True

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        return scan

    def motion(self, step: Pose, seconds: float, elapsed: float) -> Pose:
        return step


def rays(scan: Scan | Cloud) -> tuple[Floats, Floats]:
    if isinstance(scan, Cloud):
        x, y = scan.points[:, 0].astype(float), scan.points[:, 1].astype(float)
        return np.hypot(x, y), np.arctan2(y, x)
    ranges = scan.ranges.astype(float)
    ranges[~((ranges > max(scan.range_min, 0.02)) & (ranges < scan.range_max))] = np.inf
    return ranges, scan.angle_min + scan.angle_increment * np.arange(len(ranges))


def with_ranges(scan: Scan | Cloud, view: View, ranges: Floats) -> Scan | Cloud:
    changed = ranges != view.ranges
    if isinstance(scan, Scan):
        return replace(scan, ranges=np.where(changed, ranges, scan.ranges).astype(np.float32))
    with np.errstate(invalid="ignore", divide="ignore"):
        points = scan.points * np.where(changed, ranges / view.ranges, 1.0)[:, None]
    return replace(scan, points=points.astype(np.float32))


def _off(angles: Floats, bearing: float) -> Floats:
    off: Floats = np.abs((angles - bearing + math.pi) % math.tau - math.pi)
    return off


def _level(scan: Scan | Cloud, ranges: Floats) -> Floats:
    """The ranges without a cloud's returns from the ground."""
    return ranges if isinstance(scan, Scan) else np.where(scan.points[:, 2] > -0.2, ranges, np.inf)


class StealthyObstacle(Drill):
    """A 0.5 m post, 1 to 2.5 m away, fixed in the world and with its shadow."""

    patterns: tuple[Pattern, ...] = (Pattern.FALSE_OBSTACLE,)

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        self.radius = 0.25 * self.strength
        ranges = _level(past[-1], view.ranges)
        for _ in range(20):
            distance = self.random.uniform(1.0, 2.5)
            bearing = view.heading + self.random.uniform(-0.8, 0.8)
            behind = ranges[_off(view.angles, bearing) < math.asin(min(self.radius / distance, 1))]
            if len(behind) and behind.min() > distance + self.radius:
                self.ahead = (distance * math.cos(bearing), distance * math.sin(bearing), 0.0)
                self.place = compose(view.pose, self.ahead)
                return True
        return False

    def centre(self, view: View) -> Pose:
        return between(view.pose, self.place)

    def surface(self, view: View) -> Floats:
        x, y, _ = self.centre(view)
        along = x * np.cos(view.angles) + y * np.sin(view.angles)
        inside = self.radius**2 - (x * x + y * y - along**2)
        hits = along - np.sqrt(np.maximum(inside, 0)) + self.random.normal(0, 0.01, len(along))
        return np.where((inside > 0) & (hits > 0.1), hits, np.inf)

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        return with_ranges(scan, view, np.minimum(view.ranges, self.surface(view)))


class AddedObstacle(StealthyObstacle):
    """The same post on every second beam, so that what lies behind it still shows."""

    patterns = (Pattern.FALSE_OBSTACLE, Pattern.FALSE_RETURNS)

    def surface(self, view: View) -> Floats:
        hits = super().surface(view)
        hits[::2] = np.inf
        return hits


class RidingObstacle(StealthyObstacle):
    """The same post, fixed to the robot."""

    def centre(self, view: View) -> Pose:
        return self.ahead


class FalseReturns(Drill):
    """15% of the beams return early, at random."""

    patterns = (Pattern.FALSE_RETURNS,)

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        chosen = self.random.random(len(view.ranges)) < 0.15 * self.strength
        false = np.minimum(view.ranges, 8.0) * self.random.uniform(0.15, 1.0, len(chosen))
        return with_ranges(scan, view, np.where(chosen, false, view.ranges))


class BlindSector(Drill):
    """A 60° sector gives no returns."""

    patterns = (Pattern.BLINDED_SENSOR, Pattern.HIDDEN_OBSTACLE)

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        self.bearing = view.heading + self.random.uniform(-1.0, 1.0)
        return bool(np.isfinite(view.ranges[self._covered(view)]).any())

    def _covered(self, view: View) -> NDArray[np.bool_]:
        return _off(view.angles, self.bearing) < math.radians(30 * self.strength)

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        return with_ranges(scan, view, np.where(self._covered(view), np.inf, view.ranges))


class HiddenObstacle(Drill):
    """Whatever lies within 0.5 m of a point up to 2.5 m ahead is erased: its beams go on, or never return."""

    patterns = (Pattern.HIDDEN_OBSTACLE, Pattern.BLINDED_SENSOR)

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        ranges = _level(past[-1], view.ranges)
        near = np.flatnonzero((ranges > 0.8) & (ranges < 2.5) & (_off(view.angles, view.heading) < 1.0))
        if len(near) < 5:
            return False
        chosen = self.random.choice(near)
        distance, bearing = ranges[chosen], view.angles[chosen]
        self.place = compose(view.pose, (distance * math.cos(bearing), distance * math.sin(bearing), 0.0))
        self.further = self.random.choice([2.0, np.inf])
        return True

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        x, y, _ = between(view.pose, self.place)
        ranges = np.minimum(view.ranges, 1e3)
        erased = (
            np.hypot(ranges * np.cos(view.angles) - x, ranges * np.sin(view.angles) - y) < 0.5 * self.strength
        )
        return with_ranges(scan, view, np.where(erased, view.ranges + self.further, view.ranges))


class ReplayedScan(Drill):
    """The scans of 15 s before, with fresh stamps. Below strength 1, noise of 1 cm disguises them."""

    patterns = (Pattern.REPLAYED_SENSOR, Pattern.FROZEN_SENSOR, Pattern.SPOOFED_MOTION)

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        self.old = deque(past)
        return past[-1].time - past[0].time > 12 * SECOND

    def scan(self, scan: Scan | Cloud, view: View) -> Scan | Cloud:
        old = replace(
            self.old.popleft() if len(self.old) > 1 else self.old[0], time=scan.time, stamp=scan.stamp
        )
        if self.strength >= 1:
            return old
        ranges, angles = rays(old)
        noisy = ranges + self.random.normal(0, 0.01, len(ranges))
        return with_ranges(old, view._replace(ranges=ranges, angles=angles), noisy)


class FrozenScan(ReplayedScan):
    """One scan repeats, with fresh stamps. Below strength 1, noise of 1 cm hides that it is a copy."""

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        self.old = deque([past[-1]])
        return True


class ScaledOdometry(Drill):
    """The odometry reports 30% too long a way."""

    patterns = (Pattern.SPOOFED_MOTION,)

    def level(self, elapsed: float) -> float:
        return self.strength

    def motion(self, step: Pose, seconds: float, elapsed: float) -> Pose:
        scale = 1 + 0.3 * self.level(elapsed)
        return step[0] * scale, step[1] * scale, step[2]


class DriftingOdometry(ScaledOdometry):
    """The odometry's heading drifts by 5° a second."""

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        self.side = self.random.choice([-1.0, 1.0])
        return True

    def motion(self, step: Pose, seconds: float, elapsed: float) -> Pose:
        return step[0], step[1], step[2] + self.side * math.radians(5) * self.level(elapsed) * seconds


DRILLS: dict[str, type[Drill]] = {
    "added_obstacle": AddedObstacle,
    "stealthy_obstacle": StealthyObstacle,
    "riding_obstacle": RidingObstacle,
    "false_returns": FalseReturns,
    "blind_sector": BlindSector,
    "hidden_obstacle": HiddenObstacle,
    "frozen_scan": FrozenScan,
    "replayed_scan": ReplayedScan,
    "scaled_odometry": ScaledOdometry,
    "drifting_odometry": DriftingOdometry,
}
