"""Wires sources, detectors and outputs together, and looks after them."""

import asyncio
import gc
import logging
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND
from corrobot.config import UNASSIGNED
from corrobot.delivery import Outputs
from corrobot.delivery.troubles import Troubles
from corrobot.detector import Detector, warm_up
from corrobot.detector.findings import Finding, Health, Incident, Severity
from corrobot.ecs import Encoder
from corrobot.service import monitoring, systemd
from corrobot.service.clock import Clock
from corrobot.service.dispatch import Dispatch
from corrobot.service.guards import TICK, Guards
from corrobot.service.log import log
from corrobot.service.plan import Plan, read_plan
from corrobot.service.recording import Recording
from corrobot.service.sources import Sources
from corrobot.service.status import Status
from corrobot.service.uplink import Uplinks

HEARTBEAT = 30.0  # seconds
STOP_PATIENCE = 5.0  # seconds for the server at a stop; what is left stays in the spool
ZEEK_LOST_AFTER = 15 * SECOND

# What leaves a site unguarded calls an analyst. Anything else that the service says is a lead.
_CALLING = {"uplink_lost", "zeek_lost", "disk_full", "alerts_dropped"}
_ROUTINE = {"started", "stopped", "reloaded", "uplink_restored"}


def prepare(path: Path) -> Plan:
    plan = read_plan(path, watching=True)
    for model in {None, *plan.models.values()}:
        warm_up(model)
    return plan


