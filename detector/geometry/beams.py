"""What stays wrong in the scanner's own frame: spikes, dark sectors, and things that ride along."""

import math

import numpy as np

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import (
    LEVEL,
    MOVING,
    OCCUPIED,
    RANGE,
    SEEN_THROUGH,
    Bearings,
    View,
    X,
    Y,
    bearing,
    moved_back,
    sector_of,
    seen,
)

# The rows of a scanner's memory of each sector.
REACH, FRESH, OWED, DARK_FOR, ANCHOR, RIDDEN, SPIKE = range(7)
ROWS = 7
PARTS = 8
SUDDEN = math.radians(7)


@compiled
def spikes(
    sweeps: Floats, views: Floats, newest: int, depth: int, bearings: Bearings, memory: Floats
) -> float:
    """The share of sectors whose return stands alone where the last sweeps saw through, and found nothing.

    A table leg is hit now and then. Glass fills one part of the view, so each part counts only so far.
    """
    now = sweeps[newest]
    counts = np.zeros(PARTS)
    for i in range(1, len(now) - 1):
        distance = now[i, RANGE]
        memory[SPIKE, i] = 0.0
        left, right = now[i - 1, RANGE] - distance, now[i + 1, RANGE] - distance
        if distance < math.inf and min(abs(left), abs(right)) > 0.1 + 0.03 * distance:
            empty = False
            for age in range(1, min(depth, 4) + 1):
                verdict = seen(sweeps, views, (newest - age) % len(sweeps), bearings, now[i, X], now[i, Y])
                empty = verdict >= SEEN_THROUGH or (empty and verdict != OCCUPIED)
                if verdict == OCCUPIED:
                    break
            memory[SPIKE, i] = empty
            counts[i * PARTS // len(now)] += empty
    share = 0.0
    for count in counts:
        share += min(count / len(now), 0.15 / PARTS)
    return share


@compiled
def dark_sector(
    now: Floats,
    last: Floats,
    view: View,
    bearings: Bearings,
    seconds: float,
    nearest: float,
    memory: Floats,
) -> tuple[float, float]:
    """The most radians in one dark run of sectors that have owed a return for a second, and for four.

    `view` is the newest sweep's pose in the frame of the one before, as x, y, cos, sin. Returns within
    `nearest` owe nothing.
    """
    sectors = len(now)
    for i in range(sectors):
        memory[FRESH, i] = 0.0
    for i in range(1, sectors - 1):
        distance = last[i, RANGE]
        if (
            not nearest < distance < 0.8 * bearings[2]
            or not max(last[i - 1, RANGE], last[i + 1, RANGE]) < math.inf
            or last[i, MOVING]  # such as the ground, for the length of a bump
        ):
            continue
        j = sector_of(bearing(*moved_back(view, last[i, X], last[i, Y])), bearings)
        if 0 < j < sectors - 1 and now[j - 1, RANGE] == now[j, RANGE] == now[j + 1, RANGE] == math.inf:
            memory[FRESH, j] = (memory[REACH, j] > 0.0) * (1.0 if distance < LEVEL or seconds < 0.3 else 0.6)
    soon = long = 0.0
    start = 0
    for end in range(sectors + 1):
        if end < sectors and not now[end, RANGE] < math.inf:
            continue
        # A person who walks off before an empty background darkens few sectors at a time; a jammer, all.
        fresh = 0.0
        for i in range(start, end):
            fresh += memory[FRESH, i]
        debt = 1.0 if fresh * bearings[1] > SUDDEN else 0.2
        owed = owed_long = 0.0
        for i in range(start, end):
            memory[OWED, i] = max(memory[OWED, i], debt * memory[FRESH, i])
            if memory[OWED, i]:
                memory[DARK_FOR, i] += min(seconds, 0.3)
                owed += memory[OWED, i] * (1.0 < memory[DARK_FOR, i] < 30.0)
                owed_long += memory[OWED, i] * (4.0 < memory[DARK_FOR, i] < 30.0)
        soon, long, start = max(soon, owed), max(long, owed_long), end + 1
        if end < sectors:
            memory[OWED, end] = memory[DARK_FOR, end] = 0.0
    return soon * bearings[1], long * bearings[1]


@compiled
def riding(now: Floats, width: float, seconds: float, memory: Floats) -> float:
    """The widest object, in metres, that has kept its place before the scanner while the world went by."""
    widest = covered = 0.0
    end = -9
    for i in range(len(now)):
        distance = now[i, RANGE]
        if not abs(distance - memory[ANCHOR, i]) < 0.05 or distance > 6.0:
            memory[ANCHOR, i], memory[RIDDEN, i] = distance, 0.0
            continue
        # An escort wanders, and a forgery does not.
        memory[ANCHOR, i] += 0.015 * (distance - memory[ANCHOR, i])
        if now[i, MOVING]:
            memory[RIDDEN, i] = min(memory[RIDDEN, i] + min(seconds, 0.3), 3.0)
        else:
            memory[RIDDEN, i] = max(memory[RIDDEN, i] - 0.25 * seconds, 0.0)
        if memory[RIDDEN, i] > 1.5:
            covered = distance * width + (covered if i - end <= 3 else 0.0)
            widest, end = max(widest, covered), i
    return widest
