"""Folds events, in any order, into what the page draws: incidents, and each robot's health over time."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from corrobot.collectors.errors import InputError
from corrobot.report.events import Event

MAX_INCIDENTS = 20_000
HEALTH_HOLDS = 90.0  # seconds; health comes each minute, so a longer gap was not watched


class Span(Struct, array_like=True):
    start: float  # seconds since the epoch
    end: float
    state: str


class Summary(Struct):
    start: float | None
    end: float | None
    robots: dict[str, list[Span]]
    incidents: list[list[Event]]  # each one's events, oldest first


def summarise(events: Iterable[Event]) -> Summary:
    incidents: dict[tuple[str, str], dict[str, Event]] = defaultdict(dict)
    health: dict[str, list[tuple[float, str]]] = defaultdict(list)
    heard: dict[str, float] = {}
    first, last = float("inf"), float("-inf")
    for event in events:
        time, robot, own = event.time.timestamp(), event.host.name, event.corrobot
        first, last = min(first, time), max(last, time)
        if robot:
            heard[robot] = max(heard.get(robot, time), time)
            if own.health.state:
                health[robot].append((time, own.health.state))
        if own.incident.id or event.event.kind == "alert":
            # Keyed by event id, since files that overlap hold the same event twice.
            incidents[robot, own.incident.id or event.event.id][event.event.id] = event
            first = min(first, (event.event.start or event.time).timestamp())
            if len(incidents) > MAX_INCIDENTS:
                raise InputError(f"a page holds at most {MAX_INCIDENTS:,} incidents: choose fewer events")
    return Summary(
        start=first if first <= last else None,
        end=last if first <= last else None,
        robots={robot: _spans(health[robot], heard[robot]) for robot in sorted(heard)},
        incidents=[sorted(phases.values(), key=_order) for phases in incidents.values()],
    )


def _order(event: Event) -> tuple[float, bool, int]:
    return event.time.timestamp(), event.corrobot.incident.phase == "closed", event.event.severity


def _spans(states: list[tuple[float, str]], last: float) -> list[Span]:
    spans: list[Span] = []
    for time, state in sorted(states, key=lambda entry: entry[0]):
        end = min(time + HEALTH_HOLDS, last)
        if spans and spans[-1].end >= time:
            if spans[-1].state == state:
                spans[-1].end = end
                continue
            spans[-1].end = time
        spans.append(Span(time, end, state))
    return spans
