"""A sweep: a scan or a cloud as the nearest return in each sector of a fixed grid.

It is an array with a row for each sector. A sector with no return has an infinite range, and one
that no beam fell into has NaN. Coordinates are in the scanner's frame.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import Cloud, Scan
from corrobot.detector.compiled import Floats, compiled, inlined

RANGE, X, Y, NORMAL_X, NORMAL_Y, MOVING = range(6)
COLUMNS = 6
MOST_SECTORS = 400
CLOUD_REACH = 40.0
LEVEL = 12.0  # metres beyond which a bump tilts the beams into the ground, or over what they hit
KEEN = 0.55  # the slack at which slow things, too, are seen to move

UNSEEN, HIDDEN, OCCUPIED, SEEN_THROUGH, NO_RETURN = range(5)

# (bearing of the first sector, width of a sector, greatest range): plain, since numba takes that fastest.
Bearings = tuple[float, float, float]
View = tuple[float, float, float, float]  # the newest sweep's pose in another's frame: x, y, cos, sin


@inlined
def _closed(sectors: int, width: float) -> bool:
    """Whether the sectors make a full circle."""
    return sectors * width > math.tau - 2 * width


class Grid(NamedTuple):
    sectors: int
    bearings: Bearings

    @staticmethod
    def of(scan: Scan | Cloud) -> "Grid":
        if isinstance(scan, Cloud):
            return Grid(360, (-math.pi, math.tau / 360, CLOUD_REACH))
        beams, step = len(scan.ranges), abs(scan.angle_increment)
        pooled = max(1, math.ceil(beams / MOST_SECTORS))
        first = min(scan.angle_min, scan.angle_min + (beams - 1) * scan.angle_increment)
        width = max(step * pooled, 1e-4)
        sectors = max(1, min(math.ceil(beams / pooled), round(math.tau / width)))
        return Grid(sectors, (first + step * (pooled - 1) / 2, width, min(scan.range_max, 100.0)))

    def resembles(self, other: "Grid") -> bool:
        """Whether both could be the same scanner's. Some vary their beam count from turn to turn."""
        (first, width, reach), (other_first, other_width, other_reach) = self.bearings, other.bearings
        return (
            abs(math.remainder(first - other_first, math.tau)) < 0.2
            and abs(self.sectors * width - other.sectors * other_width) < 0.2
            and math.isclose(width, other_width, rel_tol=0.55)  # pooling may halve it
            and math.isclose(reach, other_reach, rel_tol=0.5)
        )

    def with_seam_at(self, angle: float) -> "Grid":
        """A full circle's first and last sectors cut an object in two, so they should lie astern."""
        first, width, reach = self.bearings
        if not _closed(self.sectors, width):
            return self
        turned = round(math.remainder(angle - first, math.tau) / width)
        return Grid(self.sectors, (first + turned * width, width, reach))


