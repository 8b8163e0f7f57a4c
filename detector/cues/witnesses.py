"""The odometry against the other witnesses of motion: its own twist, the IMU, the joints and the commands."""

import math
import operator
from collections import deque
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from corrobot.collectors.records import SECOND, Command, Imu, Joints
from corrobot.collectors.windows import OdometryTrail, StreamClock, Trail, between
from corrobot.detector.calibration import regress
from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.cues.catalogue import FEATURES, INDEX
from corrobot.detector.cues.fitting import Fitting
from corrobot.detector.cues.persistence import channels, persist

MOST_JOINTS = 8
SETTLING = 0.25  # seconds for every witness to report a moment
# One step is a row: its length, the pose's distance and turn, then each witness's own.
SECONDS, DISTANCE, TURN, TWIST, TWIST_TURN, IMU, JOINTS = range(7)
_FIRST = INDEX["imu"]
_SPEED, _TURNING, _SWERVING = INDEX["wheel_speed"], INDEX["wheel_turning"], INDEX["wheel_swerving"]


class Gains(Struct, frozen=True):
    """What turns each witness's readings into the pose's. Empty where it was absent or agreed too poorly."""

    twist: tuple[float, ...] = ()
    twist_turn: tuple[float, ...] = ()
    imu: tuple[
        float, ...
    ] = ()  # for its turn, for each metre (the wheels' veer) and for each second (its bias)
    joints: tuple[float, ...] = ()


# Each witness's columns, in the order of `Gains`.
_INPUTS = ([TWIST], [TWIST_TURN], [IMU, DISTANCE, SECONDS], list(range(JOINTS, JOINTS + MOST_JOINTS)))


def _gains(witness: Floats, truth: Floats) -> tuple[float, ...]:
    there = np.isfinite(witness).all(axis=1)
    witness, truth = witness[there], truth[there]
    if np.abs(truth).sum() < 1.0:
        return ()
    gains = regress(witness, truth, np.zeros(witness.shape[1]), 1e-3)
    explained = np.abs(truth - witness @ gains).sum() < 0.3 * np.abs(truth).sum()
    return tuple(gains.tolist()) if explained else ()


def fit_gains(rows: Floats, _: Gains) -> Gains:
    twist, twist_turn, imu, joints = (rows[:, columns] for columns in _INPUTS)
    distance, turn = rows[:, DISTANCE], rows[:, TURN]
    return Gains(
        _gains(twist, distance), _gains(twist_turn, turn), _gains(imu, turn), _gains(joints, distance)
    )


def agreed_gains(runs: Sequence[Gains]) -> Gains | None:
    """The median of several runs' gains, for each witness that most of them could use."""
    if not runs:
        return None
    witnesses = ([gains for gains in witness if gains] for witness in zip(*map(astuple, runs), strict=True))
    return Gains(
        *(tuple(np.median(w, axis=0).tolist()) if 2 * len(w) >= len(runs) else () for w in witnesses)
    )


@compiled
def _persist_all(
    lasting: Floats, errors: tuple[tuple[float, float], ...], seconds: float, out: Floats
) -> None:
    for channel, (error, divisor) in enumerate(errors):
        out[_FIRST + channel] = persist(
            lasting[channel], error, 0.0 if math.isnan(error) else divisor, seconds
        )


