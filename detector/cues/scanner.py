"""The cues of one scanner: its scans against each other, and against the wheels."""

import math
import zlib
from collections import deque
from collections.abc import Sequence

import numpy as np

from corrobot.collectors.records import SECOND, Cloud, Scan
from corrobot.collectors.windows import OdometryTrail, Pose, ScanQueue, StreamClock, between
from corrobot.detector.calibration import Calibration
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.cues.catalogue import FEATURES, INDEX
from corrobot.detector.cues.fitting import Fitting
from corrobot.detector.cues.motion import compare_motion, motion_channels
from corrobot.detector.cues.persistence import channels, persist
from corrobot.detector.geometry import tracker
from corrobot.detector.geometry.sweep import Grid
from corrobot.detector.geometry.tracker import Tracker
from corrobot.detector.profile import ScannerProfile

SCAN_RATE = 10.0  # Hz; of a faster scanner, about so many scans are scored
SLOWEST = 1 / 3  # seconds between scans, beyond which a span holds too few of them
REMEMBERED = 8192  # scans, against replays
PASSING = 1.5  # percent of beams that a bush or a railing turns to spikes, while the robot passes it

Step = tuple[int, float, Pose | None, Pose | None]  # time, length, and motion by the wheels and by the LiDAR
WHEELS, LIDAR = range(2)

_APPEARED, _GROWN, _RIDING, _SPIKES = INDEX["appeared"], INDEX["grown"], INDEX["riding"], INDEX["spikes"]
_DARK, _JUMPED, _LATE, _FIT = INDEX["dark"], INDEX["jumped"], INDEX["late"], INDEX["fit"]
_LONE, _GAP = INDEX["lone"], INDEX["gap"]
_FROZEN, _REPLAYED, _HAS_LIDAR = INDEX["frozen"], INDEX["replayed"], INDEX["has_lidar"]


@compiled
def _judge(
    measures: Floats,
    wheels: Pose,
    wander: float,
    seconds: float,
    lateness: float,
    lasting: Floats,
    out: Floats,
) -> None:
    for width in range(6):
        out[_APPEARED + width] = measures[tracker.WIDTHS + width]
    out[_GROWN], out[_RIDING] = measures[tracker.GROWN], measures[tracker.RIDING]
    out[_LONE], out[_GAP] = measures[tracker.LONE], measures[tracker.GAP]
    out[_DARK] = math.degrees(measures[tracker.DARK])
    out[_DARK + 1] = math.degrees(measures[tracker.DARK_LASTING])
    out[_JUMPED] = 100 * measures[tracker.JUMPED]
    spikes = 100 * measures[tracker.SPIKES]
    brief, held = persist(lasting[0], spikes, 1.0, seconds), persist(lasting[1], spikes, 1.0, seconds)
    out[_SPIKES] = max(brief - PASSING, held)
    out[_LATE] = max(persist(lasting[2], lateness, 1.0, seconds), 0.0)
    for context in range(3):
        out[_FIT + context] += min(seconds, 1.0) * (measures[tracker.FIT + context] - out[_FIT + context])
    compare_motion(measures, wheels, wander, seconds, lasting[3:], out)


