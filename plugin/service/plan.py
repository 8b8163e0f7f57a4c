"""All that must be read from the disk and DNS before a config can take effect."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from corrobot.collectors.errors import InputError
from corrobot.collectors.rosbridge import Address
from corrobot.config import Config, load, load_model
from corrobot.service.bridges import addresses
from corrobot.service.fleet import Fleet
from corrobot.service.subscriptions import Subscriptions, subscriptions

if TYPE_CHECKING:
    from corrobot.detector import Model


class Plan(NamedTuple):
    """The mappings are by robot."""

    config: Config
    fleet: Fleet
    addresses: dict[str, Address]
    models: dict[str, "Model"]
    topics: dict[str, Subscriptions]


def read_plan(path: Path, *, watching: bool) -> Plan:
    """This blocks. A recording comes before its model, so only watching needs models and outputs."""
    config = load(path, unused=("kibana",) if watching else ("kibana", "output"))
    if not config.zeek and not any(robot.rosbridge for robot in config.robots):
        raise InputError(f"{path}: there is nothing to listen to; give a robot a rosbridge URL, or add zeek")
    loaded: dict[str, Model] = {}
    models = {
        robot.name: model for robot in config.robots if watching and (model := load_model(robot, loaded))
    }
    return make_plan(config, models)


def make_plan(config: Config, models: dict[str, "Model"]) -> Plan:
    robots = config.robots
    topics = {
        robot.name: subscriptions(robot, models[robot.name].topics if robot.name in models else (), robots)
        for robot in robots
    }
    return Plan(config, Fleet(config), addresses(robots), models, topics)
