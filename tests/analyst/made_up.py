"""Made-up findings: one of every kind and pattern, with every field set."""

import math

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow
from corrobot.config import Config, Kibana, Output, Robot
from corrobot.detector.findings import (
    Evidence,
    Health,
    Incident,
    Link,
    MotionSample,
    Pattern,
    Scene,
    Score,
    Severity,
    Suspect,
    TrafficSample,
)
from corrobot.ecs import Encoder

NOON = 1_930_046_400 * SECOND  # 2031-02-28T12:00:00Z
HOSTILE = "</script><img src=x onerror=alert(1)>\"'`${x}$data\x1b[2J\x9b31m\u202e\n=cmd"
FLOW = Flow(
    source="10.0.0.66",
    destination="10.0.0.12",
    source_port=40001,
    destination_port=7411,
    source_mac="02:42:ac:11:00:66",
    destination_mac="02:42:ac:11:00:12",
    transport="udp",
    uid="CHhAvVGS1DHFjwGM9",
)
ROBOT = Robot(
    name="husky-1", hosts=("10.0.0.11", "10.1.0.0/24", "husky.local"), site="Hall 3", contact="Desk, 4411"
)


def encoder(server=None, geometry=True, space="default"):
    kibana = Kibana(url="https://kibana.example/", space=space)
    return Encoder(
        Config(robots=(ROBOT,), output=Output(elasticsearch=server, geometry=geometry), kibana=kibana)
    )


def incident(time=NOON, **changes):
    """As large as an incident gets."""
    around = [(3 + math.sin(i / 9), i * math.tau / 180) for i in range(180)]
    before = [time - (19 - i) * SECOND // 2 for i in range(20)]
    scene = Scene(
        points=tuple((r * math.cos(a), r * math.sin(a)) for r, a in around),
        suspect_points=tuple((1.5, 0.5 + i / 100) for i in range(60)),
        motion=tuple(
            MotionSample(t, 0.65, None if i == 5 else 0.48, 0.1, -0.1) for i, t in enumerate(before)
        ),
        traffic=tuple(TrafficSample(t, 30.0 + i, 45_123.0, 0.002 * i) for i, t in enumerate(before)),
    )
    whole = Incident(
        time=time,
        robot=ROBOT.name,
        id="4f1c9a",
        phase="raised",
        start=time - 3 * SECOND,
        severity=Severity.MEDIUM,
        score=3.2,
        pattern=Pattern.SPOOFED_MOTION,
        reason="The wheels report 0.65 m/s but the LiDAR shows 0.48 m/s, for 6 s.",
        shares={"lidar": 0.2, "motion": 0.7, "network": 0.1},
        evidence=(Evidence("speed_gap", "motion", "Wheels against LiDAR", "m/s", 0.17, 0.04, 3.2, "/odom"),)
        * 5,
        sensor="/scan",
        suspect=Suspect(FLOW, node="/relay", topic="/odom"),
        moving=True,
        position=(12.345, -6.789),
        position_frame="map",
        scene=scene,
        model="a1b2c3d4",
    )
    return replace(whole, **changes)


def health(time=NOON, state="healthy", changed=False, robot=ROBOT.name):
    present, missing = ("lidar",), ("network",)
    return Health(
        time=time, robot=robot, state=state, reason="Why.", present=present, missing=missing, changed=changed
    )


def link(time=NOON, **changes):
    names = {"protocol": "rtps", "topic": "/scan", "type": "sensor_msgs/msg/LaserScan", "node": "/lidar"}
    whole = Link(
        time=time, robot=ROBOT.name, flow=FLOW, messages_per_second=10, first_seen=time, new=True, **names
    )
    return replace(whole, **changes)


def hostile_incident(time=NOON, text=HOSTILE):
    flow = replace(FLOW, source=text, destination=text, source_mac=text, uid=text)
    cue = Evidence(text, "network", text, text, 2, 1, 2, text)
    names = dict.fromkeys(("robot", "id", "reason", "sensor", "position_frame", "model"), text)
    return incident(time, suspect=Suspect(flow, node=text, topic=text), evidence=(cue,), **names)


def every_kind(encode, time=NOON):
    findings = [
        *(incident(time, id=pattern.value, pattern=pattern) for pattern in Pattern),
        incident(time),
        incident(time + SECOND, phase="escalated", severity=Severity.CRITICAL),
        incident(time + 20 * SECOND, phase="closed", severity=Severity.CRITICAL),
        incident(time, id="allowed", suppressed="Commissioning"),
        incident(
            time, id="bare", suspect=None, moving=None, position=None, scene=Scene(), evidence=(), model=""
        ),
        hostile_incident(time),
        Score(
            time=time, robot=ROBOT.name, scores={"lidar": 0.4, "motion": 0.2, "network": 0.7}, moving=False
        ),
        *(health(time, state, True) for state in ("healthy", "degraded", "blind", "parked", "drifted")),
        replace(health(time + SECOND, "blind"), outage="9d2f"),
        link(time),
        link(time, flow=Flow(source="fe80::1%eth0", destination="ff02::1"), new=False),
    ]
    return [
        *map(encode.encode, findings),
        encode.service(time, "heartbeat", "Corrobot is running.", robots=3, spool_bytes=4096.0),
        encode.service(time, "uplink_lost", "3 robots were lost at once.", Severity.MEDIUM),
        encode.test_alert(time),
    ]
