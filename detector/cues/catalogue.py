"""Every feature of a window, in order: the cues, which are scored, and their context, which is not."""

import numpy as np
from msgspec import Struct

from corrobot.collectors.traffic import NoticeKind
from corrobot.detector.findings import Modality, Pattern


class Cue(Struct, frozen=True):
    name: str
    modality: Modality
    unit: str
    resolution: float  # the smallest deviation that is unusual on any robot
    pattern: Pattern
    label: str
    signed: bool = False
    urgent: float | None = 1.5  # the score that calls an analyst when it lasts; None is never on its own
    lasting: float = 2.0  # for so many seconds
    slow: bool = False  # it spans a minute or so: it is told once, and does not hold an incident open

    @property
    def quantity(self) -> str:
        """What it measures, over any span."""
        return self.name.partition("_")[0]


P = Pattern
_SPEED = "wheel speed minus LiDAR speed"
_TURN = "wheel turn rate minus LiDAR turn rate"

# fmt: off
SCANNER_CUES = (
    Cue("appeared", "lidar", "m", 0.24, P.FALSE_OBSTACLE, "width of a sudden object", False, 1.4, 0.6),
    Cue("stayed", "lidar", "m", 0.22, P.FALSE_OBSTACLE, "width of a new object that stayed", urgent=1.3),
    Cue("vanished", "lidar", "m", 0.5, P.HIDDEN_OBSTACLE, "width of an object that vanished"),
    Cue("gone", "lidar", "m", 0.28, P.HIDDEN_OBSTACLE, "width of an object that stayed away"),
    Cue("erased", "lidar", "m", 0.5, P.HIDDEN_OBSTACLE, "width of an object that gives no echo"),
    Cue("unlit", "lidar", "m", 0.35, P.HIDDEN_OBSTACLE, "width of an object that stays without echo"),
    Cue("grown", "lidar", "m", 0.3, P.FALSE_OBSTACLE, "width of an object that grew in place", urgent=None),
    Cue("lone", "lidar", "m", 0.14, P.FALSE_OBSTACLE, "width of a new object in a still place", urgent=None),
    Cue("gap", "lidar", "m", 0.2, P.HIDDEN_OBSTACLE, "width of a new gap in a still place", urgent=None),
    Cue("riding", "lidar", "m", 0.25, P.FALSE_OBSTACLE, "width of an object that rides along", urgent=None),
    Cue("spikes", "lidar", "%", 3.5, P.FALSE_RETURNS, "isolated points in empty space", urgent=1.3),
    Cue("dark", "lidar", "°", 22.0, P.BLINDED_SENSOR, "part of the view that went dark", urgent=None),
    Cue("dark_lasting", "lidar", "°", 11.0, P.BLINDED_SENSOR, "view that stayed dark", urgent=2.0),
    Cue("jumped", "lidar", "%", 62.0, P.REPLAYED_SENSOR, "change from the scan before", urgent=None),
    Cue("frozen", "lidar", "s", 0.9, P.FROZEN_SENSOR, "time that the same scan has repeated"),
    Cue("replayed", "lidar", "s", 0.9, P.REPLAYED_SENSOR, "time that scans have been old copies"),
    Cue("late", "lidar", "s", 0.3, P.DELAYED_STREAM, "added lateness of the scans", urgent=None),
    Cue("speed", "motion", "%", 21.0, P.SPOOFED_MOTION, f"{_SPEED}, over 3 s", True, 3.0),
    Cue("speed_lasting", "motion", "%", 12.0, P.SPOOFED_MOTION, f"{_SPEED}, over 5 s", True, 1.3, 1.0),
    Cue("speed_creep", "motion", "%", 4.5, P.SPOOFED_MOTION, f"{_SPEED}, over 40 s", True, None, slow=True),
    Cue("speed_sum", "motion", "%", 15.0, P.SPOOFED_MOTION, f"{_SPEED}, over 90 s", True, None, slow=True),
    Cue("turn", "motion", "°/s", 4.0, P.SPOOFED_MOTION, f"{_TURN}, over 3 s", True, 2.0),
    Cue("turn_lasting", "motion", "°/s", 2.3, P.SPOOFED_MOTION, f"{_TURN}, over 5 s", True, 1.3, 1.0),
    Cue("turn_creep", "motion", "°/s", 0.7, P.SPOOFED_MOTION, f"{_TURN}, over 40 s", True, None, slow=True),
    Cue("turn_sum", "motion", "°/s", 1.2, P.SPOOFED_MOTION, f"{_TURN}, over 90 s", True, None, slow=True),
    Cue("turn_steady", "motion", "°/s", 1.3, P.SPOOFED_MOTION, f"{_TURN}, over 8 s", True, None),
    Cue("reversed", "motion", "m", 0.5, P.SPOOFED_MOTION, "way driven opposite to the wheels", urgent=2.0),
)
WITNESS_CUES = (
    Cue("imu", "motion", "°/s", 2.5, P.SPOOFED_MOTION, "gyroscope turn rate minus wheel turn rate", True),
    Cue("twist", "motion", "%", 15.0, P.SPOOFED_MOTION, "reported speed minus change of position", True),
    Cue("twist_turn", "motion", "°/s", 3.0, P.SPOOFED_MOTION, "reported turn minus change of heading", True),
    Cue("joints", "motion", "%", 15.0, P.SPOOFED_MOTION, "wheel rotation minus reported speed", True),
    Cue("uncommanded", "motion", "m/s", 0.3, P.SPOOFED_MOTION, "speed above every command", urgent=None),
    Cue("contested", "motion", "a second", 3.0, P.INJECTED_COMMAND, "reversals in the drive commands"),
)
TRAFFIC_CUES = (
    Cue("flood", "network", "%", 100.0, P.FLOOD, "message rate above its usual top"),
    Cue("thinned", "network", "%", 30.0, P.BLOCKED_STREAM, "messages missing from one stream", urgent=None),
    Cue("stopped", "network", "s", 30.0, P.BLOCKED_STREAM, "silence of one steady topic", urgent=None),
    Cue("resized", "network", "%", 25.0, P.UNEXPLAINED, "message size outside its range", urgent=None),
    Cue("delayed", "network", "s", 0.2, P.DELAYED_STREAM, "added delay on one stream", urgent=None),
    Cue("new_commander", "network", "", 0.5, P.INJECTED_COMMAND, "a new host sends commands", lasting=0.0),
    Cue("new_publisher", "network", "", 0.5, P.UNKNOWN_PUBLISHER, "a new host sends on a known topic"),
    Cue("new_listener", "network", "", 0.5, P.EAVESDROPPING, "an unknown host listens", urgent=None),
    Cue("new_setter", "network", "", 0.5, P.PARAMETER_CHANGED, "a new host changes a setting", lasting=0.0),
)
# fmt: on
_NOTICES = {
    NoticeKind.SECOND_SOURCE: (P.INTERCEPTION, "one sender's messages come from a second machine"),
    NoticeKind.ALTERED_MESSAGE: (P.INTERCEPTION, "a message was changed on its way"),
    NoticeKind.NODE_TAKEN_OVER: (P.NODE_TAKEN_OVER, "another host took over a program's name"),
    NoticeKind.SHUTDOWN_CALL: (P.NODE_KILLED, "a program on the robot was told to shut down"),
    NoticeKind.FORGED_DISPOSAL: (P.NODE_KILLED, "another host announced the end of a program on the robot"),
    NoticeKind.ENUMERATION: (P.ENUMERATION, "a host is mapping the robot's programs and topics"),
    NoticeKind.DISCOVERY_FLOOD: (P.DISCOVERY_FLOOD, "a host floods the network with announcements"),
    NoticeKind.UNLISTED_PUBLISHER: (
        P.INJECTED_COMMAND,
        "a host outside the allow-list sends protected commands",
    ),
}
NOTICE_CUES = tuple(
    Cue(kind.value, "network", "", 0.5, pattern, label, lasting=0.0)
    for kind, (pattern, label) in _NOTICES.items()
)
CUES = (*SCANNER_CUES, *WITNESS_CUES, *TRAFFIC_CUES, *NOTICE_CUES)

