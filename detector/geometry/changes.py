"""Things that come from nowhere and things that go nowhere.

People and doors arrive from somewhere, so a change counts only as far as nothing moved beside it.
"""

import math

import numpy as np

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry import following, growth, stillness
from corrobot.detector.geometry.marking import APPEARED, FARTHEST, VANISHED, WENT_DARK, moving_near
from corrobot.detector.geometry.shapes import bulge, continues, nearness, ramp, smoothness
from corrobot.detector.geometry.sweep import RANGE, Bearings, bearing, sector_of

WALKING = 2.0  # m/s
SHALLOW = 0.8  # metres
SMALLEST = 0.06  # metres


@compiled
def _gather(own: Floats, seed: int, members: Floats) -> tuple[int, float]:
    """Take one object's marks, from its first. The result is their number, and the share that were dark."""
    count, dark, end = 0, 0, seed
    for i in range(seed, len(own)):
        if (i - end - 3) * own[end, 3] > 0.15:
            break
        if own[i, 0] and math.hypot(own[i, 1] - own[end, 1], own[i, 2] - own[end, 2]) < 0.2 + 3 * own[end, 3]:
            dark += own[i, 0] >= WENT_DARK
            own[i, 0], members[count], end = 0.0, i, i
            count += 1
    return count, dark / count


@compiled
def _clearance(new: Floats, old: Floats, members: Floats) -> float:
    """The mean distance from an object's returns to the nearest old one, up to a metre."""
    total = 0.0
    for member in members:
        i, gap = int(member), 1.0
        for j in range(len(old)):
            if old[j, 3]:
                gap = min(gap, (old[j, 1] - new[i, 1]) ** 2 + (old[j, 2] - new[i, 2]) ** 2)
        total += math.sqrt(gap)
    return total / len(members)


@compiled
def _joined_ends(sweep: Floats, members: Floats) -> int:
    """At how many of an object's two ends a surface goes on."""
    return continues(sweep, int(members[0]), -1) + continues(sweep, int(members[-1]), 1)


@compiled
def _new_width(now: Floats, members: Floats, width: float, dark: float, clearance: float) -> float:
    """What only extends or shifts a surface comes of glass, of a dark stretch, or of a poor match."""
    flat = len(members) < 3 or bulge(now, members) < 0.1 * width
    width *= ramp(clearance, 0.08, 0.16 + 0.55 * min(width, 0.35))
    width *= 1 - dark * (0.75 if flat else 0.3)  # a weak scanner sees a dark wall only from near by
    if _joined_ends(now, members):
        width *= 0.4 if flat or dark > 0.5 else 0.8  # more of what is dark, or just as high as the scanner
    return width * smoothness(now, members) * (0.9 if len(members) == 2 else 1.0)


@compiled
def _standing_free(now: Floats, members: Floats, width: float, clearance: float) -> float:
    """From 0 to 1: how surely a small new object is more than a piece of an old one."""
    joined = _joined_ends(now, members)
    flat = len(members) < 3 or bulge(now, members) < 0.15 * width
    return ramp(clearance / width, 0.5, 1.2) * smoothness(now, members) * (0.75 if joined and flat else 1.0)


@compiled
def _lost_width(last: Floats, own: Floats, members: Floats, covered: float) -> float:
    """Surfaces fade at their ends. A hole in the middle of a wall counts with its whole length."""
    first, end = int(members[0]), int(members[-1])
    if first < 3 or end + 3 >= len(last) or end - first + 1 > 1.3 * len(members):
        return covered
    if _joined_ends(last, members) < 2:
        return covered
    length = math.hypot(own[first, 1] - own[end, 1], own[first, 2] - own[end, 2])
    wall = np.array([first - 3.0, members[len(members) // 2], end + 3.0])
    if not (bulge(last, wall) < 0.025 and smoothness(last, members) == 1.0):
        return covered + float(own[first, 3])
    # The beams at its edges go unmarked.
    return min(length * (len(members) + 2) / (len(members) - 1), 2.5 * covered)


@compiled
def _depth(now: Floats, bearings: Bearings, lost: Floats, members: Floats) -> float:
    """From 0.5 to 1, by how far the beams now go on. Low things along a wall dip under the plane."""
    share = 0.0
    for member in members:
        x, y = lost[int(member), 1], lost[int(member), 2]
        sector = min(sector_of(bearing(x, y), bearings), len(now) - 1)
        share += 0.5 if now[sector, RANGE] - math.hypot(x, y) < SHALLOW else 1.0
    return share / len(members)


@compiled
def start_following(
    now: Floats,
    last: Floats,
    bearings: Bearings,
    marks: Floats,
    seconds: float,
    loading: float,
    trust: float,
    frames: Floats,
    followed: Floats,
    specks: Floats,
    trials: Floats,
) -> None:
    """Group the marks into objects, and follow those that no moving neighbour explains.

    `frames` holds the scanner's pose by scan matching, by the wheels, and in its own frame.
    A change within `loading` may be its load. `trust`, from 0 to 1, is how well the sweep was matched.
    """
    room = np.empty(len(now))
    following.discount_growth(followed, marks, frames)
    for side in range(2):
        own = marks[side]
        for seed in range(len(now)):
            if not own[seed, 0]:
                continue
            count, dark = _gather(own, seed, room)
            members = room[:count]
            x = y = covered = 0.0
            for member in members:
                i = int(member)
                x, y, covered = x + own[i, 1] / count, y + own[i, 2] / count, covered + own[i, 3]
            width = covered * min(max((members[-1] - seed) / max(count - 1, 1), 1.0), 2.0)
            if (side and count < 2) or following.undoes(followed, side, x, y, frames):
                continue
            if side:
                width = _lost_width(last, own, members, covered)
            radius = min(width, 1.0) / 2 + 0.15 + WALKING * seconds
            moved = moving_near(now if side else last, marks[1 - side], x, y, radius)
            near = nearness(math.hypot(x, y))
            sure = near * trust
            if side:
                depth = _depth(now, bearings, own, members)
                shape = depth * smoothness(last, members) * (1.0 if _joined_ends(last, members) == 2 else 0.6)
                stillness.enter(trials, side, width, sure * shape, x, y, members, covered)
                if count < 3:
                    continue
                width *= depth
                width -= min(0.1 * moving_near(now, marks[0], 0.0, 0.0, FARTHEST), width / 2)  # a poor match
            else:
                clearance = _clearance(own, marks[1], members)
                if clearance > growth.CLEAR and not moved and not dark and trust == 1.0:
                    growth.plant(specks, x, y, width, frames[following.BY_LIDAR])
                if count < 2:
                    continue
                shape = _standing_free(now, members, width, clearance)
                stillness.enter(trials, side, width, sure * shape, x, y, members, covered)
                if count >= 5 and bulge(now, members) > 0.15 * width:
                    # A false match shifts walls, and a bump shows the floor. Neither makes a round thing.
                    sure = near * min(2 * trust, 1.0)
                width = _new_width(now, members, width, dark, clearance)
            width = (width - 2 * moved) * sure
            if math.hypot(x, y) < loading:
                width *= 0.5
            if width > SMALLEST:
                kind = (WENT_DARK if dark > 0.5 else VANISHED) if side else APPEARED
                following.follow(followed, kind, width, own, members, frames)