@inlined
def bearing(x: float, y: float) -> float:
    """atan2 to within 0.0002 rad, at a fraction of its cost."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y))
    ratio = small / (large + 1e-30)
    square = ratio * ratio
    angle = ratio * (0.9992150 + square * (-0.3211819 + square * (0.1462766 - 0.0389929 * square)))
    if abs(y) > abs(x):
        angle = math.pi / 2 - angle
    if x < 0:
        angle = math.pi - angle
    return -angle if y < 0 else angle


@inlined
def sector_of(angle: float, bearings: Bearings) -> int:
    """The sector that holds a bearing. Outside the field of view, it is past the last one."""
    turned = angle - bearings[0] + bearings[1] / 2
    return int((turned - math.tau * math.floor(turned / math.tau)) / bearings[1])


@inlined
def _keep_nearest(sweep: Floats, sector: int, distance: float, x: float, y: float) -> None:
    if not sweep[sector, RANGE] <= distance:
        sweep[sector, RANGE], sweep[sector, X], sweep[sector, Y] = distance, x, y


@compiled
def fill_from_scan(
    sweep: Floats, bearings: Bearings, ranges: NDArray[np.float32], fan: tuple[float, float, float, float]
) -> None:
    first, step, nearest, farthest = fan
    farthest = min(farthest * 0.999, 1000.0)
    for sector in range(len(sweep)):
        sweep[sector, RANGE] = sweep[sector, X] = math.nan
    cos, sin, cos_step, sin_step = math.cos(first), math.sin(first), math.cos(step), math.sin(step)
    for beam in range(len(ranges)):
        sector = sector_of(first + beam * step, bearings)
        if sector < len(sweep):
            distance = float(ranges[beam])
            if not max(nearest, 0.02) < distance < farthest:
                distance = math.inf
            _keep_nearest(sweep, sector, distance, distance * cos, distance * sin)
        cos, sin = cos * cos_step - sin * sin_step, sin * cos_step + cos * sin_step


@compiled
def fill_from_cloud(sweep: Floats, bearings: Bearings, points: NDArray[np.float32], level: Floats) -> None:
    """Keep what stands between the ground and just above the sensor. `level` turns the cloud upright."""
    heights = np.zeros(60)  # 5 cm layers, downwards from the sensor
    stride = 1 + len(points) // 3000
    for i in range(0, len(points), stride):
        z = level[2, 0] * points[i, 0] + level[2, 1] * points[i, 1] + level[2, 2] * points[i, 2]
        if -3.0 < z < -0.1 and points[i, 0] ** 2 + points[i, 1] ** 2 < 100.0:
            heights[int(-z * 20)] += stride
    ground = -3.0
    for layer in range(60):
        if heights[layer] > 0.015 * len(points):
            ground = -(layer + 0.5) / 20
    for sector in range(len(sweep)):
        sweep[sector, RANGE] = sweep[sector, X] = math.inf
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        z = level[2, 0] * a + level[2, 1] * b + level[2, 2] * c
        x = level[0, 0] * a + level[0, 1] * b + level[0, 2] * c
        y = level[1, 0] * a + level[1, 1] * b + level[1, 2] * c
        distance = math.sqrt(x * x + y * y)
        # The margins grow with distance, since the robot pitches and the ground slopes.
        lowest = min(ground + 0.15 + 0.02 * distance, -0.02)
        if 0.1 < distance < bearings[2] and lowest < z < 0.3 + 0.03 * distance:
            _keep_nearest(sweep, sector_of(bearing(x, y), bearings) % len(sweep), distance, x, y)


@inlined
def sight_within(sweep: Floats, bearings: Bearings, x: float, y: float, slack: float) -> int:
    """What a sweep says about a place: its beams on both sides must agree before it counts as empty.

    `slack` scales how far a return may lie from the place, and still be on it.
    """
    distance = math.sqrt(x * x + y * y)
    if not 0.2 < distance < 0.85 * bearings[2]:
        return UNSEEN
    centre = sector_of(bearing(x, y), bearings)
    sectors, margin = len(sweep), slack * (0.1 + 0.02 * distance)
    if centre < sectors and abs(sweep[centre, RANGE] - distance) < margin:
        return OCCUPIED
    spread = min(1 + int(0.03 / (distance * bearings[1])), 8)
    if not _closed(sectors, bearings[1]) and not spread <= centre < sectors - spread:
        return UNSEEN
    nearest = math.inf
    for offset in range(-spread, spread + 1):
        sector = centre + offset
        seen = sweep[sector - sectors if sector >= sectors else sector, RANGE]
        if abs(seen - distance) < margin:
            return OCCUPIED
        if seen < nearest:
            nearest = seen
    if nearest < distance:
        return HIDDEN
    return SEEN_THROUGH if nearest < math.inf else NO_RETURN


@inlined
def sight(sweep: Floats, bearings: Bearings, x: float, y: float) -> int:
    return sight_within(sweep, bearings, x, y, 1.0)


@inlined
def view_of(views: Floats, slot: int) -> View:
    return views[slot, 0], views[slot, 1], views[slot, 2], views[slot, 3]


@inlined
def moved(view: View, x: float, y: float) -> tuple[float, float]:
    return view[0] + view[2] * x - view[3] * y, view[1] + view[3] * x + view[2] * y


@inlined
def moved_back(view: View, x: float, y: float) -> tuple[float, float]:
    x, y = x - view[0], y - view[1]
    return view[2] * x + view[3] * y, view[2] * y - view[3] * x


@inlined
def view_from(x: float, y: float, yaw: float) -> View:
    return x, y, math.cos(yaw), math.sin(yaw)


@inlined
def seen(sweeps: Floats, views: Floats, slot: int, bearings: Bearings, x: float, y: float) -> int:
    """What the sweep in `slot` says about a place in the newest sweep's frame."""
    return sight(sweeps[slot], bearings, *moved(view_of(views, slot), x, y))


@compiled
def compose(a: tuple[float, float, float], b: tuple[float, float, float]) -> tuple[float, float, float]:
    """The pose `b`, given in the frame `a`, in a's own parent frame."""
    cos, sin = math.cos(a[2]), math.sin(a[2])
    return a[0] + cos * b[0] - sin * b[1], a[1] + sin * b[0] + cos * b[1], a[2] + b[2]


@compiled
def invert(a: tuple[float, float, float]) -> tuple[float, float, float]:
    cos, sin = math.cos(a[2]), math.sin(a[2])
    return -cos * a[0] - sin * a[1], sin * a[0] - cos * a[1], -a[2]