class WitnessCues:
    def __init__(self, odometry: OdometryTrail) -> None:
        self.gains = Fitting(Gains(), fit_gains, 0.0)
        self.features: Floats = np.zeros(len(FEATURES))
        self.speed = self.turn_rate = 0.0
        self._odometry = odometry
        self._imu, self._imu_clock = Trail(), StreamClock()
        self._joints, self._joints_clock = Trail(), StreamClock()
        self._wheels: dict[str, tuple[float, float]] = {}  # when each was last heard of, and its rate
        self._commands: deque[Command] = deque(maxlen=400)
        self._reversals = 0
        self._at = -math.inf
        self._lasting = channels(*[1.5] * 6)

    def take(self, record: Imu | Joints | Command, arrival: float) -> None:
        if isinstance(record, Imu):
            self._imu.integrate(self._imu_clock.place(arrival, record.stamp), (record.turn_rate,))
        elif isinstance(record, Command):
            self._count_reversal(record)
        else:
            self._take_joints(record, arrival)

    def _take_joints(self, record: Joints, arrival: float) -> None:
        """Several senders may share the topic, each with joints of its own."""
        wheels = self._wheels = {name: last for name, last in self._wheels.items() if arrival - last[0] < 2}
        for name, velocity in zip(record.names, record.velocities, strict=True):
            if name in wheels or ("wheel" in name.lower() and len(wheels) < MOST_JOINTS):
                wheels[name] = arrival, velocity
        rates = [wheels[name][1] for name in sorted(wheels)] + [0.0] * (MOST_JOINTS - len(wheels))
        gains = () if self.gains.learning else self.gains.value.joints
        # With a wheel more or fewer than in training, the gains would fall on the wrong ones.
        if gains and (any(gains[len(wheels) :]) or (wheels and not gains[len(wheels) - 1])):
            self._joints = Trail()
        elif wheels:
            self._joints.integrate(self._joints_clock.place(arrival, record.stamp), tuple(rates))

    def _count_reversal(self, command: Command) -> None:
        """Two senders on one topic make the commands jump away and straight back."""
        commands = self._commands
        if len(commands) > 1:
            first, second = commands[-2], commands[-1]
            away = abs(second.speed - first.speed) + abs(second.turn_rate - first.turn_rate)
            back = abs(command.speed - first.speed) + abs(command.turn_rate - first.turn_rate)
            self._reversals += away > 0.2 and back < 0.3 * away
        commands.append(command)

    def _step(self, start: float, end: float) -> list[float] | None:
        first, last = self._odometry.read(start), self._odometry.read(end)
        if not first or not last:
            return None
        forward, left, turn = between(first, last)
        distance = forward * math.cos(turn / 2) + left * math.sin(turn / 2)
        row = [end - start, distance, turn, last[3] - first[3], last[4] - first[4]]
        for trail, width in ((self._imu, 1), (self._joints, MOST_JOINTS)):
            if (before := trail.read(start)) and (after := trail.read(end)):
                row += map(operator.sub, after, before)
            else:
                row += [math.nan] * width
        return row if abs(forward) + abs(left) < 12 * (end - start) else None

    def measure(self, time: int, now: float) -> None:
        start, self._at = max(self._at, now - 2.0), now - SETTLING
        seconds = self._at - start
        row = self._step(start, self._at)
        features, gains = self.features, self.gains.value
        errors = [(0.0, 0.0)] * 5
        if row is not None:
            distance, turn = row[DISTANCE], row[TURN]
            swerve = abs(turn / seconds - self.turn_rate)
            self.speed, self.turn_rate = distance / seconds, turn / seconds
            for column, value in (
                (_SPEED, abs(self.speed)),
                (_TURNING, abs(self.turn_rate)),
                (_SWERVING, swerve),
            ):
                features[column] += 0.4 * (min(value, 5.0) - features[column])
            if self.gains.learning and abs(distance) + abs(turn) > 0.03 * seconds:
                self.gains.add(row, seconds)
            twist, twist_turn, imu, joints = [
                sum(map(operator.mul, map(row.__getitem__, columns), weights)) if weights else math.nan
                for columns, weights in zip(_INPUTS, astuple(gains), strict=True)
            ]
            way = math.copysign((abs(distance) + 0.1 * seconds) / 100, distance)
            turning = math.radians(seconds + abs(turn))
            errors = [
                (imu - turn, turning),
                ((twist - distance) * math.copysign(1, way), abs(way)),
                (twist_turn - turn, turning),
                ((joints - distance) * math.copysign(1, way), abs(way)),
                (max(abs(self.speed) - self._commanded(time), 0.0), 1.0),
            ]
        errors.append((float(self._reversals), seconds))
        self._reversals = 0
        _persist_all(self._lasting, tuple(errors), seconds, features)

    def _commanded(self, time: int) -> float:
        """The highest speed asked for of late. With no commands, something else may be driving."""
        commands = self._commands
        while commands and commands[0].time < time - 2 * SECOND:
            commands.popleft()
        return max([abs(command.speed) for command in commands], default=math.inf)
