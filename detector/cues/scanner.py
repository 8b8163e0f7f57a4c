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
from corrobot.detector.cues.persistence import channels, persist, retract
from corrobot.detector.geometry import tracker
from corrobot.detector.geometry.sweep import Grid
from corrobot.detector.geometry.tracker import Tracker
from corrobot.detector.profile import ScannerProfile

SCAN_RATE = 10.0  # Hz; of a faster scanner, about so many scans are scored
REMEMBERED = 8192  # scans, against replays
CONSTRAINING = 4.0  # fitting returns that must face the direction of travel

Step = tuple[int, float, Pose | None, Pose | None]  # time, length, and motion by the wheels and by the LiDAR
WHEELS, LIDAR = range(2)

_APPEARED, _RIDING, _SPIKES, _DARK, _JUMPED, _FROZEN, _REPLAYED, _LATE, _SPEED, _TURN, _FIT = (
    INDEX[name]
    for name in [
        "appeared",
        "riding",
        "spikes",
        "dark",
        "jumped",
        "frozen",
        "replayed",
        "late",
        "speed",
        "turn",
        "fit",
    ]
)
_HAS_LIDAR = INDEX["has_lidar"]


@compiled
def _judge(
    measures: Floats, wheels: Pose, seconds: float, lateness: float, lasting: Floats, out: Floats
) -> None:
    for width in range(6):
        out[_APPEARED + width] = measures[tracker.WIDTHS + width]
    out[_RIDING] = measures[tracker.RIDING]
    out[_DARK], out[_DARK + 1] = (
        math.degrees(measures[tracker.DARK]),
        math.degrees(measures[tracker.DARK_LASTING]),
    )
    out[_JUMPED] = 100 * measures[tracker.CONTRADICTED] * (seconds < 0.45)
    out[_SPIKES] = 100 * persist(lasting[8], measures[tracker.SPIKES], 1.0, seconds)
    out[_LATE] = max(persist(lasting[9], lateness, 1.0, seconds), 0.0)
    for context in range(3):
        out[_FIT + context] += min(seconds, 1.0) * (measures[tracker.FIT + context] - out[_FIT + context])

    forward, left, turn = measures[tracker.FORWARD], measures[tracker.LEFT], measures[tracker.TURN]
    compared = measures[tracker.MATCHED] > 0 and not math.isnan(wheels[0])
    x, y = math.cos(measures[tracker.HEADING]), math.sin(measures[tracker.HEADING])
    by_wheels, by_lidar = wheels[0] * x + wheels[1] * y, forward * x + left * y
    way = max(abs(by_wheels), min(abs(by_lidar), measures[tracker.PACE] * seconds))
    constrained = compared and measures[tracker.FACING] >= CONSTRAINING and measures[tracker.FIT] > 0.7
    too_long = travelled = 0.0
    # At a crawl and in a spin, millimetres of play would be a large share of the way.
    if constrained and way > 0.08 * seconds + 0.2 * min(abs(turn), abs(wheels[2])):
        too_long = by_wheels - by_lidar
        travelled = max(by_lidar, 0.5 * way) + 0.04 * seconds + 0.1 * abs(turn)
    moving = max(way, abs(turn), abs(wheels[2])) > 0.005 * seconds
    turning = seconds + 1.0 * min(abs(turn), abs(wheels[2])) if compared and moving else 0.0
    if (
        max(abs(out[_SPEED]) / 22, abs(out[_SPEED + 1]) / 15, abs(out[_TURN]) / 4, abs(out[_TURN + 1]) / 2.5)
        > 1
    ):
        for slow in (2, 3, 6, 7):  # what the short spans already show must not linger in the long ones
            retract(lasting[slow])
    for span in range(4):
        out[_SPEED + span] = 100 * persist(lasting[span], too_long, travelled, seconds)
        out[_TURN + span] = math.degrees(persist(lasting[4 + span], wheels[2] - turn, turning, seconds))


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
        self._lasting = np.vstack(
            [*[channels(0.9, 1.8, 13.0), channels(30.0, trimmed=False)] * 2, channels(0.3, 1.0)]
        )
        self._fingerprints = np.zeros((REMEMBERED, 2), np.uint32)
        self._count = 0
        self._shape: tuple[float, ...] | None = None
        self._copies = [0.0, 0.0]  # seconds frozen, seconds replayed
        self._taken = self._at = -math.inf
        self._pose: list[float] | None = None

    def fits(self, scan: Scan | Cloud) -> bool:
        shape = (len(scan.ranges), scan.angle_min, scan.angle_increment) if isinstance(scan, Scan) else ()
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
        _judge(measures, trusted, seconds, lateness, self._lasting, self.features)
        forward, left, turn, matched, facing = measures[: tracker.FIT].tolist()
        self.steps.append((time, seconds, wheels, (forward, left, turn) if matched else None))
        if fitting.learning and matched and wheels and self._pose:
            row = (
                at,
                seconds,
                forward,
                left,
                turn,
                facing >= CONSTRAINING,
                at + calibration.lag,
                *self._pose[:3],
            )
            if abs(forward) + abs(left) + abs(turn) > 0.03 * seconds:
                fitting.add(row, seconds)
