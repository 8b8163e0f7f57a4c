"""How a robot's wheels and one scanner relate: the mount, the scales and the lag."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from corrobot.collectors.records import Transform
from corrobot.collectors.windows import Pose
from corrobot.detector.compiled import Floats

# One step of a drive is a row: its moment and length in seconds, the scanner's motion by scan matching,
# whether the scene constrained that along the way, and the odometry's pose with the moment it was read at.
AT, SECONDS, FORWARD, LEFT, TURN, CONSTRAINED, READ_AT, X, Y, YAW = range(10)


class Calibration(Struct, frozen=True):
    mount: Pose = (0.0, 0.0, 0.0)  # the scanner in the odometry's child frame
    mirrored: bool = False  # it hangs upside down
    scale: float = 1.0  # true metres for each of the wheels'
    turn_scale: float = 1.0
    veer: float = 0.0  # radians that the robot turns unreported, for each metre
    lag: float = 0.0  # seconds by which the odometry trails the scans
    wander: float = 0.0  # radians for each metre by which the veer comes and goes, as on carpet

    def scanner_motion(self, wheels: Pose) -> Pose:
        """How the scanner moved in its own frame, if the wheels are right."""
        x, y, yaw = self.mount
        turn = self.turn_scale * wheels[2] + self.veer * wheels[0]
        cos, sin = math.cos(turn) - 1, math.sin(turn)
        forward = self.scale * wheels[0] + cos * x - sin * y
        left = self.scale * wheels[1] + sin * x + cos * y
        cos, sin = math.cos(yaw), math.sin(yaw)
        side = -1.0 if self.mirrored else 1.0
        return cos * forward + sin * left, side * (cos * left - sin * forward), side * turn

    def base_rates(self, x: float, y: float, turn: float) -> tuple[float, float]:
        """The robot's forward speed and turn rate, from the scanner's velocity in its own frame."""
        side = -1.0 if self.mirrored else 1.0
        yaw = self.mount[2]
        return math.cos(yaw) * x - math.sin(yaw) * side * y + side * turn * self.mount[1], side * turn


def _matrix(transform: Transform) -> Floats:
    x, y, z, w = np.array(transform.rotation) / (np.linalg.norm(transform.rotation) or 1.0)
    matrix = np.eye(4)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = transform.translation
    return matrix


def find_mount(transforms: dict[str, Transform], frame: str, base: str) -> Floats | None:
    """The matrix from a sensor's frame to the base, or to the top of its chain of fixed transforms."""
    if frame not in transforms:
        return None
    matrix: Floats = np.eye(4)
    for _ in transforms:  # bounded, since a forged chain may loop
        if frame == base or frame not in transforms:
            break
        matrix = _matrix(transforms[frame]) @ matrix
        frame = transforms[frame].parent
    return matrix


def mounted(matrix: Floats | None, levelled: bool) -> Calibration:
    """A first calibration from a mount. A levelled cloud has already been turned to the base's axes."""
    if matrix is None:
        return Calibration()
    yaw = 0.0 if levelled else math.atan2(matrix[1, 0], matrix[0, 0])
    return Calibration(
        (float(matrix[0, 3]), float(matrix[1, 3]), yaw), not levelled and bool(matrix[2, 2] < 0)
    )


def regress(inputs: Floats, target: Floats, prior: Floats, firmness: Floats | float) -> Floats:
    """Least squares that ignores outliers, and keeps the prior where the drive says nothing."""
    ridge = np.eye(len(prior)) * firmness
    weights: Floats = np.ones(len(target))
    answer = prior
    for attempt in range(12 if len(target) else 0):
        weighted = inputs.T * weights
        answer = np.linalg.solve(weighted @ inputs + ridge, weighted @ target + ridge @ prior).astype(float)
        errors = np.abs(target - inputs @ answer)
        spread = float(np.quantile(errors, 0.7)) + 1e-4
        weights = 1 / (1 + (errors / (2 * spread)) ** 2) ** (1 if attempt < 6 else 2)
    return answer


def _spans(rows: Floats, values: Floats, usable: NDArray[np.bool_], seconds: float = 1.0) -> Floats:
    """Sums over about so many seconds each, in which the jitter of single steps cancels. Only usable ones."""
    count = int(np.clip(round(seconds / float(np.median(rows[:, SECONDS]))), 1, len(rows)))
    whole = len(rows) // count * count
    sums: Floats = values[:whole].reshape(-1, count, values.shape[1]).sum(axis=1)
    return sums[usable[:whole].reshape(-1, count).all(axis=1)]


