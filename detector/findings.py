"""What the detector tells the outside. Times are the clock, in nanoseconds since the epoch."""

from enum import IntEnum, StrEnum
from typing import Literal

from msgspec import Struct

from corrobot.collectors.traffic import Flow

Modality = Literal["lidar", "motion", "network"]
MODALITIES: tuple[Modality, ...] = ("lidar", "motion", "network")
State = Literal["healthy", "degraded", "blind", "parked", "drifted"]  # parked: silent since it stood still


class Severity(IntEnum):
    """Low is a lead. Medium and above call an analyst."""

    LOW = 21
    MEDIUM = 47
    HIGH = 73
    CRITICAL = 99


class Pattern(StrEnum):
    """What the evidence looks like. It is a likeness, not a diagnosis."""

    FALSE_OBSTACLE = "false_obstacle"
    HIDDEN_OBSTACLE = "hidden_obstacle"
    FALSE_RETURNS = "false_returns"
    BLINDED_SENSOR = "blinded_sensor"
    FROZEN_SENSOR = "frozen_sensor"
    REPLAYED_SENSOR = "replayed_sensor"
    SPOOFED_MOTION = "spoofed_motion"  # odometry or IMU
    DELAYED_STREAM = "delayed_stream"
    BLOCKED_STREAM = "blocked_stream"
    INTERCEPTION = "interception"
    INJECTED_COMMAND = "injected_command"
    UNKNOWN_PUBLISHER = "unknown_publisher"
    FLOOD = "flood"
    DISCOVERY_FLOOD = "discovery_flood"
    EAVESDROPPING = "eavesdropping"
    ENUMERATION = "enumeration"
    NODE_KILLED = "node_killed"
    NODE_TAKEN_OVER = "node_taken_over"
    PARAMETER_CHANGED = "parameter_changed"
    SILENT_WHILE_MOVING = "silent_while_moving"
    UNEXPLAINED = "unexplained"


class Evidence(Struct, frozen=True):
    """One cue, observed against normal."""

    cue: str
    modality: Modality
    label: str  # in words that need no robotics
    unit: str
    observed: float
    normal: float  # the farthest that it normally goes, on the side of `observed`
    score: float  # 1 is the alert threshold
    topic: str = ""


class Suspect(Struct, frozen=True):
    """Whom the wire accuses."""

    flow: Flow
    node: str = ""
    topic: str = ""
    borrowed_address: bool = False  # only the MAC gives the impostor away: the address is the victim's


class MotionSample(Struct, frozen=True):
    time: int
    wheel_speed: float | None  # m/s
    lidar_speed: float | None
    wheel_turn_rate: float | None  # rad/s
    lidar_turn_rate: float | None


class TrafficSample(Struct, frozen=True):
    time: int
    messages_per_second: float
    bytes_per_second: float
    delay: float | None  # seconds above normal


class Scene(Struct, frozen=True):
    """Enough to draw the incident. Points are metres from the scanner, ahead and left as the robot faces."""

    points: tuple[tuple[float, float], ...] = ()  # at most 180
    suspect_points: tuple[tuple[float, float], ...] = ()  # at most 60
    motion: tuple[MotionSample, ...] = ()  # at most 20, oldest first
    traffic: tuple[TrafficSample, ...] = ()  # at most 20, oldest first


class Incident(Struct, frozen=True, kw_only=True):
    """An incident when it is raised, each time that it turns more severe, and when it closes."""

    time: int
    robot: str
    id: str  # the same in every phase, and on a second run over the same data
    phase: Literal["raised", "escalated", "closed"]
    start: int
    severity: Severity
    score: float  # the peak so far; 1 is the alert threshold
    pattern: Pattern
    reason: str  # one or two sentences with units
    shares: dict[Modality, float]  # of the evidence; they sum to 1
    evidence: tuple[Evidence, ...]  # leading cue first
    sensor: str = ""  # the topic of the scanner concerned
    suspect: Suspect | None = None
    moving: bool | None = None
    position: tuple[float, float] | None = None  # metres, in `position_frame`
    position_frame: str = ""
    scene: Scene = Scene()
    model: str = ""  # the model's id; empty when there is no model
    suppressed: str = ""  # why it must not call anyone: an allow-list or a maintenance window


class Score(Struct, frozen=True, kw_only=True):
    """The highest scores of the last minute, for the modalities that were there."""

    time: int
    robot: str
    scores: dict[Modality, float]
    moving: bool | None = None
    model: str = ""


class Health(Struct, frozen=True, kw_only=True):
    """What the detector can see of a robot. It comes on each change and once a minute."""

    time: int
    robot: str
    state: State
    reason: str
    present: tuple[Modality, ...] = ()
    missing: tuple[Modality, ...] = ()  # what the model knows and no longer gets
    changed: bool = False
    outage: str = ""  # one id for all the robots that lost an uplink together
    model: str = ""


class Link(Struct, frozen=True, kw_only=True):
    """For the inventory: a topic goes from one host to another. It comes when first seen, then hourly."""

    time: int
    robot: str
    flow: Flow
    protocol: str
    topic: str
    type: str
    node: str
    messages_per_second: float
    first_seen: int
    new: bool  # the model did not see it in training


Finding = Incident | Score | Health | Link
