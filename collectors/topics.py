"""Chooses which topics describe a robot, by their types and names."""

import re
from collections.abc import Collection, Iterable

from corrobot.collectors import messages
from corrobot.collectors.records import Topic

SCAN, CLOUD, ODOMETRY = messages.LASER_SCAN, messages.POINT_CLOUD, messages.ODOMETRY

ROLES = {
    SCAN: "scanner",
    CLOUD: "scanner",
    ODOMETRY: "odometry",
    messages.IMU: "imu",
    messages.JOINT_STATE: "joints",
    messages.TWIST: "command",
    messages.TWIST_STAMPED: "command",
    messages.TF: "transforms",
}
ESSENTIAL = (SCAN, CLOUD, ODOMETRY)  # the types by which a robot is known

_DEEPEST = 4  # levels of a robot's namespace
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


def _is_robot(topics: Iterable[Topic]) -> bool:
    return {"scanner", "odometry"} <= {ROLES.get(topic.type) for topic in topics}


def _namespaces(first: str, second: str) -> tuple[str, str]:
    """What is left of two names without the whole parts that both end with."""
    one, other = first.split("/"), second.split("/")
    while one and other and one[-1] == other[-1]:
        del one[-1], other[-1]
    return "/".join(one), "/".join(other)


def counterparts(names: Collection[str], offered: Iterable[Topic]) -> set[str]:
    """One robot's topic names, as they are on a robot that has the same in another namespace."""
    essential = {topic.name: topic for topic in offered if topic.type in ESSENTIAL}
    moves = sorted({_namespaces(name, other) for name in names for other in essential})
    for old, new in [("", ""), *moves]:
        moved = {new + name.removeprefix(old) for name in names if name.startswith(f"{old}/")}
        if _is_robot(essential[name] for name in moved & essential.keys()):
            return moved
    return set(names)


def _robots_in(namespace: str, topics: list[Topic]) -> dict[str, list[Topic]]:
    spaces: dict[str, list[Topic]] = {}
    for topic in topics:
        first, _, rest = topic.name.removeprefix(f"{namespace}/").partition("/")
        spaces.setdefault(f"{namespace}/{first}" if rest else namespace, []).append(topic)
    inner = {space for space in spaces if space != namespace and _is_robot(spaces[space])}

    def outer() -> list[Topic]:
        return [topic for space in spaces if space not in inner for topic in spaces[space]]

    if outer_is_robot := _is_robot(outer()):
        # A stereo camera or a SLAM node also has clouds and odometry. Only a twin is another robot.
        own = {t.name.removeprefix(namespace) for t in choose_topics(outer()) if t.type in ESSENTIAL}
        inner = {space for space in inner if own <= {t.name.removeprefix(space) for t in spaces[space]}}
    common = [topic for topic in spaces.get(namespace, []) if topic.type == messages.TF]
    robots = {namespace: outer()} if outer_is_robot else {}
    for space in inner if namespace.count("/") < _DEEPEST else ():
        robots |= {name: members + common for name, members in _robots_in(space, spaces[space]).items()}
    return robots if len(robots) > 1 else {namespace: topics}


def split_robots(topics: Iterable[Topic]) -> dict[str, list[Topic]]:
    """Topics by robot. Several robots show as several namespaces with a scanner and odometry each.

    A robot is named by its namespace, without the first slash. A single robot has the name "".
    """
    return {name[1:]: members for name, members in sorted(_robots_in("", list(topics)).items())}