def _wheel_steps(rows: Floats, shift: float) -> Floats:
    x, y, yaw = (np.interp(rows[:, AT] + shift, rows[:, READ_AT], rows[:, column]) for column in (X, Y, YAW))
    dx, dy, turn = (np.diff(values, prepend=values[0]) for values in (x, y, yaw))
    cos, sin = np.cos(yaw - turn), np.sin(yaw - turn)
    return np.column_stack([cos * dx + sin * dy, cos * dy - sin * dx, turn])


def _wander(rows: Floats, errors: Floats, moving: NDArray[np.bool_]) -> float:
    """The heading's error for each metre that about four in five straight stretches stay within.

    It is told from their median, so that a lie in less than half of them cannot widen it much.
    """
    steps = np.column_stack([errors, np.hypot(rows[:, FORWARD], rows[:, LEFT]), np.abs(rows[:, TURN])])
    error, way, turned = _spans(rows, steps, moving, 4.0).T
    straight = (way > 0.4) & (turned < 0.45 * way)
    if not straight.any():
        return 0.0
    return 1.9 * float(np.median(np.abs(error[straight]) / way[straight]))


def calibrate(rows: Floats, guess: Calibration) -> Calibration:
    """Fit a calibration to the steps of a drive."""
    if len(rows) < 20:
        return guess
    follows = np.isclose(np.diff(rows[:, AT], prepend=-1.0), rows[:, SECONDS], atol=1e-3)
    steps = _wheel_steps(rows, guess.lag)
    moving = follows & (np.abs(steps).sum(axis=1) > 0.03 * rows[:, SECONDS])
    if moving.sum() < 15:
        return guess
    agreement = np.sign(steps[moving, 2]) @ np.clip(rows[moving, TURN], -0.1, 0.1)
    turned = np.clip(np.abs(rows[moving, TURN]), 0, 0.1).sum()
    mirrored = bool(agreement < 0) if abs(agreement) > 0.3 + 0.5 * turned else guess.mirrored
    side = -1.0 if mirrored else 1.0
    forward, left, turn = rows[:, FORWARD], side * rows[:, LEFT], side * rows[:, TURN]

    def misfit(shift: float) -> float:
        errors = np.abs(_wheel_steps(rows, shift)[moving, 2] - turn[moving])
        return float(np.minimum(errors, 0.1).mean()) * (1 + 0.3 * abs(shift) + 0.03 * (shift != 0))

    shift = min((step / 100 for step in range(-40, 41)), key=misfit)
    steps = _wheel_steps(rows, shift)
    spans = _spans(rows, np.column_stack([steps[:, 2], steps[:, 0], turn]), moving)
    turn_scale, veer = regress(spans[:, :2], spans[:, 2], np.array([1.0, 0.0]), np.array([0.05, 0.3]))

    # Linear in: the scale turned by the mount's yaw (a, b), and the mount's place in the scanner's axes.
    cos, sin = np.cos(turn) - 1, np.sin(turn)
    x, y, yaw = guess.mount
    c, s = math.cos(yaw), math.sin(yaw)
    constrained = moving & (rows[:, CONSTRAINED] > 0)
    equations = np.vstack(
        [
            _spans(rows, np.column_stack([steps[:, 0], steps[:, 1], cos, -sin, forward]), constrained),
            _spans(rows, np.column_stack([steps[:, 1], -steps[:, 0], sin, cos, left]), constrained),
        ]
    )
    prior = np.array([c, s, c * x + s * y, c * y - s * x])
    a, b, along, across = regress(equations[:, :4], equations[:, 4], prior, 0.02)
    yaw = math.atan2(b, a)
    c, s = math.cos(yaw), math.sin(yaw)
    return Calibration(
        mount=(float(c * along - s * across), float(s * along + c * across), yaw),
        mirrored=mirrored,
        scale=math.hypot(a, b),
        turn_scale=float(turn_scale),
        veer=float(veer),
        lag=shift,
        wander=_wander(rows, turn_scale * steps[:, 2] + veer * steps[:, 0] - turn, moving),
    )


def consensus(calibrations: Sequence[Calibration]) -> Calibration | None:
    """The median of several runs' calibrations, figure by figure."""
    if not calibrations:
        return None
    facing = calibrations[0].mount[2]
    rows = [
        (x, y, math.remainder(yaw - facing, math.tau), *rest)
        for (x, y, yaw), *rest in map(astuple, calibrations)
    ]
    x, y, yaw, mirrored, *rest = np.median(rows, axis=0).tolist()
    return Calibration((x, y, facing + yaw), mirrored > 0.5, *rest)
