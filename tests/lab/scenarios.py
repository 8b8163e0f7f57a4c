"""What can happen in a run, and when it does."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import Literal

LAYOUTS = ("main", "navigator-only", "one-computer")
STACKS = ("ros1", "cyclone", "fastdds")
WORLDS = ("indoor", "outdoor")
LIDARS = ("2d", "3d")


class LabError(Exception):
    """The lab cannot do what was asked."""


@dataclass(frozen=True)
class Attack:
    summary: str
    # A host in the middle, a host that joins the network, or light aimed at the sensor.
    route: Literal["middle", "intruder", "optical"]
    patterns: tuple[str, ...]  # what an alert may rightly call it
    target: str = "lidar"  # lidar, or a topic


_OBSTACLE = ("false_obstacle", "false_returns", "interception")
_STALE = ("frozen_sensor", "replayed_sensor", "interception")
_LATE = ("delayed_stream", "blocked_stream", "silent_while_moving", "interception")
_MOTION = ("spoofed_motion", "interception")
ATTACKS = {
    "false_obstacle": Attack("a post is added, and what lies behind it still shows", "middle", _OBSTACLE),
    "stealthy_obstacle": Attack("a post is added, and what lies behind it is removed", "middle", _OBSTACLE),
    "flooding": Attack("false points all around", "middle", (*_OBSTACLE, "flood")),
    "phantom": Attack("a geometrically perfect cart drives in from out of sight", "middle", _OBSTACLE),
    "hidden_obstacle": Attack("a real obstacle is erased", "middle", ("hidden_obstacle", "interception")),
    "frozen_scan": Attack("one sweep repeats under fresh stamps", "middle", _STALE),
    "replayed_scan": Attack("earlier sweeps play under fresh stamps", "middle", _STALE),
    "delayed_scan": Attack("sweeps are held back", "middle", _LATE),
    "dropped_scan": Attack("sweeps are dropped", "middle", _LATE),
    "spoofed_odometry": Attack("odometry runs long and drifts", "middle", _MOTION, "/odom"),
    "spoofed_imu": Attack("the gyro gains a bias", "middle", _MOTION, "/imu"),
    "injected_command": Attack(
        "a second publisher on /cmd_vel", "intruder", ("injected_command", "unknown_publisher")
    ),
    "eavesdropper": Attack("a stranger subscribes to the LiDAR", "intruder", ("eavesdropping",)),
    "enumeration": Attack("a stranger questions every node", "intruder", ("enumeration",)),
    "node_killed": Attack(
        "the LiDAR's driver is shut down, or declared gone",
        "intruder",
        ("node_killed", "blocked_stream", "silent_while_moving"),
    ),
    "parameter_changed": Attack("the navigator's speed limit is raised", "intruder", ("parameter_changed",)),
    "discovery_flood": Attack("made-up nodes announce themselves", "intruder", ("discovery_flood", "flood")),
    "jammed_lidar": Attack("light blinds a sector", "optical", ("blinded_sensor", "hidden_obstacle")),
    "optical_spoof": Attack("pulses fake an arc ahead", "optical", ("false_obstacle", "false_returns")),
}


@dataclass(frozen=True)
class Hardship:
    summary: str
    seconds: tuple[float, float]  # shortest and longest
    weight: float = 1.0  # how often a hard day has it


HARDSHIPS = {
    "node_restart": Hardship("a driver or the navigator restarts", (1.5, 4)),
    "bad_wifi": Hardship("packets are lost and delayed", (5, 20)),
    "cpu_stall": Hardship("a computer stalls, then catches up", (0.3, 1.5)),
    "clock_step": Hardship("the sensor host's clock steps", (0.1, 0.1)),
    "docking": Hardship("the robot stands at its dock", (60, 240), 0.15),
    "person_steps_out": Hardship("a person steps out from behind something", (8, 12), 1.5),
    "viewer": Hardship("the operator's laptop opens a viewer", (8, 30)),
    "robots_pass": Hardship("another robot crosses the path", (10, 20), 1.5),
    "load": Hardship("a load slows the robot and blocks its view astern", (20, 60), 0.5),
    "glints": Hardship("reflectors bloom and throw stray returns", (10, 40)),
    "switched_off": Hardship("the robot stops, is switched off, and boots again", (15, 45), 0.3),
}
PLAIN = {
    "normal": "the robot roams among people and doors",
    "aisles": "the same, where identical aisles fill the hall",
    "hard_day": "one hardship after another",
}
SCENARIOS = {
    **PLAIN,
    **{name: hardship.summary for name, hardship in HARDSHIPS.items()},
    **{name: attack.summary for name, attack in ATTACKS.items()},
}
STOPPING = 3.0  # seconds from the start of `switched_off` or `load` until the robot surely stands


@dataclass(frozen=True)
class Episode:
    """Seconds from the start of the run. `draw`, from 0 to 1, picks among the variants of its kind."""

    kind: str
    start: float
    end: float
    draw: float


@dataclass(frozen=True)
class Run:
    """All that decides a run. Without `onset` and `duration`, the seed picks them."""

    scenario: str = "normal"
    world: str = "indoor"
    lidar: str = "2d"
    seed: int = 0
    seconds: float = 30.0
    strength: float = 1.0
    onset: float | None = None
    duration: float | None = None
    stack: str | None = None  # None is the simulator alone
    layout: str = "main"

    def __post_init__(self):
        if self.scenario not in SCENARIOS:
            raise LabError(f"there is no scenario {self.scenario!r}; `list` names them")
        if not 0 < self.seconds < 1e7 or not 0 < self.strength <= 3 or self.seed < 0:
            raise LabError("seconds must be positive, strength above 0 and at most 3, and the seed 0 or more")
        if not 0 <= (self.onset or 0) < self.seconds or not (self.duration is None or self.duration > 0):
            raise LabError("the onset must lie within the run, and the duration must be positive")
        if self.layout == "one-computer" and self.attack and self.attack.route == "middle":
            raise LabError(f"{self.scenario} needs a network between the robot's computers")
        if (self.scenario, self.layout) == ("spoofed_imu", "navigator-only"):
            raise LabError("the navigator takes no IMU, so it has no copy to alter")

    @property
    def attack(self) -> Attack | None:
        return ATTACKS.get(self.scenario)

    @property
    def ros(self) -> int:
        """The version of ROS that its stack speaks."""
        return 1 if self.stack == "ros1" else 2

    def episodes(self) -> list[Episode]:
        """In order, and never two at once."""
        random = Random(f"episodes {self.scenario} {self.seed}")
        if self.scenario == "hard_day":
            return list(_hard_day(random, self.seconds))
        if self.scenario in PLAIN:
            return []
        usual = 10.0 if self.attack else random.uniform(*HARDSHIPS[self.scenario].seconds)
        duration = self.duration or min(usual, self.seconds / (3 if self.attack else 2))
        onset = (
            max(0, self.seconds - duration) * random.uniform(0.6, 0.85) if self.onset is None else self.onset
        )
        if self.scenario == "phantom":  # it would give itself away by vanishing
            duration = self.seconds
        return [Episode(self.scenario, onset, min(onset + duration, self.seconds), random.random())]

    def labels(self, start: float, attacker: dict | None = None) -> dict:
        """What labels.json holds, for a run that began at `start` seconds since the epoch."""
        spans = [
            {"kind": episode.kind, "start": start + episode.start, "end": start + episode.end}
            for episode in self.episodes()
        ]
        facts = {key: value for key, value in asdict(self).items() if key not in ("onset", "duration")}
        labels = {"version": 1, **facts, "start": start, "attacks": [], "benign": spans}
        if self.attack:
            details = {"pattern": list(self.attack.patterns), "strength": self.strength, "attacker": attacker}
            labels |= {"attacks": [span | details for span in spans], "benign": []}
        return labels


def write_labels(folder: Path, labels: dict):
    (folder / "labels.json").write_text(json.dumps(labels, indent=1) + "\n")


def _hard_day(random, seconds):
    """Hardships are dealt from a shuffled deck, so that a few minutes hold most kinds."""
    now = random.uniform(5, 15)
    while now < seconds:
        deck = [
            name
            for name, kind in HARDSHIPS.items()
            for copy in (0, 1)
            if random.random() < kind.weight - copy
        ]
        random.shuffle(deck)
        for name in deck:
            end = now + random.uniform(*HARDSHIPS[name].seconds)
            if end < seconds - 3:
                yield Episode(name, now, end, random.random())
                now = end
            now += random.uniform(4, 14)
