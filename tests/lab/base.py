"""A kinematic skid-steer base of a Husky's size, whose wheels slip."""

import math
from random import Random

from tests.lab.layouts import Plan

TRACK, WHEEL_RADIUS = 0.555, 0.165
_SKID = 1.875  # how much farther the wheels of a skid-steer base turn than its track explains
_ACCELERATION, _TURN_ACCELERATION = 1.5, 3.0  # m/s², rad/s²
_COMMAND_TIMEOUT = 0.5


class Base:
    """`x`, `y`, `yaw` and `turn_rate` are true. `odometry` and the wheel figures are what it believes."""

    def __init__(self, plan: Plan, seed: int, outdoors: bool):
        self._random = Random(f"base {seed}")
        self.x, self.y = plan.free_spot(self._random, 1.3)
        self.yaw = self._random.uniform(-math.pi, math.pi)
        self.turn_rate = self.wheel_speed = self.wheel_turn_rate = 0.0
        self.odometry = (0.0, 0.0, 0.0)
        self.loaded = self.bumped = False
        self._roughness = 2.0 if outdoors else 1.0
        self._command, self._command_age = (0.0, 0.0), 0.0
        self._speed = self._turn = self._slip = self._turn_slip = self._spin_left = 0.0
        self._gyro_bias = self._random.gauss(0, 0.002)

    def command(self, speed, turn_rate):
        self._command, self._command_age = (speed, turn_rate), 0.0

    def step(self, seconds):
        self._command_age += seconds
        speed, turn = self._command if self._command_age < _COMMAND_TIMEOUT else (0.0, 0.0)
        agility = seconds * (0.6 if self.loaded else 1.0)
        self._speed += _clamp(speed - self._speed, _ACCELERATION * agility)
        self._turn += _clamp(turn - self._turn, _TURN_ACCELERATION * agility)
        if self.bumped:
            self._speed = min(self._speed, 0.0)
        self._move(seconds)
        gauss = self._random.gauss
        self.wheel_speed = self._speed * gauss(1, 0.008)
        self.wheel_turn_rate = self._turn + self._speed * gauss(0, 0.006)
        self.odometry = advance(self.odometry, self.wheel_speed, self.wheel_turn_rate, seconds)

    def _move(self, seconds):
        random, rough = self._random, self._roughness
        # Slip wanders with the floor, over about two seconds; now and then a wheel spins for a moment.
        self._slip += -self._slip * seconds / 2 + random.gauss(0, 0.008 * rough * math.sqrt(seconds))
        self._turn_slip += -self._turn_slip * seconds / 2 + random.gauss(
            0, 0.025 * rough * math.sqrt(seconds)
        )
        self._spin_left -= seconds
        if random.random() < seconds * rough / 90:
            self._spin_left = random.uniform(0.1, 0.4)
        grip = 0.99 + self._slip - 0.025 * self.loaded - 0.25 * (self._spin_left > 0)
        self.turn_rate = self._turn * (0.96 + self._turn_slip - 0.04 * self.loaded) + 0.004 * self._speed
        self.x, self.y, self.yaw = advance(
            (self.x, self.y, self.yaw), self._speed * grip, self.turn_rate, seconds
        )

    def gyro(self):
        shake = 0.002 + 0.006 * self._roughness * abs(self._speed)
        return self.turn_rate + self._gyro_bias + self._random.gauss(0, shake)

    def wheel_rates(self):
        """Left and right, in rad/s."""
        difference = self.wheel_turn_rate * TRACK * _SKID / 2
        return (self.wheel_speed - difference) / WHEEL_RADIUS, (self.wheel_speed + difference) / WHEEL_RADIUS


def advance(pose, speed, turn_rate, seconds):
    x, y, yaw = pose
    middle = yaw + turn_rate * seconds / 2
    return (
        x + speed * seconds * math.cos(middle),
        y + speed * seconds * math.sin(middle),
        math.remainder(yaw + turn_rate * seconds, math.tau),
    )


def _clamp(value, limit):
    return max(-limit, min(limit, value))
