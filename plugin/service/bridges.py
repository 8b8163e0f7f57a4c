"""From a robot's entry in the config to what its rosbridge client needs."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from corrobot.collectors import messages
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Topic
from corrobot.collectors.rosbridge import Address, tls_context
from corrobot.collectors.topics import choose_topics
from corrobot.config import Robot, Tls


def addresses(robots: Iterable[Robot]) -> dict[str, Address]:
    """By robot. Certificates are read now; robots with the same ones share a context, which is large."""
    shared_context = lru_cache(maxsize=None)(tls_context)
    found = {}
    for robot in robots:
        if robot.rosbridge:
            tls = robot.tls or Tls()
            secure = robot.rosbridge.startswith("wss://")
            context = shared_context(tls.ca_file, tls.cert_file, tls.key_file) if secure else None
            found[robot.name] = Address(robot.rosbridge, context, tuple(robot.headers.items()))
    return found


def named_topics(robot: Robot, of_model: Collection[Topic] = ()) -> list[Topic]:
    """Those in the config, or else the model's, moved into the robot's namespace. With none, ask rosapi."""
    named = [Topic(name, messages.ros2_type(type)) for name, type in robot.topics.items()]
    for topic in named:
        if topic.type not in messages.TYPES:
            known = ", ".join(sorted(messages.TYPES)).replace("/msg/", "/")
            raise InputError(f"{robot.name}: topics.{topic.name}: expected one of {known}, got {topic.type}")
    learned = [Topic(topic.name, topic.type) for topic in of_model if topic.type in messages.TYPES]
    return named or (_moved(learned, robot.namespace) if robot.namespace else learned)


def _moved(topics: list[Topic], namespace: str) -> list[Topic]:
    own = [topic.name for topic in topics if topic.type != messages.TF]
    if any(name.startswith(f"{namespace}/") for name in own):
        return topics
    # The namespace of the robot that the model was trained on: as deep as this one's, and common to all.
    depth = namespace.count("/")
    heads = {"/".join(name.split("/")[:-1][: depth + 1]) for name in own}
    old = heads.pop() if len(heads) == 1 else ""
    moved = [Topic(namespace + topic.name.removeprefix(old), topic.type) for topic in topics]
    return moved + [topic for topic in topics if topic.name == "/tf_static"]


def chosen_topics(robot: Robot, offered: list[Topic]) -> list[Topic]:
    """The robot's topics among those that rosapi lists. /tf is never static, and far too busy."""
    prefix = f"{robot.namespace or ''}/"
    return choose_topics(
        topic
        for topic in offered
        if topic.type in messages.TYPES
        and (topic.name.startswith(prefix) or topic.name == "/tf_static")
        and (topic.type != messages.TF or topic.name.endswith("tf_static"))
    )
