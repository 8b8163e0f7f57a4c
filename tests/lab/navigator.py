"""Roams on what it receives: it takes the open way that is nearest to where it wants to go."""

import math
from random import Random

import numpy as np

from corrobot.collectors.records import Cloud, Command, Odometry, Scan
from tests.lab.lidar import AZIMUTHS, BEAMS, MOUNT

_HALF_WIDTH = 0.5  # of the lane that it needs
_LOOKAHEAD = 4.0
_HEADINGS = np.radians(np.arange(-90, 91, 10))
_AHEAD = len(_HEADINGS) // 2
_SECTORS = 120
_BEARINGS = AZIMUTHS.reshape(_SECTORS, -1).mean(axis=1) - _HEADINGS[:, None]
# For each heading and sector, the distance within which a return lies in the lane.
_IN_LANE = np.where(np.cos(_BEARINGS) > 0.05, _HALF_WIDTH / np.maximum(np.abs(np.sin(_BEARINGS)), 1e-3), 0)
_ALONG = np.cos(_BEARINGS)


class Navigator:
    def __init__(self, seed: int):
        self._random = Random(f"navigator {seed}")
        self.max_speed = 1.0
        self.parked = False
        self._yaw = self._course = self._steering = self._spin = 0.0

    def receive(self, record) -> Command | None:
        """Each sweep is answered with a command."""
        if isinstance(record, Odometry):
            self._yaw = record.yaw
        elif isinstance(record, Scan | Cloud):
            speed, turn_rate = (0.0, 0.0) if self.parked else self._steer(level_ranges(record))
            return Command(record.time, "/cmd_vel", speed, turn_rate)
        return None

    def _steer(self, ranges):
        nearest = np.minimum(ranges.reshape(_SECTORS, -1).min(axis=1), 100)
        room = np.where(nearest < _IN_LANE, nearest * _ALONG, _LOOKAHEAD).min(axis=1).clip(max=_LOOKAHEAD)
        ahead = float(room[_AHEAD])
        if ahead < (1.2 if self._spin else 0.55):
            self._spin = self._spin or math.copysign(0.8, room[_AHEAD:].sum() - room[: _AHEAD + 1].sum())
            self._course, self._steering = self._yaw, 0.0
            return 0.0, self._spin
        self._spin = 0.0
        if self._random.random() < 0.012:
            self._course = self._yaw + self._random.uniform(-1.8, 1.8)
        wanted = math.remainder(self._course - self._yaw, math.tau)
        self._course -= 0.02 * wanted  # it gives up, by and by, a course that it cannot hold
        merit = room - 0.7 * np.abs(_HEADINGS - wanted) - 0.6 * np.abs(_HEADINGS - self._steering)
        self._steering += 0.5 * (float(_HEADINGS[merit.argmax()]) - self._steering)
        speed = self.max_speed * min(1.0, (ahead - 0.3) / 1.5) * max(0.2, math.cos(self._steering))
        return speed, max(-0.8, min(0.8, 1.2 * self._steering))


def level_ranges(sweep):
    """The distance to the nearest thing that the robot could hit, at each azimuth."""
    if isinstance(sweep, Scan):
        return sweep.ranges
    x, y, z = sweep.points.T
    in_the_way = (z > 0.15 - MOUNT[2]) & (z < 0.5)
    x, y = x[in_the_way], y[in_the_way]
    beams = np.rint((np.arctan2(y, x) + math.pi) * BEAMS / math.tau).astype(int) % BEAMS
    ranges = np.full(BEAMS, np.inf, np.float32)
    np.minimum.at(ranges, beams, np.hypot(x, y))
    return ranges
