"""Listens to the robots and to Zeek for a few seconds, as `watch` would."""

import asyncio
from collections import Counter, defaultdict
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from corrobot.collectors import messages
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND, Telemetry, Topic
from corrobot.collectors.rosbridge import Address, Client, Closed
from corrobot.collectors.rosbridge.client import offered_topics
from corrobot.collectors.rosbridge.connection import OPEN_TIMEOUT, Connection
from corrobot.collectors.topics import ESSENTIAL
from corrobot.collectors.traffic import Sighted, Traffic
from corrobot.config import UNASSIGNED, Config, Robot, load_model
from corrobot.service.checks.exposure import check_exposure
from corrobot.service.checks.verdict import Verdict
from corrobot.service.clock import Clock
from corrobot.service.plan import Plan, make_plan
from corrobot.service.sources import Sources
from corrobot.service.subscriptions import Subscriptions

if TYPE_CHECKING:
    from corrobot.detector import Model

Heard = dict[tuple[str, str], list[int]]  # by robot and topic, when each record came


def _lenient_plan(config: Config, verdicts: list[Verdict]) -> Plan:
    """A robot whose model is missing can still be listened to."""
    loaded: dict[str, Model] = {}
    models = {}
    for robot in config.robots:
        try:
            model = load_model(robot, loaded)
        except InputError as error:
            verdicts.append(
                Verdict("FAIL", robot.name, f"model {str(error).removeprefix(f'{robot.name}: ')}")
            )
            continue
        if model:
            models[robot.name] = model
            pinned = ", as pinned" if robot.model_digest else ""
            verdicts.append(Verdict("ok", robot.name, f"model {model.id}{pinned}"))
        else:
            verdicts.append(
                Verdict("warn", robot.name, "no model: only Zeek's notices and silence are reported")
            )
    plan = make_plan(config, models)
    verdicts += (Verdict("warn", "hosts", f"the name {name} is not known") for name in plan.fleet.unresolved)
    return plan


async def check_sources(config: Config, seconds: float) -> list[Verdict]:
    verdicts: list[Verdict] = []
    plan = _lenient_plan(config, verdicts)
    heard: Heard = defaultdict(list)
    traffic: Counter[str] = Counter()

    def count(robot: str, record: Telemetry | Traffic) -> None:
        if isinstance(record, Sighted):
            traffic[robot] += 1
        else:
            heard[robot, record.topic].append(record.time)

    sources = Sources(Clock(), count)
    sources.apply(plan)
    with suppress(TimeoutError):
        async with asyncio.timeout(OPEN_TIMEOUT + 1):
            while _undecided(sources, config):
                await asyncio.sleep(0.05)
    await asyncio.sleep(seconds)
    reached = [robot for robot in config.robots if robot.name in sources.clients]
    for robot in reached:
        verdicts += _judge_topics(robot, sources.clients[robot.name], heard, seconds)
    await sources.stop()
    for found in await asyncio.gather(
        *(_inspect(robot, sources.clients[robot.name], heard, seconds) for robot in reached)
    ):
        verdicts += found
    if config.zeek:
        verdicts += _judge_zeek(config, sources, traffic, seconds)
    elif not reached:
        verdicts.append(
            Verdict("warn", "config", "there is nothing to listen to: no rosbridge URL, and no zeek")
        )
    order = {robot.name: index for index, robot in enumerate(config.robots)}
    return sorted(verdicts, key=lambda verdict: order.get(verdict.subject, len(order)))


def _undecided(sources: Sources, config: Config) -> bool:
    wanted = bool(config.zeek.url) + bool(config.zeek.logs) if config.zeek else 0
    bridges = (client.status for client in sources.clients.values())
    return len(sources.zeek_up) < wanted or not all(each.listening or each.problem for each in bridges)


def _rate(times: list[int]) -> str:
    """From the first message on, since a robot that was quick to connect has been heard for longer."""
    span = (times[-1] - times[0]) / SECOND
    return f"about {float(f'{(len(times) - 1) / span:.2g}'):g} Hz" if span else "one message"


