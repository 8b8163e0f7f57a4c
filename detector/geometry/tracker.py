"""One scanner's recent past, and the step that adds a sweep to it."""

import math

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import Cloud, Scan
from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry import beams, changes
from corrobot.detector.geometry.matching import find_normals, match
from corrobot.detector.geometry.sweep import (
    COLUMNS,
    MOVING,
    RANGE,
    Bearings,
    Grid,
    X,
    Y,
    compose,
    fill_from_cloud,
    fill_from_scan,
    invert,
)

HISTORY = 10  # sweeps
LONGEST_STEP = 1.5  # seconds between sweeps; after more, the past is forgotten

# What a step measures. Motion is the scanner's own, since the sweep before.
FORWARD, LEFT, TURN, MATCHED, FACING, FIT, RETURNS, CLOSENESS, CONTRADICTED = range(9)
HEADING, PACE, SPIKES, DARK, DARK_LASTING, RIDING, WIDTHS = range(9, 16)
MEASURES = WIDTHS + 6
# What the next step needs.
_NEWEST, _DEPTH, _KEY, _KEY_AGE, _USUAL_FIT, _SECONDS, _VELOCITY = range(7)


@compiled
def _pose(poses: Floats, slot: int) -> Pose:
    return poses[slot, 0], poses[slot, 1], poses[slot, 2]


@compiled
def _locate(
    sweeps: Floats,
    poses: Floats,
    state: Floats,
    bearings: Bearings,
    wheels: Pose,
    coasting: Pose,
    seconds: float,
    out: Floats,
) -> Pose:
    """The newest sweep's motion. The wheels are only a first guess, since they may be the liar."""
    newest, key = int(state[_NEWEST]), int(state[_KEY])
    start = compose(invert(_pose(poses, key)), _pose(poses, (newest - 1) % HISTORY))
    # One step's direction is mostly noise when the robot stands, so the LiDAR's is smoothed.
    out[PACE] = math.hypot(state[_VELOCITY], state[_VELOCITY + 1])
    rolling = math.hypot(wheels[0], wheels[1]) > 0.3 * out[PACE] * seconds
    out[HEADING] = (
        math.atan2(wheels[1], wheels[0]) if rolling else math.atan2(state[_VELOCITY + 1], state[_VELOCITY])
    )
    heading = start[2] + out[HEADING]
    best, best_fit, best_count, best_facing = compose(start, wheels), 0.0, 0.0, 0.0
    for attempt in range(6):
        guess = wheels if attempt == 0 else coasting
        if attempt >= 2:
            guess = (coasting[0], coasting[1], coasting[2] + (0.12, -0.12, 0.3, -0.3)[attempt - 2])
        pose, fit, count, facing = match(
            sweeps[key], sweeps[newest], bearings, compose(start, guess), heading
        )
        if count > best_count * 1.1:
            best, best_fit, best_count, best_facing = pose, fit, count, facing
        if best_fit > state[_USUAL_FIT] - (0.06 if attempt == 0 else 0.2):
            break
    state[_USUAL_FIT] += 0.1 * (best_fit - state[_USUAL_FIT])
    out[FIT], out[FACING] = best_fit, best_facing
    out[MATCHED] = best_fit > 0.45 and best_count > 15
    motion = compose(invert(start), best) if out[MATCHED] else wheels
    for axis in range(2):
        state[_VELOCITY + axis] += min(2 * seconds, 0.6) * (motion[axis] / seconds - state[_VELOCITY + axis])
    return motion


