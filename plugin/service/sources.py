"""The live sources of a config, as records by robot. `watch` and `record` both listen through this."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from corrobot.collectors.records import Telemetry, Topic
from corrobot.collectors.rosbridge import Client
from corrobot.collectors.traffic import Traffic
from corrobot.collectors.zeek.live import follow
from corrobot.config import UNASSIGNED, Robot, Zeek
from corrobot.service.clock import Clock
from corrobot.service.log import log
from corrobot.service.plan import Plan

RESOLVE_EVERY = 30.0  # seconds
RESTART_AFTER = 1.0

Job = Callable[[], Coroutine[Any, Any, None]]
Sink = Callable[[str, Telemetry | Traffic], None]


async def _keep_running(name: str, start: Job) -> None:
    """A fault in one source must neither end the service nor leave that source dead."""
    while True:
        try:
            await start()
        except Exception:
            log.exception("%s: internal error; starting it again", name)
        await asyncio.sleep(RESTART_AFTER)


class Sources:
    def __init__(self, clock: Clock, sink: Sink) -> None:
        self.clients: dict[str, Client] = {}
        self.zeek_up: dict[str, bool] = {}  # by source: socket, logs
        self.zeek_details: dict[str, str] = {}
        self.zeek_records = 0
        self.zeek_heard = clock.now()
        self._clock, self._sink = clock, sink
        self._running: dict[tuple[str, str], tuple[object, asyncio.Task[None]]] = {}  # with their settings

    def apply(self, plan: Plan) -> None:
        """Start and stop sources to fit the plan. One whose settings are the same keeps its connection."""
        self._fleet = plan.fleet
        wanted: dict[tuple[str, str], tuple[object, Callable[[], Job]]] = {
            ("dns", ""): (None, lambda: self._resolve)
        }
        if zeek := plan.config.zeek:
            wanted["zeek", ""] = zeek, lambda: partial(self._follow, zeek)
        for robot in plan.config.robots:
            if robot.rosbridge:
                settings = robot.rosbridge, robot.headers, robot.max_mbit, plan.topics[robot.name]
                wanted["robot", robot.name] = settings, partial(self._connect, robot, plan)
        for key, (settings_now, task) in list(self._running.items()):
            if key not in wanted or wanted[key][0] != settings_now:
                task.cancel()
                del self._running[key]
                self.clients.pop(key[1], None)
                if key[0] == "zeek":
                    self.zeek_up = {}
        for key, (settings_next, prepare) in wanted.items():
            if key not in self._running:
                self._running[key] = (
                    settings_next,
                    asyncio.create_task(_keep_running(key[1] or key[0], prepare())),
                )
        for name, client in self.clients.items():
            client.address = plan.addresses[name]  # with renewed certificates
        for host in plan.fleet.unresolved:
            log.info("the host name %s is not known; looking it up every %g s", host, RESOLVE_EVERY)

    def topics(self, robot: str) -> Iterable[Topic]:
        return self.clients[robot].topics.values() if robot in self.clients else ()

    async def stop(self) -> None:
        tasks = [task for _, task in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _connect(self, robot: Robot, plan: Plan) -> Job:
        topics, model = plan.topics[robot.name], plan.models.get(robot.name)
        self.clients[robot.name] = client = Client(
            plan.addresses[robot.name],
            topics.expected,
            partial(self._sink, robot.name),
            partial(log.info, "%s: %s", robot.name),
            choose=None if topics.named else topics.choose,
            scan_rate=model.scan_rate if model else None,
            max_mbit=robot.max_mbit,
            clock=self._clock.now,
        )
        return client.run

    async def _resolve(self) -> None:
        await asyncio.sleep(RESOLVE_EVERY)
        await asyncio.to_thread(self._fleet.resolve)

    async def _follow(self, zeek: Zeek) -> None:
        await follow(zeek.url, Path(zeek.logs) if zeek.logs else None, self._on_traffic, self._on_zeek_state)

    def _on_zeek_state(self, source: str, up: bool, detail: str) -> None:
        self.zeek_up[source], self.zeek_details[source] = up, detail
        log.info("Zeek's %s: %s (%s)", source, "up" if up else "down", detail)

    def _on_traffic(self, record: Traffic) -> None:
        self.zeek_records += 1
        self.zeek_heard = now = self._clock.now()
        if record.protocol == "rosbridge" and self._is_own(record):
            return
        record = replace(record, time=now)
        for name in self._fleet.owners(record) or (UNASSIGNED,):
            self._sink(name, record)

    def _is_own(self, record: Traffic) -> bool:
        """The tap may see Corrobot's own subscriptions."""
        flow = record.flow
        ends = (flow.source, flow.source_port), (flow.destination, flow.destination_port)
        return any(end in client.status.sockets for client in self.clients.values() for end in ends)
