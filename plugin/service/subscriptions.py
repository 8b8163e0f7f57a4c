"""Which topics to take from a robot's rosbridge: the config's, the model's, or those that rosapi lists."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from corrobot.collectors import messages
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Topic
from corrobot.collectors.topics import ESSENTIAL, ROLES, choose_topics, counterparts, split_robots
from corrobot.config import Robot

MOST_OFFERED = 2048  # topics of the types that are read

_STATIC = Topic("/tf_static", messages.TF)


class Subscriptions(Struct, frozen=True):
    """`expected` is what to subscribe to unless rosapi knows better, which it never does if `named`."""

    robot: str
    namespace: str
    expected: tuple[Topic, ...]
    named: bool = False
    shared: bool = False  # another robot without a namespace has the same model

    def choose(self, offered: Iterable[Topic], heard: Collection[Topic] = ()) -> list[Topic]:
        """What to subscribe to, given rosapi's list and the topics that have given messages."""
        own = self._own([*offered, *heard])
        if not self.expected:
            return [*heard, *(topic for topic in choose_topics(own) if topic not in heard)]
        names = counterparts([topic.name for topic in self.expected], own)
        roles = {ROLES[topic.type] for topic in self.expected}
        found = [topic for topic in choose_topics(own, preferred=names) if ROLES[topic.type] in roles]
        essential = {topic for topic in found if topic.type in ESSENTIAL}
        if essential <= set(self.expected):  # it is the robot that the model knows
            found = [topic for topic in found if topic in self.expected]
        # What rosapi does not list may be hidden from it, or start later. Only scanners come in numbers.
        robots = split_robots(self.expected).values()
        expected = next((topics for topics in robots if essential.intersection(topics)), self.expected)
        filled = {ROLES[t.type] for t in found if t not in expected or ROLES[t.type] != "scanner"}
        return found + [t for t in expected if ROLES[t.type] not in filled and t not in found]

    def _own(self, offered: list[Topic]) -> list[Topic]:
        """One ROS graph can hold a whole fleet, and each robot's bridge then offers all of it."""
        usable = [
            topic
            for topic in dict.fromkeys(offered)
            if topic.type in ROLES
            and (topic.name.startswith(f"{self.namespace}/") or topic == _STATIC)
            and (topic.type != messages.TF or topic.name.endswith("tf_static"))
        ]
        robots = split_robots(usable[:MOST_OFFERED])
        if "" in robots:  # first, or anyone could draw the watch away to a twin that bears the robot's name
            return robots[""]
        if own := _called(self.robot, robots):
            return own
        learned = {topic for topic in self.expected if topic.type in ESSENTIAL}
        known = [topics for topics in robots.values() if learned.intersection(topics)]
        if len(known) == 1 and not self.shared:
            return known[0]
        spaces = ", ".join(f"/{name}" for name in list(robots)[:10])
        raise InputError(
            f"rosbridge offers several robots ({spaces}); give this one's `namespace` in the config"
        )


def _called(robot: str, robots: dict[str, list[Topic]]) -> list[Topic]:
    """The topics in the namespace that is the robot's name. ROS allows no hyphen, so that may differ."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.rpartition("/")[2].lower()))

    return next((topics for name, topics in robots.items() if name and letters(name) == letters(robot)), [])


def subscriptions(
    robot: Robot, of_model: Collection[Topic] = (), fleet: Iterable[Robot] = ()
) -> Subscriptions:
    namespace = robot.namespace or ""
    named = tuple(Topic(name, messages.ros2_type(type)) for name, type in robot.topics.items())
    for topic in named:
        if topic.type not in messages.TYPES:
            known = ", ".join(sorted(messages.TYPES)).replace("/msg/", "/")
            raise InputError(f"{robot.name}: topics.{topic.name}: expected one of {known}, got {topic.type}")
    if named:
        return Subscriptions(robot.name, namespace, named, named=True)
    # A model from an old bag took its mounts from /tf, which is far too busy for Wi-Fi.
    learned = [
        _STATIC if topic.type == messages.TF and not topic.name.endswith("tf_static") else topic
        for topic in of_model
    ]
    robots = split_robots(learned)
    if namespace:
        learned = _moved(robots.get(namespace[1:]) or next(iter(robots.values())), namespace)
    else:
        learned = _called(robot.name, robots) or learned
    shared = any(o.model == robot.model and o.name != robot.name and not o.namespace for o in fleet)
    return Subscriptions(robot.name, namespace, tuple(dict.fromkeys(learned)), shared=shared)


def _moved(topics: list[Topic], namespace: str) -> list[Topic]:
    own = [topic.name for topic in topics if topic.type != messages.TF]
    if any(name.startswith(f"{namespace}/") for name in own):
        return topics
    # The namespace of the robot that the model was trained on: as deep as this one's, and common to all.
    depth = namespace.count("/")
    heads = {"/".join(name.split("/")[:-1][: depth + 1]) for name in own}
    old = heads.pop() if len(heads) == 1 else ""
    moved = [Topic(namespace + topic.name.removeprefix(old), topic.type) for topic in topics]
    return moved + [topic for topic in topics if topic == _STATIC]
