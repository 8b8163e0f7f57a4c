"""Lays drills over a clean recording, one after another."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from corrobot.collectors.records import SECOND, Cloud, Odometry, Scan, Telemetry
from corrobot.collectors.traffic import Traffic
from corrobot.collectors.windows import Pose, between
from corrobot.detector.evaluation.drills import Drill, View, rays
from corrobot.detector.evaluation.outcomes import Attack
from corrobot.detector.geometry.sweep import compose

MOVING = 0.1  # m/s, for a drill to start


class Schedule(NamedTuple):
    """In seconds. A drill that is due waits until the robot moves and the scene allows it."""

    first: float = 20.0
    length: float = 10.0
    pause: float = 25.0  # long enough for the incident before to close


class Exercise:
    """Lays drills of one kind over a recording, one after another, and keeps a list of them."""

    def __init__(
        self,
        kind: str,
        make: Callable[[], Drill],
        scanner: str,
        mount: Pose = (0.0, 0.0, 0.0),
        schedule: Schedule = Schedule(),  # noqa: B008
    ) -> None:
        self.attacks: list[Attack] = []
        self._kind, self._make, self._scanner, self._mount, self._schedule = (
            kind,
            make,
            scanner,
            mount,
            schedule,
        )
        self._drill: Drill | None = None
        self._past: deque[Scan | Cloud] = deque()
        self._true: Odometry | None = None
        self._told: Pose | None = None  # the pose that a lying odometry has reached
        self._speed = 0.0

    def over(self, records: Iterable[Telemetry | Traffic], end: int) -> Iterator[Telemetry | Traffic]:
        due = None
        for record in records:
            due = due or record.time + int(self._schedule.first * SECOND)
            if self._drill and record.time > self.attacks[-1].end:
                self._drill, due = None, self.attacks[-1].end + int(self._schedule.pause * SECOND)
            if isinstance(record, Odometry):
                yield self._odometry(record)
            elif isinstance(record, Scan | Cloud) and record.topic == self._scanner:
                yield self._scan(record, due <= record.time < end - self._schedule.length * SECOND)
            else:
                yield record

    def _view(self, scan: Scan | Cloud) -> View:
        pose = (0.0, 0.0, 0.0)
        if true := self._true:
            ahead = min(max((scan.time - true.time) / SECOND, 0.0), 0.1)
            pose = compose((true.x, true.y, true.yaw), (true.speed * ahead, 0.0, true.turn_rate * ahead))
        seconds = (scan.time - self.attacks[-1].start) / SECOND if self._drill else 0.0
        return View(*rays(scan), compose(pose, self._mount), seconds, -self._mount[2])

    def _scan(self, scan: Scan | Cloud, due: bool) -> Scan | Cloud:
        past = self._past
        past.append(scan)
        while scan.time - past[0].time > 15 * SECOND:
            past.popleft()
        if not self._drill and due and (self._speed > MOVING or not self._true):
            drill = self._make()
            if drill.begin(self._view(scan), past):
                end = scan.time + int(self._schedule.length * SECOND)
                self.attacks.append(Attack(self._kind, scan.time, end, drill.strength, drill.patterns))
                self._drill = drill
        return self._drill.scan(scan, self._view(scan)) if self._drill else scan

    def _odometry(self, now: Odometry) -> Odometry:
        before, self._true = self._true, now
        if before is None:
            return now
        seconds = max(now.time - before.time, 1) / SECOND
        true = between((before.x, before.y, before.yaw), (now.x, now.y, now.yaw))
        true = (true[0], true[1], math.remainder(true[2], math.tau))
        self._speed += min(seconds, 1.0) * (math.hypot(true[0], true[1]) / seconds - self._speed)
        step, twist = true, (now.speed, 0.0, now.turn_rate)
        if self._drill:
            elapsed = (now.time - self.attacks[-1].start) / SECOND
            step, twist = self._drill.motion(true, seconds, elapsed), self._drill.motion(twist, 1.0, elapsed)
        if step == true and self._told is None:
            return now
        self._told = x, y, yaw = compose(self._told or (before.x, before.y, before.yaw), step)
        return replace(now, x=x, y=y, yaw=math.remainder(yaw, math.tau), speed=twist[0], turn_rate=twist[2])
