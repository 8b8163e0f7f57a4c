"""Drills over real recordings: each half's model on the other half, and models from other robots."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from benchmarks.detector.recordings import FOLDER, INDOORS, MAIN, OUTDOORS, Part, halves, model_of
from benchmarks.detector.tables import percent, seconds, show
from corrobot.collectors.records import SECOND
from corrobot.detector.evaluation.drills import DRILLS
from corrobot.detector.evaluation.outcomes import (
    Summary,
    calls,
    catches,
    false_alerts,
    is_silence,
    trace,
    upper_bound,
)
from corrobot.detector.evaluation.trials import Ground
from corrobot.detector.learning.training import Settings

STRENGTHS = (0.33, 0.66, 1.0)


class Result(NamedTuple):
    catches: list
    false: list
    hours: float


def seeds(part):
    """Short parts are drilled several times, at other moments and places."""
    return range(max(1, min(4, round(0.12 / part.hours()))))


@cache
def clean(model, part):
    return trace(model, part.records())


@cache
def drilled(model, part, kind, strength):
    """For each seed: the exercise's drills that count, and the trace."""
    over = ground(model, part)
    passes = [over.drill(model, over.exercise(kind, strength, seed)) for seed in seeds(part)]
    return [(part.sound(attacks), found) for attacks, found in passes]


@cache
def ground(model, part):
    return Ground.of(part.records, model)


def false_on(model, part):
    false, _ = false_alerts([], clean(model, part))
    return [alert for alert in false if not part.faulty(alert.start, alert.start) and not is_silence(alert)]


def measure(pairs, strength=1.0, kinds=DRILLS):
    """Over (model, test part) pairs."""
    found = [
        catch
        for model, part in pairs
        for kind in kinds
        for attacks, traced in drilled(model, part, kind, strength)
        for catch in catches(attacks, traced.alerts)
    ]
    false = [(part, alert) for model, part in pairs for alert in false_on(model, part)]
    return Result(found, false, sum(part.hours() for _, part in pairs))


def own_models(names=MAIN, **settings):
    return [(model_of(training, Settings(**settings)), test) for training, test in halves(names)]


HEADER = [
    "drills",
    "caught",
    "medium or above",
    "median delay",
    "false alerts",
    "an hour (95% bound)",
    "medium or above",
]


def row(result):
    summary = Summary.of(result.catches)
    false = [alert for _, alert in result.false]
    return [
        summary.attacks,
        percent(summary.caught, 1),
        percent(summary.calling),
        seconds(summary.median_delay),
        f"{len(false)} in {60 * result.hours:.0f} min",
        f"{len(false) / result.hours:.2f} ({upper_bound(len(false), result.hours):.1f})",
        calls(false),
    ]


def list_false(result):
    for part, alert in result.false:
        print(
            f"- {part} at {(alert.start - part.start()) / SECOND:.0f} s, "
            f"{alert.severity.name.lower()}, {alert.score:.1f}: {alert.reason}"
        )


def by_kind(results):
    kinds = defaultdict(lambda: defaultdict(list))
    for strength, result in results.items():
        for catch in result.catches:
            kinds[catch.attack.kind][strength].append(catch)
    rows = []
    for kind, strengths in kinds.items():
        full = Summary.of(strengths[1.0])
        weaker = [percent(Summary.of(strengths[strength]).caught) for strength in results if strength != 1.0]
        rows.append(
            [
                kind,
                full.attacks,
                percent(full.caught),
                percent(full.calling),
                percent(full.named),
                seconds(full.median_delay),
                *weaker,
            ]
        )
    weaker = [f"caught at {strength}" for strength in results if strength != 1.0]
    return ["drill", "drills", "caught", "medium or above", "named rightly", "median delay", *weaker], rows


def real(strengths=STRENGTHS):
    rows = [[name, *row(measure(own_models([name])))] for name in MAIN]
    whole = measure(own_models())
    show("Real robots, each half trained on the other", ["recording", *HEADER], [*rows, ["all", *row(whole)]])
    list_false(whole)
    show("By drill", *by_kind({strength: measure(own_models(), strength) for strength in strengths}))


def others():
    """Recordings outside the headline figure: too short to drill much, or scanned at 1.4 Hz."""
    names = sorted(path.name for path in FOLDER.iterdir() if path.name not in MAIN)
    results = {name: measure(own_models([name]), kinds=DRILLS if "clinic" in name else ()) for name in names}
    show(
        "The other recordings",
        ["recording", *HEADER],
        [[name, *row(result)] for name, result in results.items()],
    )
    for result in results.values():
        list_false(result)


def transfer():
    ways = {
        "indoors to outdoors": [(a, b) for a in INDOORS for b in OUTDOORS],
        "outdoors to indoors": [(a, b) for a in OUTDOORS for b in INDOORS],
        "to another office": list(zip(INDOORS, INDOORS[1:] + INDOORS[:1], strict=True)),
    }
    results = {
        way: measure([(model_of(Part(a, None)), Part(b, None)) for a, b in pairs])
        for way, pairs in ways.items()
    }
    show(
        "A model from another robot and place",
        ["way", *HEADER],
        [[way, *row(r)] for way, r in results.items()],
    )
    for result in results.values():
        list_false(result)


def architectures():
    """On two recordings only, since the graph model is slow."""
    choices = {
        "compact, W = 1": {},
        "compact, W = 10": {"steps": 10},
        "graph, W = 10": {"architecture": "graph", "steps": 10},
    }
    rows = [
        [name, *row(measure(own_models(("freiburg-079.mcap", *OUTDOORS), **settings)))]
        for name, settings in choices.items()
    ]
    show("Architectures, on Freiburg 079 and Almería", ["model", *HEADER], rows)
