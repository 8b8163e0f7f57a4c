"""Chooses which topics describe a robot, by their types and names."""

import re
from collections.abc import Collection, Iterable

from corrobot.collectors.records import Topic

SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

ROLES = {
    SCAN: "scanner",
    CLOUD: "scanner",
    ODOMETRY: "odometry",
    "sensor_msgs/msg/Imu": "imu",
    "sensor_msgs/msg/JointState": "joints",
    "geometry_msgs/msg/Twist": "command",
    "geometry_msgs/msg/TwistStamped": "command",
    TRANSFORMS: "transforms",
    "tf/msg/tfMessage": "transforms",
}

_COPY = re.compile(
    r"merge|multi|combined|fused|filter|stable|projected|matched|registered|deskew|downsampl|throttl|"
    r"voxel|cost|trajectory|(?<![a-z])map|octomap|slam|obstacle|ground|clearing|particle|camera|depth|sonar|bumper"
)
_NOT_WHEELS = re.compile(
    r"filter|ekf|ukf|fused|combined|global|gps|gnss|vis(ual|o)|vio|lidar|laser|icp|rf2o|slam|truth|camera"
)
_WHEELS = re.compile(r"wheel|controller|diff_?drive|encoder|raw")


def _rank(topic: Topic) -> tuple[bool, bool, int, str]:
    """Lower is likelier to be the robot's own source."""
    name = topic.name.lower()
    if ROLES[topic.type] == "odometry":
        return bool(_NOT_WHEELS.search(name)), not _WHEELS.search(name), len(name), name
    return "cmd_vel" not in name, not name.endswith("/cmd_vel"), len(name), name


def _scanners(offered: list[Topic]) -> list[Topic]:
    spaces = {topic.name.lstrip("/").partition("/")[0] for topic in offered}
    shared = len(min(spaces)) + 1 if len(spaces) == 1 else 0  # the robot's own namespace says nothing
    originals = [topic for topic in offered if not _COPY.search(topic.name[shared:].lower())]
    return (
        sorted(originals, key=lambda topic: (topic.type != SCAN, topic.name))
        or sorted(offered, key=_rank)[:1]
    )


def choose_topics(
    topics: Iterable[Topic], wanted: Collection[str] = (), preferred: Collection[str] = ()
) -> list[Topic]:
    """Every physical scanner, the static transforms, and the best topic in each other role.

    A name in `wanted`, or failing that in `preferred`, replaces the choice in its own role.
    """
    usable = [topic for topic in topics if topic.type in ROLES]
    if any(topic.messages for topic in usable):
        usable = [topic for topic in usable if topic.messages]
    chosen: list[Topic] = []
    for role in dict.fromkeys(ROLES.values()):
        offered = [topic for topic in usable if ROLES[topic.type] == role]
        named = [t for t in offered if t.name in wanted] or [t for t in offered if t.name in preferred]
        if named and role != "transforms":
            chosen += named if role == "scanner" else named[:1]
        elif role == "scanner":
            chosen += _scanners(offered)
        elif role == "transforms":
            chosen += [topic for topic in offered if topic.name.endswith("tf_static")] or offered
        elif role == "command":
            chosen += sorted((topic for topic in offered if "cmd" in topic.name.lower()), key=_rank)[:1]
        else:
            chosen += sorted(offered, key=_rank)[:1]
    return chosen


def split_robots(topics: Iterable[Topic]) -> dict[str, list[Topic]]:
    """Topics by robot. Several robots show as several top-level namespaces with a scanner and odometry each.

    A single robot has the name "".
    """
    topics = list(topics)
    spaces: dict[str, list[Topic]] = {}
    for topic in topics:
        first, _, rest = topic.name.lstrip("/").partition("/")
        spaces.setdefault(first if rest else "", []).append(topic)
    robots = {
        name: members
        for name, members in spaces.items()
        if name
        and any(ROLES.get(topic.type) == "scanner" for topic in members)
        and any(topic.type == ODOMETRY for topic in members)
    }
    if len(robots) < 2:
        return {"": topics}
    common = [topic for topic in spaces.get("", []) if ROLES.get(topic.type) == "transforms"]
    return {name: members + common for name, members in sorted(robots.items())}
