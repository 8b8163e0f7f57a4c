"""A few sweeps from each of the last seconds, to tell whether a change has happened before."""

from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.sweep import (
    KEEN,
    OCCUPIED,
    RANGE,
    SEEN_THROUGH,
    Bearings,
    moved,
    moved_back,
    sight_within,
    view_from,
)

KEPT, SPACING = 24, 0.35  # sweeps, and the least seconds between them
# A kept sweep is its ranges, and a row of where and when it was taken.
POSE_X, POSE_Y, POSE_YAW, AGE = range(4)
ROW = 4


@compiled
def keep(now: Floats, pose: Pose, seconds: float, ranges: Floats, taken: Floats) -> None:
    for slot in range(KEPT):
        taken[slot, AGE] += seconds
    if taken[:, AGE].min() >= SPACING:
        slot = int(taken[:, AGE].argmax())
        taken[slot, POSE_X], taken[slot, POSE_Y], taken[slot, POSE_YAW] = pose
        taken[slot, AGE] = 0.0
        for i in range(len(now)):
            ranges[slot, i, RANGE] = now[i, RANGE]


@compiled
def precedents(
    ranges: Floats, taken: Floats, bearings: Bearings, pose: Pose, x: float, y: float, empty: bool
) -> int:
    """How many kept sweeps found a place empty, or else occupied. It is given from a scanner at `pose`."""
    x, y = moved(view_from(*pose), x, y)
    count = 0
    for slot in range(KEPT):
        view = view_from(taken[slot, POSE_X], taken[slot, POSE_Y], taken[slot, POSE_YAW])
        then_x, then_y = moved_back(view, x, y)
        verdict = sight_within(ranges[slot], bearings, then_x, then_y, 1.0 if empty else KEEN)
        count += verdict >= SEEN_THROUGH if empty else verdict == OCCUPIED
    return count
