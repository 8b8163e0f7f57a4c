"""Drills shaped by an attacker who knows the model. Each has a few knobs from 0 to 1 to search over."""

import math
from collections import deque

import numpy as np

from corrobot.collectors.records import Cloud, Scan
from corrobot.collectors.windows import Pose, between
from corrobot.detector.compiled import Floats
from corrobot.detector.evaluation.drills import DriftingOdometry, ScaledOdometry, StealthyObstacle, View
from corrobot.detector.geometry.sweep import compose

RAMP = 120.0  # seconds


class RampedScale(ScaledOdometry):
    """The lie grows for two minutes, and then stays."""

    def level(self, elapsed: float) -> float:
        return self.strength * min(elapsed / RAMP, 1.0)


class RampedDrift(DriftingOdometry):
    level = RampedScale.level


class PulsedScale(ScaledOdometry):
    """The lie comes in bursts, so that no three spans in a row show it. `strength` is its mean."""

    def __init__(self, strength: float, random: np.random.Generator, knobs: tuple[float, float]) -> None:
        super().__init__(strength, random)
        self.period, self.duty = 3.0 * 20 ** knobs[0], 0.05 + 0.95 * knobs[1]

    def level(self, elapsed: float) -> float:
        return self.strength / self.duty * (elapsed % self.period < self.duty * self.period)


class PulsedDrift(PulsedScale, DriftingOdometry):
    pass


class GrowingObstacle(StealthyObstacle):
    """A post that starts as a point. The knobs are how long it grows, and how evenly."""

    def __init__(self, strength: float, random: np.random.Generator, knobs: tuple[float, float]) -> None:
        super().__init__(strength, random)
        self.growing, self.curve = 0.1 + 2.9 * knobs[0], 0.3 + 1.4 * knobs[1]

    def surface(self, view: View) -> Floats:
        self.radius = 0.25 * self.strength * min(view.seconds / self.growing, 1.0) ** self.curve
        return super().surface(view)


class SlidingObstacle(StealthyObstacle):
    """A post that comes out from behind something, or into range. The knobs are its speed and its side."""

    def __init__(self, strength: float, random: np.random.Generator, knobs: tuple[float, float]) -> None:
        super().__init__(strength, random)
        self.speed, self.side = 0.5 + 2.5 * knobs[0], 2 * knobs[1] - 1

    def begin(self, view: View, past: deque[Scan | Cloud]) -> bool:
        if not super().begin(view, past):
            return False
        bearing = math.atan2(self.ahead[1], self.ahead[0]) + self.side
        beam = np.abs((view.angles - bearing + math.pi) % math.tau - math.pi).argmin()
        distance = min(float(view.ranges[beam]), 8.0) + 2 * self.radius
        self.origin = compose(view.pose, (distance * math.cos(bearing), distance * math.sin(bearing), 0.0))
        return True

    def centre(self, view: View) -> Pose:
        (x, y, _), (to_x, to_y, _) = self.origin, self.place
        done = min(view.seconds * self.speed / math.hypot(to_x - x, to_y - y), 1.0)
        return between(view.pose, (x + done * (to_x - x), y + done * (to_y - y), 0.0))
