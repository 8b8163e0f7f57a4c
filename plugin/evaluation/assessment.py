"""Measures a model on recordings: by their labels where they have some, and otherwise by drills."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from corrobot.detector.evaluation import adaptive
from corrobot.detector.evaluation.outcomes import (
    Attack,
    Catch,
    Confusion,
    Summary,
    Trace,
    calls,
    catches,
    confusion,
    false_alerts,
    is_silence,
    trace,
    upper_bound,
    window_truth,
)
from corrobot.detector.evaluation.trials import Ground
from corrobot.detector.learning.training import Baseline
from corrobot.detector.model import Model
from corrobot.detector.scoring import Rule


class Plan(NamedTuple):
    rule: Rule
    drills: Sequence[str]
    strengths: Sequence[float]
    seeds: Sequence[int]
    adaptive: bool


class Pass(NamedTuple):
    """One trip through a run."""

    run: str
    kind: str  # a drill's, or "labelled" or "clean"
    strength: float
    seed: int
    attacks: list[Attack]
    trace: Trace

    def truth(self) -> NDArray[np.int8]:
        return window_truth(self.attacks, self.trace.times)


class Row(Struct, frozen=True):
    kind: str
    strength: float
    alerts: Summary
    windows: Confusion
    window_figures: dict[str, float | None]


class FalseAlert(Struct, frozen=True):
    run: str
    time: float  # seconds since the epoch
    severity: int
    reason: str


class Assessment(Struct, kw_only=True):
    model: str
    rule: Rule
    hours: float = 0.0  # with no attack
    false_alerts: list[FalseAlert] = []
    false_alerts_per_hour: float | None = None
    false_alerts_upper_bound: float | None = None  # an hour, with 95% confidence
    false_calls: int = 0  # of medium severity or above
    silences: int = 0  # holes in the recordings, which are reported and are not false
    all: Summary | None = None
    attacks: list[Row] = []
    unnoticed: dict[str, list[adaptive.Bound]] = {}  # by run
    stretched: list[adaptive.Stretch] = []


def assess(
    model: Model,
    runs: Sequence[tuple[Baseline, list[Attack] | None]],
    plan: Plan,
    keep: Callable[[Pass], None],
    advance: Callable[[float], None],
) -> Assessment:
    """`keep` is shown every pass, with its windows."""
    result = Assessment(model=model.id, rule=plan.rule)
    found: defaultdict[tuple[str, float], list[Catch]] = defaultdict(list)
    windows: defaultdict[tuple[str, float], Confusion] = defaultdict(Confusion)

    def count(done: Pass) -> None:
        keep(done)
        for catch in catches(done.attacks, done.trace.alerts):
            found[catch.attack.kind, catch.attack.strength].append(catch)
        everything = done.truth()
        for key in {(attack.kind, attack.strength) for attack in done.attacks}:
            own = window_truth([a for a in done.attacks if (a.kind, a.strength) == key], done.trace.times)
            windows[key] += confusion(np.where(own == everything, own, -1).astype(np.int8), done.trace.scores)

    for run, labels in runs:
        plain = trace(model, run.records(), plan.rule)
        count(Pass(run.name, "clean" if labels is None else "labelled", 0.0, 0, labels or [], plain))
        raised, hours = false_alerts(labels or [], plain)
        false = [alert for alert in raised if not is_silence(alert)]
        result.hours += hours
        result.silences += len(raised) - len(false)
        result.false_calls += calls(false)
        result.false_alerts += [FalseAlert(run.name, a.start / 1e9, a.severity, a.reason) for a in false]
        if labels is not None:
            advance(1 / len(runs))
            continue
        ground = Ground.of(run.records, model)
        if plan.adaptive:
            bounds = result.unnoticed[run.name] = []
            for bound in adaptive.black_box(model, ground, plan.seeds[0]):
                bounds.append(bound)
                advance(1 / len(runs) / len(adaptive.FAMILIES))
            if len(plain.times) and not result.stretched:
                result.stretched = list(adaptive.white_box(model, plain, plan.seeds[0]))
            continue
        trials = [
            (k, s, seed)
            for k in plan.drills
            if ground.allows(k)
            for s in plan.strengths
            for seed in plan.seeds
        ]
        for trial in trials:
            count(Pass(run.name, *trial, *ground.drill(model, ground.exercise(*trial), plan.rule)))
            advance(1 / len(runs) / len(trials))
    if result.hours:
        result.false_alerts_per_hour = len(result.false_alerts) / result.hours
        result.false_alerts_upper_bound = upper_bound(len(result.false_alerts), result.hours)
    result.attacks = [
        Row(*key, Summary.of(found[key]), windows[key], windows[key].figures()) for key in sorted(found)
    ]
    result.all = Summary.of([catch for group in found.values() for catch in group])
    return result
