"""Tries small changes by how still their surroundings are.

A leg, a door's edge or a table top at the scanner's height changes as much as a small forgery does. But
it has done so before, or goes on changing, or has moving company. A forgery comes alone, whole and once.
"""

import math

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry import archive
from corrobot.detector.geometry.shapes import ramp, surface_end
from corrobot.detector.geometry.sweep import (
    HIDDEN,
    KEEN,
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
    sight_within,
    view_of,
)

NEAREST, FARTHEST = 0.6, 3.2  # metres from the scanner
SMALLEST, SMALL = 0.08, 0.16  # metres wide
AROUND = 0.8  # metres within which other changes are company
STEP = 0.45  # metres that someone may come in one sweep
LEGS = 0.6  # metres over which a surface is followed: legs end well within that
WOBBLE = 0.2  # metres that a forgery may shift between sweeps, since its maker's pose is not ours
FRINGE = 0.06  # metres beyond an object's width in which returns are still its own
TRIAL = 0.55  # seconds, and four sweeps
# A trial is a row. Its place is in the newest sweep's frame, and BEFORE is the last sweep without the change.
# A free row is all zeros.
LOST, WIDTH, SURE, PLACE_X, PLACE_Y, FIRST, LAST, COVERED, BEFORE = range(9)
SWEEPS, WAITED, SHOWN, STIR, LEAST, MOST, DECIDED = range(9, 16)
ROW = 16
MOST_TRIALS = 6


@compiled
def enter(
    trials: Floats, lost: int, width: float, sure: float, x: float, y: float, members: Floats, covered: float
) -> None:
    """Put a change on trial. `sure`, from 0 to 1, is what its shape leaves of it."""
    if width > SMALLEST and sure > 0.3 and NEAREST < math.hypot(x, y) < FARTHEST:
        for trial in trials:
            if not trial[WIDTH]:
                trial[LOST], trial[WIDTH], trial[SURE], trial[COVERED] = lost, width, sure, covered
                trial[PLACE_X], trial[PLACE_Y], trial[FIRST], trial[LAST] = x, y, members[0], members[-1]
                trial[LEAST] = trial[MOST] = 1.0
                return


@compiled
def _apart(trial: Floats, x: float, y: float) -> float:
    return math.sqrt((x - trial[PLACE_X]) ** 2 + (y - trial[PLACE_Y]) ** 2)


@compiled
def _stir(
    trial: Floats, sweeps: Floats, views: Floats, slot: int, other: int, bearings: Bearings, spared: float
) -> float:
    """The width of one sweep's returns around a change, beyond `spared`, that another sweep saw through."""
    sweep, width = sweeps[slot], 0.0
    for i in range(len(sweep)):
        x, y = moved_back(view_of(views, slot), sweep[i, X], sweep[i, Y])
        if spared <= _apart(trial, x, y) < AROUND:
            x, y = moved(view_of(views, other), x, y)
            if sight_within(sweeps[other], bearings, x, y, KEEN) >= SEEN_THROUGH:
                width += sweep[i, RANGE] * bearings[1]
    return width


@compiled
def _find(
    trial: Floats, sweeps: Floats, views: Floats, newest: int, bearings: Bearings, x: float, y: float
) -> float:
    """Move a new object's place onto its returns, and give their width. If it rides along, it is at x, y."""
    now, nearest, middle_x, middle_y = sweeps[newest], WOBBLE, 0.0, 0.0
    for i in range(len(now)):
        at_x, at_y = now[i, X], now[i, Y]
        apart = min(_apart(trial, at_x, at_y), math.sqrt((at_x - x) ** 2 + (at_y - y) ** 2))
        if apart < nearest and seen(sweeps, views, int(trial[BEFORE]), bearings, at_x, at_y) != OCCUPIED:
            nearest, middle_x, middle_y = apart, at_x, at_y
    if nearest == WOBBLE:
        return 0.0
    trial[PLACE_X], trial[PLACE_Y] = middle_x, middle_y
    covered = 0.0
    for _ in range(2):
        covered = sum_x = sum_y = 0.0
        for i in range(len(now)):
            if _apart(trial, now[i, X], now[i, Y]) < trial[WIDTH] / 2 + FRINGE:
                width = now[i, RANGE] * bearings[1]
                covered, sum_x, sum_y = covered + width, sum_x + width * now[i, X], sum_y + width * now[i, Y]
        trial[PLACE_X], trial[PLACE_Y] = sum_x / covered, sum_y / covered
    return covered


@compiled
def _hides_legs(trial: Floats, sweeps: Floats, views: Floats, newest: int, bearings: Bearings) -> bool:
    """Whoever steps towards the scanner hides the place that they left."""
    last, view = sweeps[int(trial[BEFORE])], view_of(views, int(trial[BEFORE]))
    for i in range(len(last)):
        x, y = moved_back(view, last[i, X], last[i, Y])
        if _apart(trial, x, y) < STEP and sight_within(sweeps[newest], bearings, x, y, KEEN) == HIDDEN:
            x, y = last[i, X], last[i, Y]
            first, end = surface_end(last, i, -1, x, y, LEGS), surface_end(last, i, 1, x, y, LEGS)
            if math.hypot(last[end, X] - last[first, X], last[end, Y] - last[first, Y]) < 0.75 * LEGS:
                return True
    return False


