"""Holds a detector's alerts and windows against the attacks that really ran."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

from corrobot.collectors.records import SECOND, Telemetry
from corrobot.collectors.traffic import Traffic
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import FEATURES, PRESENCE
from corrobot.detector.cues.fusion import Window
from corrobot.detector.engine import Detector
from corrobot.detector.findings import Incident, Pattern, Severity
from corrobot.detector.geometry.graph import graph_nodes
from corrobot.detector.model import Model
from corrobot.detector.scoring import SCORE, Rule, Singles

GRACE = 2 * SECOND  # after an attack's end, in which an alert still catches it
AFTERMATH = 20 * SECOND  # an attack's end is an anomaly too: it counts neither for nor against
ONSET = 2 * SECOND


class Attack(Struct, frozen=True):
    """When an attack ran. Times are nanoseconds since the epoch."""

    kind: str
    start: int
    end: int
    strength: float = 1.0
    patterns: tuple[Pattern, ...] = ()  # the names that would be right for it
    attacker: tuple[str, ...] = ()  # its address and MAC


class Trace(NamedTuple):
    """What a detector made of one run."""

    alerts: list[Incident]  # raised or escalated
    times: NDArray[np.int64]  # of the windows
    scores: Floats
    features: Floats
    graphs: Singles | None = None


class Catch(Struct, frozen=True):
    attack: Attack
    delay: float | None  # seconds to the first alert; None if it was missed
    severity: int = 0
    pattern: Pattern | None = None  # of the last alert, which is the most severe
    suspect: str = ""

    @property
    def named(self) -> bool:
        return self.pattern in self.attack.patterns

    @property
    def blamed(self) -> bool:
        return self.suspect in self.attack.attacker


class Confusion(Struct, frozen=True):
    """Windows, by truth and verdict."""

    true_alarms: int = 0
    misses: int = 0
    false_alarms: int = 0
    true_quiet: int = 0

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def figures(self) -> dict[str, float | None]:
        attack = share(self.true_alarms, self.true_alarms + self.misses)
        normal = share(self.true_quiet, self.true_quiet + self.false_alarms)
        return {
            "attack_recall": attack,
            "normal_recall": normal,
            "balanced_accuracy": None if attack is None or normal is None else (attack + normal) / 2,
            "f1": share(2 * self.true_alarms, 2 * self.true_alarms + self.misses + self.false_alarms),
        }


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def trace(model: Model, records: Iterable[Telemetry | Traffic], rule: Rule = "vector") -> Trace:
    times, scores, features, graphs = [], [], [], []
    wants_graph = model.card.architecture == "graph"

    def keep(window: Window, verdict: Floats) -> None:
        if window.features[PRESENCE].any():
            times.append(window.time)
            scores.append(verdict[SCORE].max())
            features.append(window.features)
            if wants_graph:
                graphs.append(graph_nodes(window.scanner.tracker.sweep if window.scanner else None))

    detector = Detector("robot", model, rule=rule, on_window=keep)
    findings = [finding for record in records for finding in detector.feed(record)] + detector.finish()
    return Trace(
        [finding for finding in findings if isinstance(finding, Incident) and finding.phase != "closed"],
        np.array(times, np.int64),
        np.array(scores),
        np.array(features).reshape(-1, len(FEATURES)),
        np.array(graphs) if wants_graph else None,
    )


def deadline(attack: Attack) -> int:
    return attack.end + GRACE


def catches(attacks: Sequence[Attack], alerts: Sequence[Incident]) -> list[Catch]:
    """An attack is caught by a new incident: that an older one turns more severe does not count."""
    found = []
    for attack in attacks:
        during = [alert for alert in alerts if attack.start <= alert.time <= deadline(attack)]
        new = {alert.id for alert in during if alert.phase == "raised"}
        during = [alert for alert in during if alert.id in new]
        if not during:
            found.append(Catch(attack, None))
            continue
        last = max(reversed(during), key=lambda alert: alert.severity)
        flow = last.suspect.flow if last.suspect else None
        suspect = (
            ""
            if not (flow and last.suspect)
            else flow.source_mac
            if last.suspect.borrowed_address
            else flow.source
        )
        found.append(
            Catch(attack, (during[0].time - attack.start) / SECOND, last.severity, last.pattern, suspect)
        )
    return found


def troubled(attacks: Sequence[Attack], times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which moments lie in an attack or its aftermath."""
    inside = np.zeros(len(times), bool)
    for attack in attacks:
        inside |= (attack.start <= times) & (times <= deadline(attack) + AFTERMATH)
    return inside


def false_alerts(attacks: Sequence[Attack], found: Trace) -> tuple[list[Incident], float]:
    """The incidents raised away from any attack, each at its most severe, and the hours of that time."""
    excused = troubled(attacks, np.array([alert.time for alert in found.alerts], np.int64))
    worst = {alert.id: alert for alert, excuse in zip(found.alerts, excused, strict=True) if not excuse}
    false = {
        alert.id
        for alert, excuse in zip(found.alerts, excused, strict=True)
        if alert.phase == "raised" and not excuse
    }
    seconds = len(np.unique(found.times[~troubled(attacks, found.times)] // SECOND))
    return [alert for name, alert in worst.items() if name in false], seconds / 3600


def is_silence(alert: Incident) -> bool:
    """Whether it only says that the recording has a hole, which is true."""
    return all(evidence.cue == "silent" for evidence in alert.evidence)


def upper_bound(count: int, hours: float) -> float:
    """The rate an hour that a count rules out with 95% confidence, if its events come independently."""
    # The Wilson-Hilferty form of the chi-squared quantile: within 1% of the exact bound.
    return (count + 1) * (1 - 1 / (9 * (count + 1)) + 1.645 / (3 * math.sqrt(count + 1))) ** 3 / hours


def calls(alerts: Iterable[Incident]) -> int:
    return sum(alert.severity >= Severity.MEDIUM for alert in alerts)


def window_truth(attacks: Sequence[Attack], times: NDArray[np.int64], onset: int = ONSET) -> NDArray[np.int8]:
    """1 in an attack, 0 away from any, and -1 in an onset or an aftermath, which do not count."""
    truth = -troubled(attacks, times).astype(np.int8)
    for attack in attacks:
        truth[(attack.start + onset <= times) & (times <= attack.end)] = 1
    return truth


def confusion(truth: NDArray[np.int8], scores: Floats) -> Confusion:
    alarm = scores >= 1
    return Confusion(
        *(int(np.sum((truth == actual) & (alarm == said))) for actual in (1, 0) for said in (True, False))
    )


class Summary(Struct, frozen=True):
    attacks: int
    caught: float | None  # shares of the attacks
    calling: float | None  # that reached medium severity
    named: float | None  # of the caught ones: with the right pattern
    median_delay: float | None

    @staticmethod
    def of(found: Sequence[Catch]) -> "Summary":
        delays = [catch.delay for catch in found if catch.delay is not None]
        nameable = [catch for catch in found if catch.delay is not None and catch.attack.patterns]
        return Summary(
            len(found),
            share(len(delays), len(found)),
            share(sum(catch.severity >= Severity.MEDIUM for catch in found), len(found)),
            share(sum(catch.named for catch in nameable), len(nameable)),
            float(np.median(delays)) if delays else None,
        )
