"""Floor plans, drawn from a seed. Metres; the origin is the middle of the site."""

import math
from dataclasses import dataclass, field
from random import Random

import numpy as np


@dataclass(frozen=True)
class Solid:
    """An upright box, or a cylinder of radius `half_x`, that stands on the floor."""

    x: float
    y: float
    half_x: float
    half_y: float
    height: float
    round: bool = False
    wall: bool = False
    reflector: bool = False


@dataclass
class Plan:
    half_x: float
    half_y: float
    solids: list[Solid] = field(default_factory=list)
    doors: list[Solid] = field(default_factory=list)  # when shut; each slides along x

    def __post_init__(self):
        self._bounds = np.empty((0, 4))

    def bounds(self):
        """Left, bottom, right and top of everything that stands, shut doors included."""
        if len(self._bounds) != len(self.solids) + len(self.doors):
            self._bounds = np.array(
                [
                    (s.x - s.half_x, s.y - s.half_y, s.x + s.half_x, s.y + s.half_y)
                    for s in self.solids + self.doors
                ]
            )
        return self._bounds

    def is_free(self, start, end, margin, open_doors=()):
        """Whether the straight way from start to end is on the site and `margin` clear of all solids."""
        if max(abs(start[0]), abs(end[0])) > self.half_x or max(abs(start[1]), abs(end[1])) > self.half_y:
            return False
        crossed = self._crossed(start, end, margin)
        for door in open_doors:
            crossed[len(self.solids) + self.doors.index(door)] = False
        return not crossed.any()

    def blocks_sight(self, start, end):
        """Whether something solid and taller than a person stands in between. Doors may be open."""
        return any(
            solid.height > 1.75 and not solid.round
            for solid, crossed in zip(self.solids, self._crossed(start, end, 0), strict=False)
            if crossed
        )

    def _crossed(self, start, end, margin):
        left, bottom, right, top = self.bounds().T
        dx, dy = (end[0] - start[0]) or 1e-9, (end[1] - start[1]) or 1e-9
        x0, x1 = (left - (margin + start[0])) / dx, (right + (margin - start[0])) / dx
        y0, y1 = (bottom - (margin + start[1])) / dy, (top + (margin - start[1])) / dy
        enters = np.maximum(np.minimum(x0, x1), np.minimum(y0, y1))
        leaves = np.minimum(np.maximum(x0, x1), np.maximum(y0, y1))
        return (enters <= leaves) & (enters <= 1) & (leaves >= 0)

    def free_spot(self, random, margin):
        while True:
            spot = random.uniform(-self.half_x, self.half_x), random.uniform(-self.half_y, self.half_y)
            if self.is_free(spot, spot, margin):
                return spot


def draw_plan(world: str, seed: int, only_aisles: bool = False) -> Plan:
    random = Random(f"plan {world} {seed}")
    return _yard(random) if world == "outdoor" else _warehouse(random, only_aisles)


def _fence(plan, height):
    for side in (-1, 1):
        plan.solids.append(Solid(side * plan.half_x, 0, 0.1, plan.half_y, height, wall=True))
        plan.solids.append(Solid(0, side * plan.half_y, plan.half_x, 0.1, height, wall=True))


def _warehouse(random, only_aisles):
    plan = Plan(random.uniform(12, 16), random.uniform(9, 11))
    _fence(plan, 4.0)
    partition = plan.half_y - random.uniform(4, 5)
    _add_rooms(plan, random, partition)
    pitch, length = random.uniform(3.0, 3.6), random.uniform(2.5, 4.0)
    last = plan.half_x - 2.5 if only_aisles else random.uniform(-3, 1)
    for x in np.arange(-plan.half_x + pitch, last, pitch):
        plan.solids.append(Solid(float(x), (partition - plan.half_y) / 2, 0.4, length, 2.4))
    for _ in range(0 if only_aisles else 2):
        x, y = plan.free_spot(random, 2.4)
        for dx, dy in ((-0.7, -0.35), (-0.7, 0.35), (0.7, -0.35), (0.7, 0.35)):  # a table's legs
            plan.solids.append(Solid(x + dx, y + dy, 0.035, 0.035, 0.75, round=True))
    _scatter(plan, random, 4, 1.9, lambda: (0.2, 0.2, 4.0), round=True)
    _scatter(
        plan, random, 9, 0.9, lambda: (*(random.uniform(0.2, 0.6) for _ in "xy"), random.uniform(0.8, 2))
    )
    _scatter(plan, random, 4, 0.5, lambda: (0.05, 0.05, 1.2), round=True, reflector=True)
    return plan


def _add_rooms(plan, random, y):
    """Three rooms beyond a partition at `y`, each with a sliding door."""
    width, half_door = 2 * plan.half_x / 3, 0.9
    edge = -plan.half_x
    for room in range(3):
        left = -plan.half_x + room * width
        door = left + random.uniform(2, width - 3)
        half = (door - half_door - edge) / 2
        plan.solids.append(Solid(edge + half, y, half, 0.08, 4.0, wall=True))
        plan.doors.append(Solid(door, y + 0.12, half_door, 0.03, 2.1))
        edge = door + half_door
        if room:
            depth = (plan.half_y - y) / 2
            plan.solids.append(Solid(left, y + depth, 0.08, depth, 4.0, wall=True))
    half = (plan.half_x - edge) / 2
    plan.solids.append(Solid(edge + half, y, half, 0.08, 4.0, wall=True))


def _yard(random):
    plan = Plan(random.uniform(22, 28), random.uniform(18, 24))
    _fence(plan, 1.8)
    _scatter(plan, random, 4, 7, lambda: (random.uniform(2, 4.5), random.uniform(2, 4.5), 6.0), wall=True)
    for building in plan.solids[4:6]:
        plan.doors.append(Solid(building.x, building.y - building.half_y - 0.12, 0.9, 0.03, 2.1))
    _scatter(plan, random, 8, 4, lambda: random.choice([(2.2, 0.9, 1.5), (0.9, 2.2, 1.5)]))  # cars
    _scatter(plan, random, 26, 2.2, lambda: (radius := random.uniform(0.12, 0.45), radius, 5.0), round=True)
    _scatter(
        plan, random, 8, 2.2, lambda: (*(random.uniform(0.3, 0.8) for _ in "xy"), random.uniform(0.8, 1.4))
    )
    _scatter(plan, random, 6, 1.0, lambda: (0.05, 0.05, 1.2), round=True, reflector=True)
    return plan


def _scatter(plan, random, count, margin, size, **kind):
    for _ in range(count):
        plan.solids.append(Solid(*plan.free_spot(random, margin), *size(), **kind))


def towards(start, heading, distance):
    return start[0] + distance * math.cos(heading), start[1] + distance * math.sin(heading)