def _judge_topics(robot: Robot, client: Client, heard: Heard, seconds: float) -> list[Verdict]:
    status, name = client.status, robot.name
    if status.problem:
        return [Verdict("FAIL", name, status.problem)]
    load = f", {status.mbit:.2f} Mbit/s" if status.mbit else ""
    verdicts = [Verdict("ok", name, f"connected to {client.address}{load}")]
    if not client.topics:
        verdicts.append(
            Verdict("FAIL", name, "rosapi gave no topics; name them under `topics` in the config")
        )
    for topic in client.topics.values():
        if times := heard[name, topic.name]:
            rate = f"{len(times)} transforms" if topic.type == messages.TF else _rate(times)
            verdicts.append(Verdict("ok", name, f"{topic.name}: {rate}"))
        else:
            silence = f"{topic.name}: nothing in {seconds:g} s; is it a {topic.type}, in topics_glob?"
            verdicts.append(Verdict("FAIL" if topic.type in ESSENTIAL else "warn", name, silence))
    if status.refused:
        verdicts.append(
            Verdict("FAIL", name, f"{status.refused} frames refused; the last: {status.last_refusal}")
        )
    return verdicts


async def _alternatives(robot: Robot, address: Address, patience: float) -> list[Topic]:
    with closing(Connection(robot.max_mbit, lambda frame, size: None, lambda cause: None)) as bridge:
        await bridge.open(address)
        offered = await offered_topics(bridge, patience) or []
    with suppress(InputError):
        return Subscriptions(robot.name, robot.namespace or "", ()).choose(offered)
    return []


async def _inspect(robot: Robot, client: Client, heard: Heard, seconds: float) -> list[Verdict]:
    if not client.status.connections:
        return []
    verdicts = []
    try:
        if any(
            topic.type in ESSENTIAL and not heard[robot.name, name] for name, topic in client.topics.items()
        ):
            offered = await _alternatives(robot, client.address, seconds)
            if any(topic not in client.topics.values() for topic in offered):
                listed = ", ".join(f"{topic.name}: {topic.type}" for topic in offered)
                verdicts.append(Verdict("warn", robot.name, f"rosapi suggests topics: {{{listed}}}"))
        verdicts += await check_exposure(robot, client.address, seconds)
    except Closed as error:
        verdicts.append(Verdict("warn", robot.name, f"a second connection failed: {error}"))
    return verdicts


def _judge_zeek(config: Config, sources: Sources, traffic: Counter[str], seconds: float) -> list[Verdict]:
    advice = {
        "socket": "does Zeek load the package's feed script?",
        "logs": "check zeek.logs, and who may read it",
    }
    verdicts = [
        Verdict("ok", "zeek", f"{source}: {sources.zeek_details[source]}")
        if up
        else Verdict("FAIL", "zeek", f"{source}: {sources.zeek_details[source]}; {advice[source]}")
        for source, up in sources.zeek_up.items()
    ]
    if not verdicts:
        return [Verdict("FAIL", "zeek", "no answer")]
    if not any(sources.zeek_up.values()):
        return verdicts
    if not traffic:
        return [
            *verdicts,
            Verdict(
                "warn",
                "zeek",
                f"no ROS traffic in {seconds:g} s; does the tap see it, and does Zeek run with -C?",
            ),
        ]
    for robot in config.robots:
        if traffic[robot.name]:
            verdicts.append(Verdict("ok", robot.name, f"{traffic[robot.name]} traffic records from Zeek"))
        else:
            verdicts.append(
                Verdict("warn", robot.name, "Zeek shows none of its traffic; check `hosts`, and the tap")
            )
    if traffic[UNASSIGNED]:
        verdicts.append(
            Verdict("warn", "zeek", f"{traffic[UNASSIGNED]} records belong to no robot in the config")
        )
    return verdicts
