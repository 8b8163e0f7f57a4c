"""Turns one robot's records into windows: a vector of every cue, at each scan and through silence."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from corrobot.collectors.records import SECOND, Cloud, Odometry, Scan, Telemetry, Tick, Transform
from corrobot.collectors.traffic import Notice, Sighted, Traffic
from corrobot.collectors.windows import LONGEST_WAIT, OdometryTrail
from corrobot.detector.calibration import calibrate, find_mount, mounted
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import INDEX
from corrobot.detector.cues.fitting import SETTLED, Fitting
from corrobot.detector.cues.network import NetworkCues
from corrobot.detector.cues.scanner import ScannerCues
from corrobot.detector.cues.witnesses import Gains, WitnessCues, fit_gains
from corrobot.detector.geometry.sweep import Grid
from corrobot.detector.geometry.tracker import Tracker
from corrobot.detector.profile import Profile, ScannerProfile

TICK = SECOND // 2
ABSENT = 3 * SECOND  # of silence, after which a modality is not there
MOST_SCANNERS = 8
FEWEST_SECTORS = 16
MOST_TRANSFORMS = 1024
_HAS_MOTION = INDEX["has_motion"]


class Window(NamedTuple):
    time: int
    features: Floats
    scanner: ScannerCues | None  # whose scan it holds; its state is valid until the next window


class Fusion:
    """Windows depend on the records alone: a `Tick` only makes them come out sooner."""

    def __init__(
        self,
        profile: Profile,
        on_window: Callable[[Window], None],
        on_tick: Callable[[int], None] = lambda _: None,
        hosts: Collection[str] = (),
        calibrating: float = SETTLED,
    ) -> None:
        self.scanners: dict[str, ScannerCues] = {}
        self.odometry = OdometryTrail()
        self.witnesses = WitnessCues(self.odometry)
        self.network = NetworkCues(profile.network, hosts)
        self.now = 0
        self._profile, self._calibrating = profile, calibrating
        self._choose_gains(own=True)
        self._on_window, self._on_tick = on_window, on_tick
        self._transforms: dict[str, Transform] = {}
        self._shared: Floats = self.witnesses.features.copy()
        # Seconds are counted from here, where a float still holds microseconds.
        self._epoch: int | None = None
        self._tick = self._due = self._last_window = 0

    def feed(self, record: Telemetry | Traffic | Tick) -> None:
        time = record.time
        if self._epoch is None:
            self._epoch = self.now = time
            self._tick = self._due = (time // TICK + 1) * TICK
        if time > self._due:
            self._advance(time)
        self.now = time = max(time, self.now)
        arrival = (time - self._epoch) / SECOND
        if isinstance(record, Odometry):
            self.odometry.follow(arrival, record)
            self._release(time)
        elif isinstance(record, Scan | Cloud):
            if scanner := self._scanner(record):
                scanner.take(record, arrival)
                self._release(time)
        elif isinstance(record, Sighted):
            self.network.take(record)
            if isinstance(record, Notice):
                self._refresh()
                self._emit(time, None)
        elif isinstance(record, Transform):
            self._place(record)
        elif not isinstance(record, Tick):
            self.witnesses.take(record, arrival)

    def flush(self) -> int:
        """Give out the windows that are still held, and say when the last could have come."""
        if self._epoch is not None:
            self._advance(self.now + LONGEST_WAIT + 1)
        return self.now + LONGEST_WAIT

    def _advance(self, time: int) -> None:
        """Do, in order, whatever fell due before a moment."""
        assert self._epoch is not None
        while self._due < time:
            due = self._due
            if due == self._tick:
                self.witnesses.measure(due, (due - self._epoch) / SECOND)
                self.network.measure(due)
                last = self.odometry.last
                self.witnesses.features[_HAS_MOTION] = last is not None and due - last.time < ABSENT
                self._refresh()
                self._on_tick(due)
                self._tick += TICK
                if due - self.now > 600 * SECOND:  # a hole in a recording
                    self._tick = max(self._tick, time // TICK * TICK)
            self._release(due)
            if due - self._last_window >= SECOND:
                self._emit(due, None)

    def _refresh(self) -> None:
        np.add(self.witnesses.features, self.network.features, out=self._shared)

    def _release(self, time: int) -> None:
        due = self._tick
        last = self.odometry.last
        waiting = last is not None and time - last.time < ABSENT
        for scanner in self.scanners.values():
            queue = scanner.queue
            covered = self.odometry.clock.at - scanner.calibration.value.lag if waiting else math.inf
            while ready := queue.release(time, covered):
                scanner.measure(time, *ready, self.odometry)
                self._emit(time, scanner)
            if queue:
                due = min(due, queue.deadline())
        self._due = due

    def _emit(self, time: int, scanner: ScannerCues | None) -> None:
        self._last_window = time
        self._on_window(
            Window(time, self._shared + scanner.features if scanner else self._shared.copy(), scanner)
        )

    def _place(self, transform: Transform) -> None:
        if transform.child in self._transforms or len(self._transforms) >= MOST_TRANSFORMS:
            return
        self._transforms[transform.child] = transform
        # The mount may come just after the first scans. Later it must not wipe what a scanner remembers.
        self.scanners = {
            topic: scanner for topic, scanner in self.scanners.items() if self.now - scanner.since > ABSENT
        }

    def _scanner(self, scan: Scan | Cloud) -> ScannerCues | None:
        """The scan's scanner. A scan of another shape is left out, until that shape is the rule."""
        scanner = self.scanners.get(scan.topic)
        if scanner and scanner.fits(scan):
            return scanner
        if (scanner and scanner.misfits < 20) or (not scanner and len(self.scanners) >= MOST_SCANNERS):
            return None
        grid = Grid.of(scan)
        if grid.sectors < FEWEST_SECTORS:
            return None
        base = self.odometry.last.child_frame if self.odometry.last else "base_link"
        matrix = find_mount(self._transforms, scan.frame, base)
        guess = mounted(matrix, isinstance(scan, Cloud))
        level = matrix[:3, :3] if isinstance(scan, Cloud) and matrix is not None else np.eye(3)
        declared = None if matrix is None else guess.mount
        identity = ScannerProfile(scan.topic, scan.frame, grid, declared, tuple(level.ravel().tolist()))
        known = identity.among(self._profile.scanners)
        if known and known.calibration:
            calibration = Fitting(known.calibration, calibrate, 0.0)
        else:
            calibration = Fitting(guess, calibrate, self._calibrating)
        astern = (math.pi - calibration.value.mount[2]) * (-1 if calibration.value.mirrored else 1)
        tracker = Tracker(grid.with_seam_at(astern), np.reshape((known or identity).level, (3, 3)))
        self.scanners[scan.topic] = scanner = ScannerCues(identity, self.now, tracker, calibration)
        scanner.foreign = not known
        if self._profile.scanners:
            self._choose_gains(own=not all(other.foreign for other in self.scanners.values()))
        return scanner

    def _choose_gains(self, own: bool) -> None:
        gains = self._profile.gains if own else None
        self.witnesses.gains = Fitting(gains or Gains(), fit_gains, 0.0 if gains else self._calibrating)
