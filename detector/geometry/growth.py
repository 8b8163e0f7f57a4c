"""Things that start as a speck in open space, and grow where they stand."""

import math

import numpy as np

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.shapes import bulge, nearness, smoothness, surface_end
from corrobot.detector.geometry.sweep import (
    MOVING,
    RANGE,
    Bearings,
    X,
    Y,
    bearing,
    moved,
    moved_back,
    sector_of,
    view_from,
)

CLEAR = 0.25  # metres from a new speck to the nearest old return
REACH = 0.75  # metres from its start, within which an object is measured
SPURT = 0.2  # metres: more growth in one sweep is something else that has come up
LONGEST = 20.0  # seconds
# A speck is a row: its place by scan matching, how far its returns extend, and its last widths.
PLACE_X, PLACE_Y, AGE, MISSED, EXTENT, WIDTHS = range(6)
ROW = WIDTHS + 3
MOST_SPECKS = 6


@compiled
def plant(specks: Floats, x: float, y: float, extent: float, pose: Floats) -> None:
    """Watch a place, given in the frame of a scanner at `pose`. Older specks keep their rows."""
    if math.hypot(x, y) > 3.5:
        return
    for speck in specks:
        if not speck[AGE]:
            speck[:] = 0.0
            speck[PLACE_X], speck[PLACE_Y] = moved(view_from(pose[0], pose[1], pose[2]), x, y)
            speck[AGE], speck[EXTENT] = 1e-6, extent
            return


@compiled
def in_view(speck: Floats, pose: Floats) -> tuple[float, float]:
    return moved_back(view_from(pose[0], pose[1], pose[2]), speck[PLACE_X], speck[PLACE_Y])


@compiled
def _width(now: Floats, bearings: Bearings, speck: Floats, pose: Floats) -> float:
    """Of the object that covers a speck. It is -1 if there is none, and infinite if something walked up."""
    x, y = in_view(speck, pose)
    distance, centre = math.hypot(x, y), sector_of(bearing(x, y), bearings)
    if not 2 <= centre < len(now) - 2:
        return -1.0
    found = -1
    for offset in (0, -1, 1, -2, 2):
        if found < 0 and -0.12 < distance - now[centre + offset, RANGE] < 0.55:
            found = centre + offset
    if found < 0:
        return -1.0
    first, last = surface_end(now, found, -1, x, y, REACH), surface_end(now, found, 1, x, y, REACH)
    width = (last - first + 1) * bearings[1] * now[found, RANGE]
    if distance - now[found, RANGE] > width / 2 + 0.12:
        return -1.0  # another thing stands before it
    extent = math.hypot(now[last, X] - now[first, X], now[last, Y] - now[first, Y])
    if extent > speck[EXTENT] + SPURT:
        return math.inf
    speck[EXTENT] = max(speck[EXTENT], extent)
    around = int((REACH + 0.3) / (distance * bearings[1]))
    for i in range(max(centre - around, 0), min(centre + around, len(now))):
        beside = not first - 1 <= i <= last + 1 and now[i, MOVING]
        if beside and math.hypot(now[i, X] - x, now[i, Y] - y) < width / 2 + 0.4:
            return math.inf
    if last - first < 2:
        return 0.0
    members = np.arange(first, last + 1.0)
    # The edge of a table or a wall, just as high as the scanner, grows too. But it is flat.
    roundness = min(bulge(now, members) / (0.2 * width), 1.0)
    return float(width * roundness * smoothness(now, members) ** 2 * nearness(distance))


@compiled
def watch(now: Floats, bearings: Bearings, seconds: float, pose: Floats, specks: Floats) -> float:
    """The greatest width that any speck has held over the last sweeps."""
    widest = 0.0
    for speck in specks:
        if not speck[AGE]:
            continue
        width = _width(now, bearings, speck, pose)
        speck[AGE] += seconds
        speck[MISSED] = speck[MISSED] + 1 if width < 0 else max(speck[MISSED] - 0.25, 0.0)
        speck[WIDTHS], speck[WIDTHS + 1], speck[WIDTHS + 2] = speck[WIDTHS + 1], speck[WIDTHS + 2], width
        if width == math.inf or speck[MISSED] > 1 or speck[AGE] > LONGEST:
            speck[:] = 0.0
        widest = max(widest, speck[WIDTHS:].min())
    return widest
