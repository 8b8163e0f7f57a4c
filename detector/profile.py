"""What training found out about a robot, beside the weights."""

import math
from collections.abc import Iterable

from msgspec import Struct

from corrobot.collectors.windows import Pose
from corrobot.detector.calibration import Calibration
from corrobot.detector.cues.witnesses import Gains
from corrobot.detector.geometry.sweep import Grid


class ScannerProfile(Struct, frozen=True):
    topic: str
    frame: str
    grid: Grid
    declared: Pose | None  # its mount by /tf_static
    level: tuple[float, ...]  # the matrix, row by row, that turns a cloud upright
    calibration: Calibration | None = None  # None if the robot hardly drove

    def among(self, others: Iterable["ScannerProfile"]) -> "ScannerProfile | None":
        """The same kind of scanner in the same place, under any namespace."""
        same = [
            other
            for other in others
            if other.frame.rpartition("/")[2] == self.frame.rpartition("/")[2]
            and other.grid.resembles(self.grid)
            and abs(other.grid.sectors - self.grid.sectors) < 0.1 * self.grid.sectors
            and (
                self.declared is None
                or other.declared is None
                or math.dist(self.declared, other.declared) < 0.01
            )
        ]
        return min(same, key=lambda other: not self.topic.endswith(other.topic), default=None)


class TopicProfile(Struct, frozen=True):
    """A topic on the wire."""

    publishers: tuple[str, ...]  # addresses
    rate: float  # messages a second to one host: the median
    highest_rate: float
    smallest: float  # bytes in a message
    largest: float
    steady: bool  # it flows at one rate nearly all the time


class NetworkProfile(Struct, frozen=True):
    topics: dict[str, TopicProfile]
    hosts: dict[str, tuple[str, ...]]  # each address's MACs
    setters: tuple[str, ...]  # the addresses that set parameters
    highest_rate: float  # messages a second on all topics


class Profile(Struct, frozen=True):
    scanners: tuple[ScannerProfile, ...] = ()
    gains: Gains | None = None
    network: NetworkProfile | None = None