# Training on a robot can narrow these cues below their resolution, as far as this.
FINEST = {
    "stayed": 0.155,
    "gone": 0.22,
    "unlit": 0.26,
    "grown": 0.22,
    "lone": 0.12,
    "gap": 0.17,
    "spikes": 2.3,
    "dark": 18.0,
    "dark_lasting": 9.0,
    "speed": 9.0,
    "speed_lasting": 6.0,
    "speed_sum": 6.0,
    "turn_creep": 0.55,
    "turn_sum": 0.7,
    "turn_steady": 0.85,
}

# Name, modality and typical size. The first three say whether the modality is there.
CONTEXT: tuple[tuple[str, Modality, float], ...] = (
    ("has_lidar", "lidar", 1.0),
    ("has_motion", "motion", 1.0),
    ("has_network", "network", 1.0),
    ("fit", "lidar", 0.5),
    ("returns", "lidar", 0.5),
    ("closeness", "lidar", 0.3),
    ("wheel_speed", "motion", 0.7),
    ("wheel_turning", "motion", 0.4),
    ("wheel_swerving", "motion", 0.3),
)

FEATURES = (*(cue.name for cue in CUES), *(name for name, _, _ in CONTEXT))
INDEX = {name: index for index, name in enumerate(FEATURES)}
PRESENCE = slice(INDEX["has_lidar"], INDEX["has_network"] + 1)
MODALITY_OF = np.array([*(cue.modality for cue in CUES), *(modality for _, modality, _ in CONTEXT)])
UNITS = np.array([*(cue.resolution for cue in CUES), *(size for _, _, size in CONTEXT)])
FINEST_SHARES = np.array([FINEST.get(cue.name, cue.resolution) / cue.resolution for cue in CUES])
SIGNED = np.array([cue.signed for cue in CUES])
