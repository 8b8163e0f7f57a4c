"""One scanner's recent past, and the step that adds a sweep to it."""

import math

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import Cloud, Scan
from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry import archive, beams, changes, following, growth, marking, stillness
from corrobot.detector.geometry.matching import find_normals, match
from corrobot.detector.geometry.shapes import ramp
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
    view_from,
    view_of,
)

HISTORY = 10  # sweeps
CONSTRAINING = 6.0  # fitting returns that must face the direction of travel, over the last sweeps
STANDING = 0.05  # m/s or rad/s, up to which a robot stands
LOADING = 0.8  # metres within which things are put on a standing robot, and lifted off
SETTLING = 2.0  # seconds after a jolt in which changes count half; for the first, it is SHAKEN
LONGEST_STEP = 1.5  # seconds between sweeps; after more, the past is forgotten

# What a step measures. Motion is the scanner's own, since the sweep before.
FORWARD, LEFT, TURN, MATCHED, CONSTRAINED, FIT, RETURNS, CLOSENESS, JUMPED = range(9)
HEADING, PACE, SHAKEN, SPIKES, DARK, DARK_LASTING, RIDING, GROWN, LONE, GAP, WIDTHS = range(9, 20)
MEASURES = WIDTHS + 6
# What the next step needs.
_NEWEST, _DEPTH, _KEY, _KEY_AGE, _USUAL_FIT, _SECONDS, _JOLTED, _FACING, _JUMP, _VELOCITY = range(10)


@compiled
def _pose(poses: Floats, slot: int) -> Pose:
    return poses[slot, 0], poses[slot, 1], poses[slot, 2]


@compiled
def _after_gap(state: Floats, seconds: float) -> bool:
    return bool(seconds > max(2.5 * state[_SECONDS], 0.45))


@compiled
def _unchanged(now: Floats, last: Floats) -> float:
    """The share of returns that have the range that they had."""
    same, returns = 0, 1
    for i in range(len(now)):
        same += abs(now[i, RANGE] - last[i, RANGE]) < 0.04
        returns += now[i, RANGE] < math.inf
    return same / returns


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
    if _unchanged(sweeps[newest], sweeps[(newest - 1) % HISTORY]) > max(best_fit, 0.9):
        # Among bushes, a frozen scan fits well enough wherever the wheels put it.
        pose, fit, count, facing = match(sweeps[key], sweeps[newest], bearings, start, heading)
        if count > best_count * 1.05:
            best, best_fit, best_count, best_facing = pose, fit, count, facing
    usual_fit = state[_USUAL_FIT]
    state[_USUAL_FIT] += 0.1 * (best_fit - usual_fit)
    state[_FACING] += 0.15 * (min(best_facing, 2 * CONSTRAINING) - state[_FACING])
    out[FIT], out[CONSTRAINED] = best_fit, min(2 * best_facing, state[_FACING]) >= CONSTRAINING
    # Over a gap in the scans the guess is far off, and a bare wall fits wherever it is put.
    least = max(usual_fit - 0.15, 0.45) if _after_gap(state, seconds) else 0.45
    out[MATCHED] = best_fit > least and best_count > 15
    motion = compose(invert(start), best) if out[MATCHED] else wheels
    for axis in range(2):
        state[_VELOCITY + axis] += min(2 * seconds, 0.6) * (motion[axis] / seconds - state[_VELOCITY + axis])
    return motion


@compiled
def _surprise(motion: Pose, guess: Pose) -> float:
    return math.hypot(motion[0] - guess[0], motion[1] - guess[1]) + abs(motion[2] - guess[2])


