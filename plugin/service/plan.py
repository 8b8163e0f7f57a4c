"""All that must be read from the disk and DNS before a config can take effect."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Topic
from corrobot.collectors.rosbridge import Address
from corrobot.config import Config, load, load_model
from corrobot.service.bridges import addresses, named_topics
from corrobot.service.fleet import Fleet

if TYPE_CHECKING:
    from corrobot.detector import Model


class Plan(NamedTuple):
    """The mappings are by robot."""

    config: Config
    fleet: Fleet
    addresses: dict[str, Address]
    models: dict[str, "Model"]
    topics: dict[str, list[Topic]]


def read_plan(path: Path, *, watching: bool) -> Plan:
    """This blocks. A recording comes before its model, so only watching needs models and outputs."""
    config = load(path, unused=("kibana",) if watching else ("kibana", "output"))
    if not config.zeek and not any(robot.rosbridge for robot in config.robots):
        raise InputError(f"{path}: there is nothing to listen to; give a robot a rosbridge URL, or add zeek")
    loaded: dict[str, Model] = {}
    models = {
        robot.name: model for robot in config.robots if watching and (model := load_model(robot, loaded))
    }
    topics = {
        robot.name: named_topics(robot, models[robot.name].topics if robot.name in models else ())
        for robot in config.robots
    }
    return Plan(config, Fleet(config), addresses(config.robots), models, topics)
