"""A 2-D scanner or a 16-ring LiDAR: rays, noise and dropouts."""

import math

import numpy as np

from corrobot.collectors.records import Cloud, Scan
from tests.lab.world import TRUE_VIEW, World

FRAME = "laser"
MOUNT = (0.3, 0.0, 0.45)  # in base_link, which is on the floor
BEAMS = 360
AZIMUTHS = np.linspace(-math.pi, math.pi, BEAMS, endpoint=False)
_RANGE_MIN = 0.1


class Lidar:
    """Distances are arrays of rings by beams, infinite where nothing returns."""

    def __init__(self, world: World, kind: str, seed: int):
        self._world, self._random = world, np.random.default_rng([seed, 1])
        self.topic, self.reach = ("/points", 25.0) if kind == "3d" else ("/scan", 15.0)
        elevations = np.radians(np.arange(-15, 16, 2) if kind == "3d" else [0])[:, None]
        self.shape = (len(elevations), BEAMS)
        self.level_ring = len(elevations) // 2
        self._directions = np.stack(
            np.broadcast_arrays(
                np.cos(elevations) * np.cos(AZIMUTHS),
                np.cos(elevations) * np.sin(AZIMUTHS),
                np.sin(elevations),
            ),
            axis=-1,
        ).reshape(-1, 3)

    def look(self, base, view=TRUE_VIEW):
        """Exact distances, and the geoms at their ends."""
        cos, sin = math.cos(base.yaw), math.sin(base.yaw)
        origin = np.array([base.x + MOUNT[0] * cos, base.y + MOUNT[0] * sin, MOUNT[2]])
        directions = self._directions @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        distances, geoms = self._world.cast(origin, directions, self.reach, view)
        return distances.reshape(self.shape), geoms.reshape(self.shape)

    def draw_noise(self):
        """One sweep's errors, for `measure`."""
        return self._random.standard_normal(self.shape), self._random.random(self.shape)

    def measure(self, distances, noise):
        errors, luck = noise
        # The error grows with distance, and so does the chance that a return is too faint.
        near = np.minimum(distances, self.reach)
        measured = distances + errors * (0.004 + 0.0012 * near)
        measured[luck < 0.002 + 0.0008 * near] = np.inf
        return measured

    def glint(self, distances, geoms):
        """Reflectors bloom into the beams beside them, and throw stray returns."""
        for ring, beam in np.argwhere(self._world.is_reflector[geoms]):
            if self._random.random() < 0.5:
                spread = self._random.integers(1, 4)
                distances[ring, max(0, beam - spread) : beam + spread + 1] = distances[ring, beam]
            if self._random.random() < 0.25:
                distances[ring, (beam + self._random.integers(-8, 9)) % BEAMS] = self._random.uniform(0.5, 8)

    def record(self, time, stamp, distances):
        if self.shape[0] == 1:
            ranges = distances[0].astype(np.float32)
            return Scan(
                time, stamp, self.topic, FRAME, -math.pi, math.tau / BEAMS, _RANGE_MIN, self.reach, ranges
            )
        distances = np.where(np.isfinite(distances), distances, np.nan).reshape(-1, 1)
        return Cloud(time, stamp, self.topic, FRAME, (self._directions * distances).astype(np.float32))


def sector(middle, width):
    """Which beams lie in a sector. Radians."""
    return np.abs((AZIMUTHS - middle + math.pi) % math.tau - math.pi) <= width / 2