class ScannerCues:
    def __init__(
        self, identity: ScannerProfile, since: int, tracker: Tracker, calibration: Fitting[Calibration]
    ) -> None:
        self.identity, self.since = identity, since
        self.foreign = False  # it is not one that the model was trained on
        self.misfits = 0  # scans in a row that had another shape
        self.tracker = tracker
        self.calibration = calibration
        self.clock = StreamClock()
        self.queue = ScanQueue()
        self.heard = 0  # when the last scan came
        self.features: Floats = np.zeros(len(FEATURES))
        self.features[_HAS_LIDAR] = 1.0
        self.steps: deque[Step] = deque(maxlen=100)
        self._lasting = np.vstack([channels(0.3, 0.9, 1.0), motion_channels()])
        self._fingerprints = np.zeros((REMEMBERED, 2), np.uint32)
        self._count = 0
        self._shape: tuple[float, ...] | None = None
        self._copies = [0.0, 0.0]  # seconds frozen, seconds replayed
        self._taken = self._at = -math.inf
        self._pose: list[float] | None = None

    @property
    def coarse(self) -> bool:
        """Whether the ranges that training narrowed do not hold for it."""
        return self.foreign or self.clock.period > SLOWEST

    def fits(self, scan: Scan | Cloud) -> bool:
        shape = (
            (len(scan.ranges), scan.angle_min, scan.angle_increment, scan.range_max)
            if isinstance(scan, Scan)
            else ()
        )
        if shape == self._shape or self.identity.grid.resembles(Grid.of(scan)):
            self._shape, self.misfits = shape, 0
            return True
        self.misfits += 1
        return False

    def rates(self, steps: Sequence[Step], by: int) -> tuple[float, float] | None:
        """The robot's forward speed and its turn rate over some steps, by the `WHEELS` or by the `LIDAR`."""
        known = [(seconds, motion) for _, seconds, *both in steps if (motion := both[by]) and seconds < 2]
        if not known:
            return None
        total = sum(seconds for seconds, _ in known)
        x, y, turn = (sum(motion[axis] for _, motion in known) / total for axis in range(3))
        return self.calibration.value.base_rates(x, y, turn)

    def recent(self, seconds: float) -> list[Step]:
        return [step for step in self.steps if step[0] > self.steps[-1][0] - seconds * SECOND]

    def take(self, scan: Scan | Cloud, arrival: float) -> None:
        before = self.clock.at
        at = self.clock.place(arrival, scan.stamp)
        self.heard = scan.time
        self._compare_with_past(scan, min(at - before, 0.4))
        if at - self._taken > 0.75 / SCAN_RATE:
            self._taken = at
            self.queue.hold(at, scan)

    def _compare_with_past(self, scan: Scan | Cloud, seconds: float) -> None:
        """No real sensor gives the same readings twice, unless it sees nothing."""
        values = scan.ranges if isinstance(scan, Scan) else scan.points[:: 1 + len(scan.points) // 1000]
        fingerprint = zlib.crc32(values.tobytes())
        known, last_count = self._fingerprints[fingerprint % REMEMBERED].tolist()
        self._count += 1
        self._fingerprints[fingerprint % REMEMBERED] = fingerprint, self._count
        copies = self._copies
        if known == fingerprint and self.features[INDEX["returns"]] > 0.05:
            kind = self._count - last_count > 1
            copies[kind] += seconds
        elif copies[0] or copies[1]:  # a replay has holes where the memory was overwritten
            if max(copies) > 1:
                self._at = -math.inf  # the scans before were not of this place
            copies[:] = 0.0, max(min(copies[1], 3.0) - seconds, 0.0)
        else:
            return
        self.features[_FROZEN], self.features[_REPLAYED] = copies

    def measure(self, time: int, at: float, scan: Scan | Cloud, odometry: OdometryTrail) -> None:
        fitting = self.calibration
        calibration = fitting.value
        seconds, self._at = min(at - self._at, 60.0), at
        before, self._pose = self._pose, odometry.read(at + calibration.lag)
        wheels = None
        if before and self._pose:
            step = between(before, self._pose)
            # More than this is an odometry reset, not a motion.
            if abs(step[0]) + abs(step[1]) < 0.5 + 12 * seconds and abs(step[2]) < 0.5 + 5 * seconds:
                wheels = calibration.scanner_motion(step)
        measures = self.tracker.step(scan, wheels, seconds)
        lateness = self.clock.age - odometry.clock.age if self._pose else 0.0
        trusted = wheels if wheels and fitting.ready else (math.nan, 0.0, 0.0)
        _judge(measures, trusted, calibration.wander, seconds, lateness, self._lasting, self.features)
        forward, left, turn, matched, constrained = measures[: tracker.FIT].tolist()
        self.steps.append((time, seconds, wheels, (forward, left, turn) if matched else None))
        if fitting.learning and matched and wheels and self._pose:
            row = (at, seconds, forward, left, turn, constrained, at + calibration.lag, *self._pose[:3])
            if abs(forward) + abs(left) + abs(turn) > 0.03 * seconds:
                fitting.add(row, seconds)
