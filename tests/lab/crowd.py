"""People, other robots and doors. Nothing appears or vanishes where the robot can see it."""

import math
from random import Random

from tests.lab.layouts import Solid, towards
from tests.lab.world import World

_LEG = Solid(0, 0, 0.06, 0.06, 0.85, round=True)
_TORSO = Solid(0, 0, 0.2, 0.2, 0.9, round=True)
CART = Solid(0, 0, 0.4, 0.3, 0.9)
_CLEARANCE = 0.45  # from a walker's middle to any solid
_COURTESY = 1.2  # how near a walker comes to the robot's middle


class Walker:
    """Goes in straight lines between free spots, and stands in between. With a `shape` it is a vehicle."""

    def __init__(self, world: World, random: Random, shape: Solid | None = None, forged: bool = False):
        self._world, self._random = world, random
        if shape:
            self._bodies = [world.add_body(shape, forged=forged)]
        else:
            self._bodies = [world.add_body(_TORSO, lift=_LEG.height), *(world.add_body(_LEG) for _ in "lr")]
        self.position, self._tries = None, 0
        self._facing = self._heading = self._speed = self._way_left = self._rest = self._stride = 0.0

    def enter(self, position):
        self.position = position
        self._show()

    def leave(self):
        self.position = None
        for body in self._bodies:
            self._world.remove(body)

    def head_for(self, target, speed):
        self._heading = math.atan2(target[1] - self.position[1], target[0] - self.position[0])
        self._way_left, self._speed, self._rest = math.dist(self.position, target), speed, 0.0

    def emerge(self, base, sight: float):
        """Start out of the robot's sight and make for its path. It stays away if it finds no hiding place."""
        plan, random, eye = self._world.plan, self._random, (base.x, base.y)
        # It settles for less, the longer that it has looked.
        ways, spread, farthest = [], 0.2 + 0.1 * self._tries, min(sight, 6 + 0.5 * self._tries)
        self._tries += 1
        for _ in range(60):
            target = towards(eye, base.yaw + random.gauss(0, spread), random.uniform(1.5, farthest))
            start = towards(target, random.uniform(-math.pi, math.pi), random.uniform(1, sight + 1))
            if (
                plan.is_free(start, target, _CLEARANCE, self._world.open_doors)
                and plan.is_free(eye, target, 0)
                and self._is_hidden(start, eye, sight)
            ):
                ways.append((math.dist(start, target), start, target))
        if ways:
            _, start, target = min(ways)
            self.position, self._tries = start, 0
            self.head_for(target, random.uniform(1.0, 1.4))
            self._facing = self._heading  # a vehicle keeps it, as one on mecanum wheels can
            self._show()

    def obstruct(self, base):
        """Make for a spot in front of the robot, if the way there is free."""
        target = towards((base.x, base.y), base.yaw, 2.5)
        if self._world.plan.is_free(self.position, target, _CLEARANCE):
            self.head_for(target, 1.3)

    def is_hidden(self, base, sight):
        return self._is_hidden(self.position, (base.x, base.y), sight)

    def _is_hidden(self, spot, eye, sight):
        if math.dist(spot, eye) > sight + 0.9:
            return True
        across = math.atan2(spot[1] - eye[1], spot[0] - eye[0]) + math.pi / 2
        edges = [towards(spot, across, side) for side in (-0.6, -0.3, 0, 0.3, 0.6)]
        return all(self._world.plan.blocks_sight(eye, edge) for edge in edges)

    def step(self, seconds, base):
        if self.position is None:
            return
        if self._rest > 0:
            self._rest -= seconds
        elif self._way_left <= 0:
            target = towards(
                self.position, self._random.uniform(-math.pi, math.pi), self._random.uniform(1, 9)
            )
            if self._world.plan.is_free(self.position, target, _CLEARANCE):
                self.head_for(target, self._random.uniform(0.7, 1.5))
        else:
            self._walk(self._speed * seconds, (base.x, base.y))

    def _walk(self, distance, robot):
        ahead = towards(self.position, self._heading, min(distance, self._way_left))
        if math.dist(ahead, robot) < min(_COURTESY, math.dist(self.position, robot)):
            self._way_left, self._rest = 0.0, self._random.uniform(0.3, 2)
            return
        self.position = ahead
        self._way_left -= distance
        self._stride += distance
        if self._way_left <= 0:
            self._rest = self._random.expovariate(1 / 5)
        self._show()

    def _show(self):
        x, y = self.position
        body, *legs = self._bodies
        self._world.place(body, x, y, None if legs else self._facing)
        cos, sin = math.cos(self._heading), math.sin(self._heading)
        swing = 0.22 * math.sin(self._stride * 4.5)
        for leg, side in zip(legs, (1, -1), strict=False):
            self._world.place(leg, x + side * (swing * cos - 0.1 * sin), y + side * (swing * sin + 0.1 * cos))


class Door:
    """Slides open and shut now and then, but never onto the robot."""

    def __init__(self, world: World, random: Random, shut: Solid):
        self._world, self._random, self._shut = world, random, shut
        self._body = world.add_body(shut)
        self._opening = self._goal = random.choice((0.0, 2 * shut.half_x))
        self._wait = random.uniform(0, 30)

    def show(self):
        self._world.place(self._body, self._shut.x + self._opening, self._shut.y)

    def step(self, seconds, base):
        self._wait -= seconds
        if self._wait < 0:
            self._goal, self._wait = 2 * self._shut.half_x - self._goal, self._random.uniform(8, 40)
        gap = self._goal - self._opening
        passable = self._goal and not gap and self._wait > 6
        (self._world.open_doors.add if passable else self._world.open_doors.discard)(self._shut)
        if gap > 0 or (gap < 0 and math.hypot(base.x - self._shut.x, base.y - self._shut.y) > 1.8):
            self._opening += math.copysign(min(abs(gap), 0.7 * seconds), gap)
            self.show()


class Crowd:
    def __init__(self, world: World, seed: int):
        self._world, self._random = world, Random(f"crowd {seed}")
        self.people = [Walker(world, self._random) for _ in range(self._random.randint(3, 5))]
        self.visitors = {
            "person_steps_out": Walker(world, self._random),
            "robots_pass": Walker(world, self._random, CART),
        }
        self._doors = [Door(world, self._random, door) for door in world.plan.doors]
        self._moving = [*self.people, *self.visitors.values(), *self._doors]

    def populate(self, base):
        for door in self._doors:
            door.show()
        for person in self.people:
            while person.position is None or math.dist(person.position, (base.x, base.y)) < 2:
                person.enter(self._world.plan.free_spot(self._random, _CLEARANCE))

    def step(self, seconds, base, happening, sight):
        """Visitors come while their kind is `happening`, and leave unseen afterwards."""
        for kind, visitor in self.visitors.items():
            if visitor.position is None:
                if kind == happening and self._random.random() < 0.3:
                    visitor.emerge(base, sight)
            elif kind != happening and self._random.random() < 0.1 and visitor.is_hidden(base, sight):
                visitor.leave()
        for thing in self._moving:
            thing.step(seconds, base)
