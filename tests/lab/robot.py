"""The robot in its world: it takes commands and gives readings, with no network in between."""

import math

import numpy as np

from corrobot.collectors.records import SECOND, Imu, Joints, Odometry, Telemetry, Transform
from tests.lab.base import Base
from tests.lab.crowd import Crowd
from tests.lab.forgeries import Forger
from tests.lab.layouts import draw_plan
from tests.lab.lidar import FRAME, MOUNT, Lidar, sector
from tests.lab.scenarios import STOPPING, Episode, Run
from tests.lab.world import World

STEP = 0.05  # seconds; odometry comes at each step, and all else at every second one
_WHEELS = ("front_left_wheel", "front_right_wheel", "rear_left_wheel", "rear_right_wheel")
_BUMPER, _ASTERN = sector(0, math.radians(120)), sector(math.pi, math.radians(50))
_RESTARTING = ("lidar_driver", "base_driver", "navigator")
_QUIET = Episode("", math.inf, math.inf, 0)


class Robot:
    def __init__(self, run: Run, start: int):
        """`start` is the time of the first step, in nanoseconds since the epoch."""
        self.run, self.start, self.steps = run, start, 0
        self.world = World(draw_plan(run.world, run.seed, only_aisles=run.scenario == "aisles"))
        self.base = Base(self.world.plan, run.seed, outdoors=run.world == "outdoor")
        self.lidar = Lidar(self.world, run.lidar, run.seed)
        self.crowd = Crowd(self.world, run.seed)
        self._forger = Forger(run, self.world, self.base, self.lidar, 2 * STEP)
        self.world.build()
        self.crowd.populate(self.base)
        self._coming = iter(run.episodes())
        self.episode = next(self._coming, _QUIET)  # the present one, or the next
        self.happening = ""  # its kind, while it lasts
        self._clock_offset = 0

    @property
    def elapsed(self) -> float:
        return self.steps * STEP

    @property
    def parked(self) -> bool:
        """Whether the mission has the robot stand."""
        if self.happening == "load":  # while it is put on, and taken off
            return not self.episode.start + STOPPING + 1 < self.elapsed < self.episode.end - STOPPING
        return self.happening in ("docking", "switched_off")

    @property
    def nodes_down(self) -> tuple[str, ...]:
        if self.happening == "node_restart":
            return (_RESTARTING[int(self.episode.draw * len(_RESTARTING))],)
        if self.happening == "switched_off" and self.elapsed > self.episode.start + STOPPING:
            return _RESTARTING
        return ()

    def mount(self, time: int) -> Transform:
        return Transform(time, "/tf_static", "base_link", FRAME, MOUNT, (0.0, 0.0, 0.0, 1.0))

    def step(self) -> list[tuple[Telemetry, Telemetry | None]]:
        """Each reading, and what a host in the middle would make of it if that differs."""
        self._follow_episodes()
        base, down = self.base, self.nodes_down
        time = self.start + round(self.elapsed * SECOND)
        stamp = time + self._clock_offset
        base.loaded = self.happening == "load" and self.elapsed > self.episode.start + STOPPING
        base.step(STEP)
        readings = []
        if "base_driver" in down:
            base.odometry = (0.0, 0.0, 0.0)
            base.command(0.0, 0.0)
        else:
            readings += self._read_base(time, stamp)
        if self.steps % 2 == 0:
            self.crowd.step(2 * STEP, base, self.happening, self.lidar.reach)
            if "lidar_driver" not in down:
                readings.append(self._sweep(time, stamp))
        self.steps += 1
        return readings

    def _follow_episodes(self):
        if self.elapsed >= self.episode.end:
            if self.episode.kind == "clock_step":  # from 0.2 to 20 s either way, or back to the true time
                size = 0.2 * 100 ** (2 * self.episode.draw % 1) * (1 if self.episode.draw < 0.5 else -1)
                self._clock_offset = 0 if self._clock_offset else round(size * SECOND)
            self.episode = next(self._coming, _QUIET)
        self.happening = self.episode.kind if self.elapsed >= self.episode.start else ""

    def _read_base(self, time, stamp):
        base, forger, happening = self.base, self._forger, self.happening
        odometry = Odometry(
            time, stamp, "/odom", "odom", "base_link", *base.odometry, base.wheel_speed, base.wheel_turn_rate
        )
        yield odometry, forger.odometry(odometry, STEP) if happening == "spoofed_odometry" else None
        if self.steps % 2 == 0:
            imu = Imu(time, stamp, "/imu", base.gyro())
            yield imu, forger.imu(imu) if happening == "spoofed_imu" else None
            yield Joints(time, stamp, "/joint_states", _WHEELS, base.wheel_rates() * 2), None

    def _sweep(self, time, stamp):
        lidar = self.lidar
        distances, geoms = lidar.look(self.base)
        self.base.bumped = distances[lidar.level_ring, _BUMPER].min() < 0.3
        if self.happening == "glints":
            lidar.glint(distances, geoms)
        if self.base.loaded:
            distances[:, _ASTERN] = np.minimum(distances[:, _ASTERN], 0.45)
        noise = lidar.draw_noise()
        measured = lidar.measure(distances, noise)
        self._forger.overhear(measured)
        forged = self._forger.sweep(measured, noise) if self.happening and self.run.attack else None
        if forged is None:
            return lidar.record(time, stamp, measured), None
        if self.run.attack.route == "optical":
            return lidar.record(time, stamp, forged), None
        return lidar.record(time, stamp, measured), lidar.record(time, stamp, forged)


def injected_command(run: Run) -> tuple[float, float]:
    """The speed and turn rate that `injected_command` sends."""
    return 0.2, 0.9 * run.strength


def raised_speed(run: Run) -> float:
    """The speed limit that `parameter_changed` sets."""
    return 1.0 + 0.5 * run.strength
