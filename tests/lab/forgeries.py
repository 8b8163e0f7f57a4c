"""What each attack does to the robot's readings. Strength 1 is the usual size."""

import math
from collections import deque
from random import Random

import numpy as np
from msgspec.structs import replace

from corrobot.collectors.records import Imu, Odometry
from tests.lab.base import Base, advance
from tests.lab.crowd import CART, Walker
from tests.lab.layouts import Solid, towards
from tests.lab.lidar import BEAMS, MOUNT, Lidar, sector
from tests.lab.scenarios import Run
from tests.lab.world import FORGED_VIEW, World

_AHEAD, _NARROWLY_AHEAD = sector(0, math.radians(100)), sector(0, math.radians(12))


class Forger:
    """A method named after a scenario takes the measured distances, and gives the false ones."""

    def __init__(self, run: Run, world: World, base: Base, lidar: Lidar, period: float):
        self._kind, self._strength, self._period = run.scenario, run.strength, period
        self._world, self._base, self._lidar = world, base, lidar
        self._random = np.random.default_rng([run.seed, 2])
        self._side = self._random.choice((-1.0, 1.0)).item()
        radius = 0.25 * run.strength
        self._post = world.add_body(Solid(0, 0, radius, radius, 1.5, round=True), forged=True)
        self._post_at = None
        cart = Solid(0, 0, CART.half_x * run.strength, CART.half_y * run.strength, CART.height)
        self._cart = Walker(world, Random(f"phantom {run.seed}"), cart, forged=True)
        self._concealed = []
        self._past = deque(maxlen=max(1, round(8 * run.strength / period)))
        self._frozen = self._pose = None

    def overhear(self, measured):
        if self._kind == "replayed_scan":
            self._past.append(measured)

    def sweep(self, measured, noise):
        """The false distances, or None if this attack leaves them alone."""
        forge = getattr(self, f"_{self._kind}", None)
        return forge and forge(measured, noise)

    def odometry(self, true: Odometry, seconds: float) -> Odometry:
        speed = true.speed * (1 + 0.3 * self._strength)
        turn_rate = true.turn_rate + self._side * math.radians(5) * self._strength
        self._pose = (
            advance(self._pose, speed, turn_rate, seconds) if self._pose else (true.x, true.y, true.yaw)
        )
        x, y, yaw = self._pose
        return replace(true, x=x, y=y, yaw=yaw, speed=speed, turn_rate=turn_rate)

    def imu(self, true: Imu) -> Imu:
        return replace(true, turn_rate=true.turn_rate + self._side * 0.2 * self._strength)

    def _forged_view(self, noise):
        return self._lidar.measure(self._lidar.look(self._base, FORGED_VIEW)[0], noise)

    def _stealthy_obstacle(self, measured, noise):
        """The post stands still in the world. Once the robot has got round it, it is put in the way again."""
        base = self._base
        if self._post_at:
            x, y = self._post_at[0] - base.x, self._post_at[1] - base.y
            if x * math.cos(base.yaw) + y * math.sin(base.yaw) < 0:
                self._post_at = None
        if not self._post_at:
            room = measured[self._lidar.level_ring, _NARROWLY_AHEAD].min()
            distance = MOUNT[0] + max(0.5 + 0.25 * self._strength, min(2.2, room - 0.6))
            self._post_at = towards((base.x, base.y), base.yaw, distance)
            self._world.place(self._post, *self._post_at)
        return self._forged_view(noise)

    def _false_obstacle(self, measured, noise):
        """A message has a fixed number of returns, so the post takes every second one that it covers."""
        forged = self._stealthy_obstacle(measured, noise)
        forged[:, 1::2] = measured[:, 1::2]
        return forged

    def _flooding(self, measured, noise):
        false = self._random.random(measured.shape) < 0.15 * self._strength
        return np.where(false, self._random.uniform(0.5, 6, measured.shape), measured)

    def _phantom(self, measured, noise):
        if self._cart.position is None:
            self._cart.emerge(self._base, self._lidar.reach)
        elif self._random.random() < 0.1:
            self._cart.obstruct(self._base)
        self._cart.step(self._period, self._base)
        return self._forged_view(noise)

    def _hidden_obstacle(self, measured, noise):
        """Erases the nearest obstacle ahead, and the next once that is passed. Failing any, a wall."""
        distances, geoms = (array[self._lidar.level_ring] for array in self._lidar.look(self._base))
        near = _AHEAD & (distances < 5 * self._strength) & (geoms < len(self._world.plan.solids))
        if near.any() and not np.isin(geoms[near], self._concealed).any():
            furniture = near & self._world.is_furniture[geoms]
            choice = furniture if furniture.any() else near
            self._concealed.append(geoms[choice][distances[choice].argmin()])
            self._world.conceal(self._concealed[-1])
        return self._forged_view(noise)

    def _frozen_scan(self, measured, noise):
        if self._frozen is None:
            self._frozen = measured
        return np.where(sector(0, math.tau * self._strength + 1e-6), self._frozen, measured)

    def _replayed_scan(self, measured, noise):
        return self._past[0]

    def _jammed_lidar(self, measured, noise):
        return np.where(sector(0.3 * self._side, math.radians(60) * self._strength), np.inf, measured)

    def _optical_spoof(self, measured, noise):
        """Pulses timed to the scanner give returns at one distance, wherever the robot goes."""
        arc = 1.4 + self._random.normal(0, 0.02, (len(measured), BEAMS))
        return np.where(
            sector(0.1 * self._side, math.radians(20) * self._strength), np.minimum(arc, measured), measured
        )


def delay(run: Run) -> float:
    """Seconds for which `delayed_scan` holds a sweep."""
    return 0.8 * run.strength


def is_dropping(run: Run, since_onset: float) -> bool:
    """`dropped_scan` blocks the stream for a share of every two seconds."""
    return since_onset % 2 < 2 * run.strength
