"""The service's state as metrics and as a health report. Other threads call it, so it walks copies."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from corrobot.collectors.records import SECOND
from corrobot.config import UNASSIGNED
from corrobot.delivery.spool import KINDS, SpoolError

if TYPE_CHECKING:
    from corrobot.service.watch import Watch

STALLED_AFTER = 10.0  # seconds without a beat of the event loop


def _metric(name: str, help: str, label: str, values: Mapping[str, float] | float) -> Metric:
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    if not isinstance(values, Mapping):
        return family(f"corrobot_{name}", help, value=values)
    metric = family(f"corrobot_{name}", help, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric


class Status(Collector):
    def __init__(self, watch: "Watch") -> None:
        self._watch = watch

    def _states(self) -> dict[str, str]:
        guards = self._watch.guards.by_name.copy()
        return {
            name: guard.health.state if guard.health else "starting"
            for name, guard in guards.items()
            if name != UNASSIGNED
        }

    def health(self) -> dict[str, Any]:
        watch, states = self._watch, self._states()
        failing = watch.outputs.troubles.current.copy()
        if time.monotonic() - watch.last_beat > STALLED_AFTER:
            failing["stalled"] = "the event loop does not run"
        troubles = failing | watch.troubles.current.copy()
        robots: dict[str, dict[str, Any]] = {name: {"state": state} for name, state in states.items()}
        for name, client in watch.sources.clients.copy().items():
            robots.setdefault(name, {}).update(
                connected=client.status.connected, problem=client.status.problem
            )
        degraded = troubles or {"blind", "degraded"} & set(states.values())
        return {
            "status": "failing" if failing else "degraded" if degraded else "ok",
            "troubles": troubles,
            "zeek": watch.sources.zeek_up.copy(),
            "robots": robots,
        }

    def collect(self) -> Iterator[Metric]:
        watch = self._watch
        bridges = {name: client.status for name, client in watch.sources.clients.copy().items()}
        for name, field, help in (
            ("robot_connected", "connected", "1 while rosbridge is connected"),
            ("robot_mbit", "mbit", "Mbit/s from rosbridge"),
            ("messages_total", "messages", "Messages from rosbridge"),
            ("received_bytes_total", "bytes", "Bytes from rosbridge"),
            ("refused_total", "refused", "Frames that were refused"),
            ("connections_total", "connections", "Connections made to rosbridge"),
            ("resubscriptions_total", "resubscriptions", "Subscriptions renewed after silence"),
        ):
            yield _metric(
                name, help, "robot", {robot: getattr(each, field) for robot, each in bridges.items()}
            )
        guards = watch.guards.by_name.copy()
        blind = {name: state == "blind" for name, state in self._states().items()}
        yield _metric(
            "robot_blind", "1 while nothing arrives from a robot that is not parked", "robot", blind
        )
        yield _metric(
            "shed_total", "Records shed in overload", "robot", {n: g.shed for n, g in guards.items()}
        )
        yield _metric("detector_faults_total", "Internal errors", "", sum(g.faults for g in guards.values()))
        yield _metric(
            "lag_seconds", "How long records wait for their detector", "", watch.guards.lag / SECOND
        )
        yield _metric("alerts_total", "Alerts raised", "severity", watch.alerts.copy())
        yield _metric("zeek_up", "1 while this source works", "source", watch.sources.zeek_up.copy())
        yield _metric("zeek_records_total", "Records from Zeek", "", watch.sources.zeek_records)
        counts = watch.outputs.counts
        dropped = {kind: counts[f"dropped_{kind}"] for kind in KINDS} | {"unqueued": watch.dispatch.dropped}
        yield _metric("events_stored_total", "Events that the server took", "", counts["stored"])
        yield _metric("events_dropped_total", "Events lost for want of room", "kind", dropped)
        yield _metric("delivery_retries_total", "Requests that must be repeated", "", counts["retries"])
        if spool := watch.outputs.spool:
            with suppress(SpoolError):
                yield _metric("events_waiting", "Events in the spool", "", watch.outputs.waiting())
                yield _metric("events_rejected", "Events set aside", "", spool.count(rejected=True))
