"""Runs drills of a kind over a run, and says which were caught."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from corrobot.collectors.records import Telemetry
from corrobot.collectors.traffic import Traffic
from corrobot.collectors.windows import Pose
from corrobot.detector.cues.fusion import Fusion
from corrobot.detector.evaluation.drills import DRILLS, Drill
from corrobot.detector.evaluation.exercise import Exercise, Schedule
from corrobot.detector.evaluation.outcomes import Attack, Trace, trace
from corrobot.detector.model import Model
from corrobot.detector.scoring import Rule

Records = Callable[[], Iterable[Telemetry | Traffic]]
Make = Callable[[float, np.random.Generator], Drill]


class Ground(NamedTuple):
    """A clean run, and what a drill needs to know about it."""

    records: Records
    end: int  # of the scans: traffic may go on
    scanner: str  # the topic that drills alter; empty if there is none
    mount: Pose
    has_odometry: bool

    @staticmethod
    def of(records: Records, model: Model) -> "Ground":
        fusion = Fusion(model.card.profile, lambda _: None)
        for record in records():
            fusion.feed(record)
        has_odometry = fusion.odometry.last is not None
        if not fusion.scanners:
            return Ground(records, fusion.now, "", (0.0, 0.0, 0.0), has_odometry)
        topic, scanner = min(fusion.scanners.items())
        return Ground(records, scanner.heard, topic, scanner.calibration.value.mount, has_odometry)

    def allows(self, kind: str) -> bool:
        return bool(self.scanner) and (self.has_odometry or not kind.endswith("odometry"))

    def exercise(
        self,
        kind: str,
        strength: float,
        seed: int,
        schedule: Schedule | None = None,
        make: Make | None = None,
    ) -> Exercise:
        """Each seed starts at another moment, and draws other places."""
        random = np.random.default_rng([seed, *kind.encode()])
        schedule = schedule or Schedule(first=20.0 + (seed * 0.618 % 1) * 20)
        return Exercise(
            kind, lambda: (make or DRILLS[kind])(strength, random), self.scanner, self.mount, schedule
        )

    def drill(self, model: Model, exercise: Exercise, rule: Rule = "vector") -> tuple[list[Attack], Trace]:
        found = trace(model, exercise.over(self.records(), self.end), rule)
        return exercise.attacks, found