@compiled
def _step(
    sweeps: Floats,
    poses: Floats,
    state: Floats,
    frames: Floats,
    followed: Floats,
    memory: Floats,
    bearings: Bearings,
    wheels: Pose,
    seconds: float,
    out: Floats,
) -> None:
    newest = int(state[_NEWEST])
    before = (newest - 1) % HISTORY
    now, last = sweeps[newest], sweeps[before]
    stretch = min(seconds / state[_SECONDS], 2.0)
    coasting = (out[FORWARD] * stretch, out[LEFT] * stretch, out[TURN] * stretch)
    if math.isnan(wheels[0]):
        wheels = coasting
    dark_before = out[DARK]
    for column in range(MEASURES):
        out[column] = 0.0
    for i in range(len(now)):
        now[i, MOVING] = 0.0
        if now[i, RANGE] < math.inf:
            memory[beams.REACH, i] = max(memory[beams.REACH, i], now[i, RANGE])
            out[RETURNS] += 1 / len(now)
            out[CLOSENESS] += 1 / (1 + now[i, RANGE]) / len(now)
    motion, depth = (0.0, 0.0, 0.0), 0
    if seconds < LONGEST_STEP:
        motion = _locate(sweeps, poses, state, bearings, wheels, coasting, seconds, out)
        depth = min(int(state[_DEPTH]) + 1, HISTORY - 1)
    pose = compose(_pose(poses, before), motion)
    poses[newest, 0], poses[newest, 1], poses[newest, 2] = pose
    out[FORWARD], out[LEFT], out[TURN] = motion
    frames[changes.BY_LIDAR, 0], frames[changes.BY_LIDAR, 1], frames[changes.BY_LIDAR, 2] = pose
    rolled = compose(_pose(frames, changes.BY_WHEELS), wheels)
    frames[changes.BY_WHEELS, 0], frames[changes.BY_WHEELS, 1], frames[changes.BY_WHEELS, 2] = rolled

    changes.keep_following(now, bearings, seconds, frames, followed)
    if depth:
        views = np.empty((HISTORY, 4))
        for slot in range(HISTORY):
            x, y, turn = compose(invert(_pose(poses, slot)), pose)
            views[slot, 0], views[slot, 1], views[slot, 2], views[slot, 3] = (
                x,
                y,
                math.cos(turn),
                math.sin(turn),
            )
        out[DARK], out[DARK_LASTING] = beams.dark_sector(now, last, views[before], bearings, seconds, memory)
        if out[DARK] < dark_before - beams.SUDDEN:
            depth = 1  # what a dark sector hid is not new when it clears
        marks = np.zeros((2, len(now), 4))
        reach = memory[beams.REACH]
        out[CONTRADICTED] = changes.mark_changes(sweeps, views, newest, depth, bearings, reach, marks)
        if out[MATCHED]:
            changes.start_following(now, last, marks, seconds, frames, followed)
        out[SPIKES] = beams.spikes(sweeps, views, newest, depth, bearings, memory)
        out[RIDING] = beams.riding(now, bearings[1], seconds, memory)
    changes.widest(followed, out[WIDTHS:])

    # Matching against an older sweep drifts less, and tells what moves from what stands.
    away = compose(invert(_pose(poses, int(state[_KEY]))), pose)
    state[_KEY_AGE] += 1
    if math.hypot(away[0], away[1]) > 0.2 or abs(away[2]) > 0.1 or state[_KEY_AGE] > 5 or out[FIT] < 0.6:
        find_normals(now, bearings[1])
        state[_KEY], state[_KEY_AGE] = newest, 0
    state[_NEWEST], state[_DEPTH], state[_SECONDS] = (newest + 1) % HISTORY, depth * out[MATCHED], seconds


class Tracker:
    def __init__(self, grid: Grid, level: Floats) -> None:
        self.grid = grid
        self._level = level
        self._sweeps = np.zeros((HISTORY, grid.sectors, COLUMNS))
        self._poses = np.zeros((HISTORY, 3))
        self._state = np.array([0.0, 0.0, 0.0, 0.0, 0.8, 1.0, 0.0, 0.0])
        self._frames = np.zeros((3, 3))
        self._followed = np.zeros((changes.MOST_FOLLOWED, changes.ROW))
        self._memory = np.zeros((beams.ROWS, grid.sectors))
        self._measures = np.zeros(MEASURES)
        self.sweep: Floats = self._sweeps[0]

    def step(self, scan: Scan | Cloud, wheels: Pose | None, seconds: float) -> Floats:
        """Measure a scan, given the scanner's motion by the wheels. The result is overwritten by the next."""
        self.sweep = sweep = self._sweeps[int(self._state[_NEWEST])]
        bearings = self.grid.bearings
        if isinstance(scan, Scan):
            fan = (scan.angle_min, scan.angle_increment, scan.range_min, scan.range_max)
            fill_from_scan(sweep, bearings, _frozen(scan.ranges), fan)
        else:
            fill_from_cloud(sweep, bearings, _frozen(scan.points), self._level)
        _step(
            self._sweeps,
            self._poses,
            self._state,
            self._frames,
            self._followed,
            self._memory,
            bearings,
            wheels or (math.nan, 0.0, 0.0),
            seconds,
            self._measures,
        )
        return self._measures

    def points(self) -> Floats:
        returns: Floats = self.sweep[np.isfinite(self.sweep[:, RANGE])][:, [X, Y]]
        return returns

    def changed_points(self, kind: int) -> Floats:
        """The widest followed change of a kind, in the scanner's frame."""
        rows = self._followed
        widths = rows[:, changes.WIDTH] * (rows[:, changes.KIND] == kind) * (rows[:, changes.SHOWN] > 0)
        row = int(widths.argmax())
        frame = max(int(rows[row, changes.SHOWN]) - 1, 0)
        x, y, yaw = self._frames[frame].tolist()
        points = [changes.sample_in_view(rows, row, frame, i, (x, y, yaw)) for i in range(changes.SAMPLES)]
        return np.array(points if widths[row] else np.empty((0, 2)))

    def flagged_points(self, flag: int) -> Floats:
        """The returns of the sectors that one row of the memory flags. Dark ones are drawn at 1 m."""
        flagged = np.flatnonzero(self._memory[flag] > 0.5)
        angles = self.grid.bearings[0] + flagged * self.grid.bearings[1]
        ranges = np.nan_to_num(self.sweep[flagged, RANGE], nan=1.0, posinf=1.0)
        return np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles)])


def _frozen(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """One array type for numba, which would compile again for writable or unaligned ones."""
    flags = values.flags
    view = values.view() if flags.aligned and flags.c_contiguous else values.copy()
    view.flags.writeable = False
    return view
