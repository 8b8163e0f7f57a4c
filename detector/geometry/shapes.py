"""The shape of an object in a sweep. `members` are the sectors of its returns, in order."""

import math

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import RANGE, X, Y

CLOSE = 2.5  # metres


@compiled
def ramp(value: float, none: float, whole: float) -> float:
    """From 0 at `none` to 1 at `whole`."""
    return min(max((value - none) / (whole - none), 0.0), 1.0)


@compiled
def bulge(sweep: Floats, members: Floats) -> float:
    """How far the middle return lies off the line through the two ends."""
    first, middle, last = int(members[0]), int(members[len(members) // 2]), int(members[-1])
    x, y = sweep[last, X] - sweep[first, X], sweep[last, Y] - sweep[first, Y]
    across = x * (sweep[middle, Y] - sweep[first, Y]) - y * (sweep[middle, X] - sweep[first, X])
    return float(abs(across)) / math.hypot(x, y)


@compiled
def smoothness(sweep: Floats, members: Floats) -> float:
    """1 for a solid, down to 0.6 for what is ragged like a bush, which beams hit only by luck."""
    bends = 0.0
    for place in range(1, len(members) - 1):
        before, at, after = int(members[place - 1]), int(members[place]), int(members[place + 1])
        bends += 2 * abs(sweep[before, RANGE] + sweep[after, RANGE] - 2 * sweep[at, RANGE]) / (after - before)
    return 1 - 0.4 * ramp(bends / max(len(members) - 2, 1), 0.035, 0.065)


@compiled
def nearness(distance: float) -> float:
    """A pitching scanner lifts its plane onto or off things, and more so the further they are."""
    return min(1.0, math.pow(CLOSE / distance, 2.5))


@compiled
def surface_end(sweep: Floats, start: int, way: int, x: float, y: float, reach: float) -> int:
    """The last sector of the surface that runs from one sector in one direction, within `reach` of x, y."""
    end = start
    for beyond in range(start + way, len(sweep) if way > 0 else -1, way):
        joined = math.hypot(sweep[beyond, X] - sweep[end, X], sweep[beyond, Y] - sweep[end, Y]) < 0.2
        if not (joined and math.hypot(sweep[beyond, X] - x, sweep[beyond, Y] - y) < reach):
            break
        end = beyond
    return end


@compiled
def continues(sweep: Floats, edge: int, way: int) -> bool:
    """Whether a surface goes on beyond an object's edge."""
    for beyond in range(edge + way, edge + 4 * way, way):
        if (
            0 <= beyond < len(sweep)
            and math.hypot(sweep[beyond, X] - sweep[edge, X], sweep[beyond, Y] - sweep[edge, Y]) < 0.25
        ):
            return True
    return False
