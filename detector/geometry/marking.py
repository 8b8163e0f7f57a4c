"""Marks the returns that are new, and those that are lost, since the sweeps before."""

import math

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import (
    LEVEL,
    MOVING,
    NO_RETURN,
    OCCUPIED,
    RANGE,
    SEEN_THROUGH,
    Bearings,
    X,
    Y,
    moved,
    moved_back,
    seen,
    sight,
    view_of,
)

NEAREST, FARTHEST = 0.3, 6.0
APPEARED, VANISHED, WENT_DARK = 1, 2, 3
LIT_UP = 4  # it appeared where there had been no return
_UNPROVEN = -1  # its place has only just come into view


@compiled
def _receded(now: Floats, bearings: Bearings, x: float, y: float) -> bool:
    """Whether there is a return just behind a place, as when something starts to move away."""
    further = 1 + 0.2 / math.hypot(x, y)
    return sight(now, bearings, x * further, y * further) == OCCUPIED


@compiled
def _join_unproven(now: Floats, marks: Floats) -> None:
    """What is unproven is new too where it continues a new object, as one at a corner does."""
    for way in (1, -1):
        run = 0
        for i in range(0 if way > 0 else len(now) - 1, len(now) if way > 0 else -1, way):
            if marks[i, 0] == _UNPROVEN and run >= 3 and abs(now[i, RANGE] - now[i - way, RANGE]) < 0.1:
                marks[i, 0] = marks[i - way, 0]
            run = run + 1 if marks[i, 0] > 0 else 0
    for i in range(len(now)):
        marks[i, 0] = max(marks[i, 0], 0.0)


@compiled
def mark_changes(
    sweeps: Floats, views: Floats, newest: int, depth: int, bearings: Bearings, reach: Floats, marks: Floats
) -> float:
    """Mark the newest sweep's new returns in marks[0], and the lost ones of the sweep before in marks[1].

    A mark is its kind, x and y in the newest frame, and the width that it covers. `views` holds, for
    each sweep, the newest one's pose in its frame as x, y, cos, sin. The result is the share of
    returns that contradict the other sweep.
    """
    ring = len(sweeps)
    before = (newest - 1) % ring
    now, last = sweeps[newest], sweeps[before]
    slot = (newest - min(depth, 4)) % ring
    older, to_older, to_last = sweeps[slot], view_of(views, slot), view_of(views, before)
    judged, contradicting = 20.0, 0.0
    for side in range(2):
        sweep = last if side else now
        for i in range(len(now)):
            distance = sweep[i, RANGE]
            if not NEAREST < distance < math.inf or reach[i] < 1.0:
                continue
            x, y = sweep[i, X], sweep[i, Y]
            if side:
                x, y = moved_back(to_last, x, y)
            marks[side, i, 1], marks[side, i, 2], marks[side, i, 3] = x, y, distance * bearings[1]
            verdict = sight(now, bearings, x, y) if side else sight(last, bearings, *moved(to_last, x, y))
            if distance < LEVEL:
                judged += OCCUPIED <= verdict <= SEEN_THROUGH
                contradicting += verdict == SEEN_THROUGH
            if distance > FARTHEST + 1.0:
                if not side:
                    now[i, MOVING] = verdict >= SEEN_THROUGH
                continue
            if verdict < SEEN_THROUGH:
                if not side and i % 2 and sight(older, bearings, *moved(to_older, x, y)) == SEEN_THROUGH:
                    now[i, MOVING] = now[i - 1, MOVING] = 1.0
                continue
            sweep[i, MOVING] = 1.0
            empty = occupied = 0
            for age in range(2, depth + 1):
                earlier = seen(sweeps, views, (newest - age) % ring, bearings, x, y)
                empty += earlier >= SEEN_THROUGH
                occupied += earlier == OCCUPIED
            if distance > FARTHEST:
                continue
            if not side and occupied == 0:
                marks[0, i, 0] = _UNPROVEN if empty < 2 else LIT_UP if verdict == NO_RETURN else APPEARED
            elif side and occupied >= 3 and empty == 0 and not _receded(now, bearings, x, y):
                marks[1, i, 0] = WENT_DARK if verdict == NO_RETURN else VANISHED
    _join_unproven(now, marks[0])
    return contradicting / judged


@compiled
def moving_near(sweep: Floats, marks: Floats, x: float, y: float, radius: float) -> float:
    width = 0.0
    for i in range(len(sweep)):
        if sweep[i, MOVING] and (marks[i, 1] - x) ** 2 + (marks[i, 2] - y) ** 2 < radius * radius:
            width += marks[i, 3]
    return width
