"""Every feature of a window, in order: the cues, which are scored, and their context, which is not."""

import numpy as np
from msgspec import Struct

from corrobot.collectors.traffic import NoticeKind
from corrobot.detector.findings import Modality, Pattern


class Cue(Struct, frozen=True):
    name: str
    modality: Modality
    unit: str
    resolution: float  # the smallest deviation that can raise an alert; the model can only widen it
    pattern: Pattern
    label: str
    signed: bool = False
    urgent: float | None = 1.5  # the score that calls an analyst when it lasts; None is never on its own
    sudden: bool = False  # it is a fact or an event, so it need not last


P = Pattern
_SPEED = "wheel speed above the LiDAR's"
_TURN = "wheel turn rate left of the LiDAR's"

SCANNER_CUES = (
    Cue("appeared", "lidar", "m", 0.3, P.FALSE_OBSTACLE, "width of an object that came from nowhere"),
    Cue(
        "stayed", "lidar", "m", 0.2, P.FALSE_OBSTACLE, "width of an object that came from nowhere and stayed"
    ),
    Cue("vanished", "lidar", "m", 0.4, P.HIDDEN_OBSTACLE, "width of an object that vanished"),
    Cue("gone", "lidar", "m", 0.25, P.HIDDEN_OBSTACLE, "width of an object that vanished and stayed away"),
    Cue("erased", "lidar", "m", 0.8, P.HIDDEN_OBSTACLE, "width of an object that stopped reflecting"),
    Cue("unlit", "lidar", "m", 0.4, P.HIDDEN_OBSTACLE, "width of an object that stopped reflecting for good"),
    Cue("riding", "lidar", "m", 0.3, P.FALSE_OBSTACLE, "width of an object that rides along with the robot"),
    Cue("spikes", "lidar", "%", 4.0, P.FALSE_RETURNS, "beams with an isolated return in empty space"),
    Cue("dark", "lidar", "°", 20.0, P.BLINDED_SENSOR, "part of the view that went dark"),
    Cue("dark_lasting", "lidar", "°", 10.0, P.BLINDED_SENSOR, "part of the view that stayed dark"),
    Cue("jumped", "lidar", "%", 40.0, P.REPLAYED_SENSOR, "returns that contradict the scan before"),
    Cue("frozen", "lidar", "s", 0.9, P.FROZEN_SENSOR, "time that the same scan has repeated"),
    Cue("replayed", "lidar", "s", 0.9, P.REPLAYED_SENSOR, "time that scans have been copies of older ones"),
    Cue(
        "late", "lidar", "s", 0.3, P.DELAYED_STREAM, "how much later than usual the scans arrive", urgent=None
    ),
    Cue("speed", "motion", "%", 20.0, P.SPOOFED_MOTION, f"{_SPEED}, for 3 s", True),
    Cue("speed_lasting", "motion", "%", 12.0, P.SPOOFED_MOTION, f"{_SPEED}, for 5 s", True),
    Cue("speed_creep", "motion", "%", 5.0, P.SPOOFED_MOTION, f"{_SPEED}, for a minute", True, None),
    Cue("turn", "motion", "°/s", 4.0, P.SPOOFED_MOTION, f"{_TURN}, for 3 s", True),
    Cue("turn_lasting", "motion", "°/s", 2.0, P.SPOOFED_MOTION, f"{_TURN}, for 5 s", True),
    Cue("turn_creep", "motion", "°/s", 0.6, P.SPOOFED_MOTION, f"{_TURN}, for a minute", True, None),
)
WITNESS_CUES = (
    Cue("imu", "motion", "°/s", 2.5, P.SPOOFED_MOTION, "IMU turn rate left of the wheels'", True),
    Cue("twist", "motion", "%", 15.0, P.SPOOFED_MOTION, "reported speed above the change in position", True),
    Cue(
        "twist_turn", "motion", "°/s", 3.0, P.SPOOFED_MOTION, "reported turn rate left of the heading's", True
    ),
    Cue("joints", "motion", "%", 15.0, P.SPOOFED_MOTION, "wheel rotation above the reported speed", True),
    Cue("uncommanded", "motion", "m/s", 0.3, P.SPOOFED_MOTION, "speed above every command", urgent=None),
    Cue("contested", "motion", "1/s", 3.0, P.INJECTED_COMMAND, "reversals in the drive commands"),
)
TRAFFIC_CUES = (
    Cue("flood", "network", "×", 1.0, P.FLOOD, "message rate above the highest in training"),
    Cue("thinned", "network", "%", 30.0, P.BLOCKED_STREAM, "messages missing from one stream", urgent=None),
    Cue("stopped", "network", "s", 6.0, P.BLOCKED_STREAM, "silence of one steady topic", urgent=None),
    Cue("resized", "network", "%", 25.0, P.UNEXPLAINED, "message size outside its range", urgent=None),
    Cue("delayed", "network", "s", 0.15, P.DELAYED_STREAM, "added delay on one stream", urgent=None),
    Cue(
        "new_commander",
        "network",
        "",
        0.5,
        P.INJECTED_COMMAND,
        "a new host sends drive commands",
        sudden=True,
    ),
    Cue("new_publisher", "network", "", 0.5, P.UNKNOWN_PUBLISHER, "a new host publishes a known topic"),
    Cue("new_listener", "network", "", 0.5, P.EAVESDROPPING, "an unknown host listens", urgent=None),
    Cue("new_setter", "network", "", 0.5, P.PARAMETER_CHANGED, "a new host sets a parameter", sudden=True),
)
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
    Cue(
        kind.value, "network", "", 0.5, pattern, label, False, None if pattern is P.ENUMERATION else 1.5, True
    )
    for kind, (pattern, label) in _NOTICES.items()
)
CUES = (*SCANNER_CUES, *WITNESS_CUES, *TRAFFIC_CUES, *NOTICE_CUES)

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
MODALITY_OF = np.array([*(cue.modality for cue in CUES), *(modality for _, modality, _ in CONTEXT)])
UNITS = np.array([*(cue.resolution for cue in CUES), *(size for _, _, size in CONTEXT)])
SIGNED = np.array([cue.signed for cue in CUES])