def _listed(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")


class Watch:
    def __init__(self, path: Path, plan: Plan, record_into: Path | None = None) -> None:
        self._path, self._plan = path, plan
        self._clock = clock = Clock()
        self._recording = (
            Recording(record_into, lambda name: self.sources.topics(name)) if record_into else None
        )
        self.guards = Guards(
            clock, self._on_finding, self._on_fault, self._recording.write if self._recording else None
        )
        self.sources: Sources = Sources(clock, self.guards.take)
        self.dispatch = Dispatch(Encoder(plan.config))
        self.outputs = Outputs(plan.config, self._tell, STOP_PATIENCE, STOP_PATIENCE)
        self.troubles = Troubles(self._tell)
        self.alerts = Counter({severity.name.lower(): 0 for severity in Severity})
        self.last_beat = time.monotonic()
        self._uplinks = Uplinks(self.guards.by_name, self._on_uplink_lost, self._on_uplink_restored)
        self._stopping, self._reloading = asyncio.Event(), asyncio.Event()
        self._shed: dict[str, int] = {}
        self._refused: dict[str, int] = {}
        self._last_shed = 0.0
        self._remarks: set[str] = set()

    async def run(self) -> None:
        """Until SIGTERM or SIGINT."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stopping.set)
        loop.add_signal_handler(signal.SIGINT, self._stopping.set)
        loop.add_signal_handler(signal.SIGHUP, self._reloading.set)
        with ExitStack() as stack:
            if self._plan.config.monitoring.enabled:
                status = Status(self)
                stack.enter_context(monitoring.serve(self._plan.config.monitoring, status, status.health))
            if self._recording:
                stack.enter_context(self._recording)
            self.dispatch.start(stack.enter_context(self.outputs))
            await self._guard()
            try:
                stack.close()
            except InputError as error:
                log.warning("%s", error)

    async def _guard(self) -> None:
        self._apply(self._plan)
        gc.freeze()  # or each full collection walks all that was imported, for a tenth of a second
        self._tell("started", f"guarding {len(self._plan.config.robots)} robots")
        systemd.notify("READY=1")
        reloads = asyncio.create_task(self._reload_on_signal())
        try:
            await self._beat()
        finally:
            systemd.notify("STOPPING=1")
            reloads.cancel()
            await self.sources.stop()
            for guard in self.guards.by_name.values():
                self.guards.finish(guard)
            self._tell("stopped", "stopped")
            self.dispatch.stop(STOP_PATIENCE)

    def _apply(self, plan: Plan) -> None:
        self._plan = plan
        self.dispatch.encoder = Encoder(plan.config)
        names = [robot.name for robot in plan.config.robots] + ([UNASSIGNED] if plan.config.zeek else [])
        for name in self.guards.by_name.keys() - set(names):
            self.guards.remove(name)
        for name in names:
            model, policy, hosts = plan.models.get(name), plan.config.policy(name), plan.fleet.networks(name)
            create = partial(Detector, name, model, policy, hosts)
            self.guards.put(name, create, (model and model.digest, policy, hosts))
        self.sources.apply(plan)
        if untrained := [robot.name for robot in plan.config.robots if robot.name not in plan.models]:
            log.warning("no model, so only Zeek's notices and silence are reported: %s", _listed(untrained))

    async def _reload_on_signal(self) -> None:
        while await self._reloading.wait():
            self._reloading.clear()
            try:
                plan = await asyncio.to_thread(prepare, self._path)
            except Exception as error:
                self._tell("reload_failed", f"the old config stays in force: {error}")
                continue
            old, new = self._plan.config, plan.config
            if (old.output, old.monitoring) != (new.output, new.monitoring):
                log.warning("changes to output and monitoring take effect at the next start")
            self._apply(plan._replace(config=replace(new, output=old.output, monitoring=old.monitoring)))
            self._tell("reloaded", f"reloaded: guarding {len(new.robots)} robots")

    async def _beat(self) -> None:
        inspected = heartbeat = -float("inf")
        while not self._stopping.is_set():
            self.last_beat = now = time.monotonic()
            if self.dispatch.failure:
                raise self.dispatch.failure
            if step := self._clock.follow_step():
                self._start_afresh(step)
            self.guards.tick()
            if now - inspected >= 1:
                inspected = now
                self._inspect(now)
                systemd.notify("WATCHDOG=1")
            if now - heartbeat >= HEARTBEAT:
                heartbeat = now
                self._send_heartbeat()
                self._pass_on_remarks()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), TICK / SECOND)

    def _start_afresh(self, step: int) -> None:
        """To a detector a step of the clock would be a silence, or a standstill."""
        for guard in self.guards.by_name.values():
            guard.queue.clear()
            guard.latest = guard.heard = 0
            self.guards.restart(guard)
        self.sources.zeek_heard += step
        self._uplinks = Uplinks(self.guards.by_name, self._on_uplink_lost, self._on_uplink_restored)
        self._tell(
            "clock_stepped", f"the system's clock moved by {step / SECOND:+.0f} s; detectors start afresh"
        )

    def _inspect(self, now: float) -> None:
        self._uplinks.look_for_returns()
        shed = {name: guard.shed for name, guard in self.guards.by_name.items()}
        if behind := [name for name, count in shed.items() if count > self._shed.get(name, 0)]:
            self._last_shed = now
            self.troubles.begin("shedding", f"overloaded, and shedding the oldest input of {_listed(behind)}")
        elif now - self._last_shed > 10:
            self.troubles.end("shedding", "keeping up again")
        self._shed = shed

        bridges = {name: client.status for name, client in self.sources.clients.items()}
        if bad := [name for name, status in bridges.items() if status.refused > self._refused.get(name, 0)]:
            cause = bridges[bad[0]].last_refusal
            self.troubles.mention("input_refused", f"refusing frames from {_listed(bad)}; the last: {cause}")
        self._refused = {name: status.refused for name, status in bridges.items()}

        down = [source for source, up in self.sources.zeek_up.items() if not up]
        if not down or self._clock.now() - self.sources.zeek_heard < ZEEK_LOST_AFTER:
            self.troubles.end("zeek_lost", "Zeek is back")
        elif "zeek_lost" not in self.troubles.current:
            self.troubles.begin("zeek_lost", f"no traffic is seen: cannot read Zeek's {' or '.join(down)}")
        if self._recording and self._recording.failure and "recording_failed" not in self.troubles.current:
            self.troubles.begin("recording_failed", self._recording.failure)

    def _pass_on_remarks(self) -> None:
        guards = self.guards.by_name.values()
        remarks = {f"{guard.name}: {remark}" for guard in guards for remark in guard.detector.remarks()}
        for remark in sorted(remarks - self._remarks):
            log.warning("%s", remark)
        self._remarks = remarks

    def _send_heartbeat(self) -> None:
        bridges = [client.status for client in self.sources.clients.values()]
        event = self.dispatch.encoder.service(
            self._clock.now(),
            "heartbeat",
            "Corrobot is running",
            robots=len(self._plan.config.robots),
            connected=sum(status.connected for status in bridges),
            refused=sum(status.refused for status in bridges),
            shed=sum(self._shed.values()),
        )
        self.dispatch.put(event)

    def _tell(self, action: str, message: str) -> None:
        """Log it, and send it as an event. Any thread may call this."""
        routine = action in _ROUTINE or action.endswith("_ended")
        log.log(logging.INFO if routine else logging.WARNING, "%s", message)
        severity = None if routine else Severity.MEDIUM if action in _CALLING else Severity.LOW
        self.dispatch.put(self.dispatch.encoder.service(self._clock.now(), action, message, severity))

    def _on_finding(self, finding: Finding) -> None:
        if finding.robot == UNASSIGNED and isinstance(finding, Health):
            return  # no traffic outside the fleet is not blindness
        finding = self._uplinks.review(finding)
        self.dispatch.put(finding)
        if isinstance(finding, Incident) and finding.phase != "closed" and not finding.suppressed:
            severity = finding.severity.name.lower()
            self.alerts[severity] += 1
            log.warning("%s: %s alert %s: %s", finding.robot, severity, finding.id, finding.reason)
        elif isinstance(finding, Health) and finding.changed:
            log.info("%s: %s. %s", finding.robot, finding.state, finding.reason)

    def _on_fault(self, robot: str, error: Exception) -> None:
        if self.troubles.mention("detector_failed", f"{robot}: its detector failed, and starts afresh"):
            log.error("internal error", exc_info=error)

    def _on_uplink_lost(self, names: list[str]) -> None:
        self._tell("uplink_lost", f"{len(names)} robots fell silent together: {_listed(names)}")

    def _on_uplink_restored(self, names: list[str]) -> None:
        self._tell("uplink_restored", f"{len(names)} robots are heard again: {_listed(names)}")