@compiled
def _trust(state: Floats, motion: Pose, wheels: Pose, coasting: Pose, seconds: float, fit: float) -> float:
    """From 0 to 1. A jolt that neither the wheels nor the last step foretold may be a false match."""
    jolt = min(_surprise(motion, wheels), _surprise(motion, coasting))
    jolted = jolt > min(0.45 * seconds, 0.1) + 0.05 * math.hypot(motion[0], motion[1]) / seconds
    state[_JOLTED] = SETTLING if jolted else state[_JOLTED] - seconds
    fit = max(fit, (fit + state[_USUAL_FIT]) / 2)  # a large new object spoils the fit itself
    return ramp(fit, 0.45, 0.7) * (0.5 if state[_JOLTED] > 0 else 1.0)


@compiled
def _step(
    sweeps: Floats,
    poses: Floats,
    state: Floats,
    frames: Floats,
    followed: Floats,
    specks: Floats,
    trials: Floats,
    kept: Floats,
    taken: Floats,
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
    comparable = seconds < LONGEST_STEP
    if math.isnan(wheels[0]):
        wheels, comparable = coasting, comparable and not _after_gap(state, seconds)
    dark_before, fit_before = out[DARK], out[FIT]
    for column in range(MEASURES):
        out[column] = 0.0
    for i in range(len(now)):
        now[i, MOVING] = 0.0
        if now[i, RANGE] < math.inf:
            memory[beams.REACH, i] = max(memory[beams.REACH, i], now[i, RANGE])
            out[RETURNS] += 1 / len(now)
            out[CLOSENESS] += 1 / (1 + now[i, RANGE]) / len(now)
    motion, depth = (0.0, 0.0, 0.0), 0
    if comparable:
        motion = _locate(sweeps, poses, state, bearings, wheels, coasting, seconds, out)
        depth = min(int(state[_DEPTH]) + 1, HISTORY - 1)
    pose = compose(_pose(poses, before), motion)
    poses[newest, 0], poses[newest, 1], poses[newest, 2] = pose
    out[FORWARD], out[LEFT], out[TURN] = motion
    frames[following.BY_LIDAR, 0], frames[following.BY_LIDAR, 1], frames[following.BY_LIDAR, 2] = pose
    rolled = compose(_pose(frames, following.BY_WHEELS), wheels)
    frames[following.BY_WHEELS, 0], frames[following.BY_WHEELS, 1], frames[following.BY_WHEELS, 2] = rolled

    following.keep_following(now, bearings, seconds, frames, followed)
    if depth:
        views = np.empty((HISTORY, 4))
        for slot in range(HISTORY):
            view = view_from(*compose(invert(_pose(poses, slot)), pose))
            views[slot, 0], views[slot, 1], views[slot, 2], views[slot, 3] = view
        loading = LOADING if out[PACE] < STANDING else marking.NEAREST
        out[DARK], out[DARK_LASTING] = beams.dark_sector(
            now, last, view_of(views, before), bearings, seconds, loading, memory
        )
        if out[DARK] < dark_before - beams.SUDDEN:
            depth = 1  # what a dark sector hid is not new when it clears
        marks = np.zeros((2, len(now), 4))
        reach = memory[beams.REACH]
        contradicted = marking.mark_changes(sweeps, views, newest, depth, bearings, reach, marks)
        # A cut to other scans has good matches before and after it. Losing track has not.
        out[JUMPED] = state[_JUMP] * (out[FIT] > 0.75 and contradicted < 0.15)
        state[_JUMP] = contradicted * (fit_before > 0.75 and seconds < 0.45)
        out[GROWN] = growth.watch(now, bearings, seconds, frames[following.BY_LIDAR], specks)
        stillness.go_on(trials, sweeps, views, newest, bearings, seconds, out[LONE:])
        if out[MATCHED]:
            trust = _trust(state, motion, wheels, coasting, seconds, out[FIT])
            out[SHAKEN] = state[_JOLTED] > SETTLING / 2
            changes.start_following(
                now, last, bearings, marks, seconds, loading, trust, frames, followed, specks, trials
            )
            for trial in trials:
                if trial[stillness.WIDTH] and not trial[stillness.SWEEPS]:
                    stillness.look_back(trial, sweeps, views, newest, depth, bearings, pose, kept, taken)
        out[SPIKES] = beams.spikes(sweeps, views, newest, depth, bearings, memory)
        out[RIDING] = beams.riding(now, bearings[1], seconds, memory)
    else:  # the poses before do not lead here
        trials[:] = 0.0
        kept[:] = 0.0
    archive.keep(now, pose, seconds, kept, taken)
    following.widest(followed, out[WIDTHS:])

    # Matching against an older sweep drifts less, and tells what moves from what stands.
    away = compose(invert(_pose(poses, int(state[_KEY]))), pose)
    state[_KEY_AGE] += 1
    stride = min(max(0.1 * (out[RETURNS] / (out[CLOSENESS] + 1e-9) - 1), 0.2), 1.5)  # by the scene's size
    if math.hypot(away[0], away[1]) > stride or abs(away[2]) > 0.1 or state[_KEY_AGE] > 5 or out[FIT] < 0.6:
        find_normals(now, bearings[1])
        state[_KEY], state[_KEY_AGE] = newest, 0
    state[_NEWEST], state[_DEPTH], state[_SECONDS] = (newest + 1) % HISTORY, depth * out[MATCHED], seconds


class Tracker:
    def __init__(self, grid: Grid, level: Floats) -> None:
        self.grid = grid
        self._level = level
        self._sweeps = np.zeros((HISTORY, grid.sectors, COLUMNS))
        self._poses = np.zeros((HISTORY, 3))
        self._state = np.array([0.0, 0.0, 0.0, 0.0, 0.8, 1.0, 0.0, CONSTRAINING, 0.0, 0.0, 0.0])
        self._frames = np.zeros((3, 3))
        self._followed = np.zeros((following.MOST_FOLLOWED, following.ROW))
        self._specks = np.zeros((growth.MOST_SPECKS, growth.ROW))
        self._trials = np.zeros((stillness.MOST_TRIALS, stillness.ROW))
        self._kept = np.zeros((archive.KEPT, grid.sectors, 1))
        self._taken = np.zeros((archive.KEPT, archive.ROW))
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
            self._specks,
            self._trials,
            self._kept,
            self._taken,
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
        widths = rows[:, following.WIDTH] * (rows[:, following.KIND] == kind) * (rows[:, following.SHOWN] > 0)
        row = int(widths.argmax())
        frame = max(int(rows[row, following.SHOWN]) - 1, 0)
        x, y, yaw = self._frames[frame].tolist()
        points = [
            following.sample_in_view(rows, row, frame, i, (x, y, yaw)) for i in range(following.SAMPLES)
        ]
        return np.array(points if widths[row] else np.empty((0, 2)))

    def grown_points(self) -> Floats:
        """The returns around the speck that has grown most."""
        speck = self._specks[self._specks[:, growth.WIDTHS :].min(axis=1).argmax()]
        return self._points_near(
            growth.in_view(speck, self._frames[following.BY_LIDAR]), speck[growth.EXTENT]
        )

    def tried_points(self, lost: bool) -> Floats:
        """The widest small change that has just been decided: its returns, or where they were."""
        trial = max(self._trials, key=lambda row: stillness.verdict(row) * (row[stillness.LOST] == lost))
        if not trial[stillness.DECIDED]:
            return np.empty((0, 2))
        place, half = trial[[stillness.PLACE_X, stillness.PLACE_Y]], trial[stillness.WIDTH] / 2
        if lost:
            across = np.array([-place[1], place[0]]) / np.hypot(*place)
            gap: Floats = place + np.linspace(-half, half, following.SAMPLES)[:, None] * across
            return gap
        return self._points_near(place, half + stillness.FRINGE)

    def _points_near(self, place: Floats | tuple[float, float], radius: float) -> Floats:
        points = self.points()
        near: Floats = points[np.hypot(*(points - place).T) < radius]
        return near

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