@compiled
def look_back(
    trial: Floats,
    sweeps: Floats,
    views: Floats,
    newest: int,
    depth: int,
    bearings: Bearings,
    pose: Pose,
    kept: Floats,
    taken: Floats,
) -> None:
    """Hold a change that has just come against the sweeps before it, and against the archive."""
    ring, lost = len(sweeps), trial[LOST] > 0
    trial[BEFORE] = before = (newest - 1) % ring
    present, absent = (before, newest) if lost else (newest, before)
    trial[STIR] = 2 * _stir(trial, sweeps, views, absent, present, bearings, 0.0)
    oldest = min(depth, 5)
    trial[STIR] += _stir(trial, sweeps, views, before, (newest - oldest) % ring, bearings, 0.0)
    for age in range(2, oldest + 1):
        trial[STIR] += _stir(trial, sweeps, views, (newest - age) % ring, before, bearings, 0.0)
    precedents = points = 0
    for i in range(int(trial[FIRST]), int(trial[LAST]) + 1):
        x, y = moved_back(view_of(views, present), sweeps[present, i, X], sweeps[present, i, Y])
        if _apart(trial, x, y) < min(trial[WIDTH], 2 * SMALL):
            precedents += archive.precedents(kept, taken, bearings, pose, x, y, lost)
            points += 1
    trial[SURE] *= ramp(precedents / points, 2.0, 0.3) if points else 0.0
    if not lost:
        found = _find(trial, sweeps, views, newest, bearings, trial[PLACE_X], trial[PLACE_Y])
        trial[COVERED] = max(trial[COVERED], found)
        trial[SURE] *= 0.5 if _hides_legs(trial, sweeps, views, newest, bearings) else 1.0


@compiled
def _still_lost(trial: Floats, sweeps: Floats, views: Floats, newest: int, bearings: Bearings) -> float:
    """The share of a gap that is still empty, or NaN where it is out of sight."""
    before, empty, visible = int(trial[BEFORE]), 0, 0
    for i in range(int(trial[FIRST]), int(trial[LAST]) + 1):
        x, y = moved_back(view_of(views, before), sweeps[before, i, X], sweeps[before, i, Y])
        verdict = sight(sweeps[newest], bearings, x, y)
        empty, visible = empty + (verdict >= SEEN_THROUGH), visible + (verdict >= OCCUPIED)
    return empty / visible if visible > (trial[LAST] - trial[FIRST]) / 2 else math.nan


@compiled
def _still_there(
    trial: Floats, sweeps: Floats, views: Floats, newest: int, bearings: Bearings, x: float, y: float
) -> float:
    """A new object's width as a share of its first, or NaN where it is leaving the view."""
    covered = _find(trial, sweeps, views, newest, bearings, x, y)
    x, y = trial[PLACE_X], trial[PLACE_Y]
    # One beam more is the luck of where they fall.
    covered = min(covered, max(covered - math.hypot(x, y) * bearings[1], trial[COVERED]))
    share = covered / trial[COVERED]
    aside = trial[WIDTH] / 2 / math.hypot(x, y)
    left = sight(sweeps[newest], bearings, x - aside * y, y + aside * x)
    right = sight(sweeps[newest], bearings, x + aside * y, y - aside * x)
    return math.nan if min(left, right) < OCCUPIED and share < 0.7 else float(share)


@compiled
def _hear(
    trial: Floats, sweeps: Floats, views: Floats, newest: int, bearings: Bearings, seconds: float
) -> None:
    """Hold a change against one more sweep."""
    ring, before, lost = len(sweeps), int(trial[BEFORE]), trial[LOST]
    x, y = trial[PLACE_X], trial[PLACE_Y]
    trial[PLACE_X], trial[PLACE_Y] = moved_back(view_of(views, (newest - 1) % ring), x, y)
    if lost:
        share = _still_lost(trial, sweeps, views, newest, bearings)
    else:
        share = _still_there(trial, sweeps, views, newest, bearings, x, y)
    if not math.isnan(share):
        trial[SHOWN] += 1
        trial[LEAST], trial[MOST] = min(trial[LEAST], share), max(trial[MOST], share)
        own = 0.0 if lost else trial[WIDTH] / 2 + 0.08
        trial[STIR] += _stir(trial, sweeps, views, newest, before, bearings, own)
        if lost:  # half, since a moving robot also comes to see more of a forged gap
            trial[STIR] += _stir(trial, sweeps, views, (before + 1) % ring, newest, bearings, 0.0) / 2
    trial[SWEEPS] += 1
    trial[WAITED] += seconds
    over = trial[WAITED] > TRIAL or math.isnan(share) or trial[SWEEPS] == ring - 2
    trial[DECIDED] = over and trial[SWEEPS] >= 4


@compiled
def verdict(trial: Floats) -> float:
    """A change's width, less for each doubt. Doubts weigh more against a wide one."""
    sure = trial[SURE] * trial[DECIDED] * ramp(trial[STIR], 0.35, 0.05) * ramp(trial[SHOWN], 0.0, 2.0)
    sure *= (1 - 0.55 * ramp(trial[LEAST], 0.65, 0.3)) * (1 - 0.5 * ramp(trial[MOST], 1.25, 1.7))
    return float(trial[WIDTH] * sure ** max(trial[WIDTH] / SMALL, 1.0))


@compiled
def go_on(
    trials: Floats,
    sweeps: Floats,
    views: Floats,
    newest: int,
    bearings: Bearings,
    seconds: float,
    out: Floats,
) -> None:
    """Add a sweep to each trial. `out` gets the widest new object and the widest gap just decided."""
    for trial in trials:
        if trial[DECIDED]:
            trial[:] = 0.0
        elif trial[WIDTH]:
            _hear(trial, sweeps, views, newest, bearings, seconds)
            out[int(trial[LOST])] = max(out[int(trial[LOST])], verdict(trial))
