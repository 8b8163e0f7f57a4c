"""The lab's test split: real ROS stacks and real Zeek around a simulated robot."""

import json
import os
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.detector.sweep import caught, lowest_threshold
from benchmarks.detector.tables import percent, seconds, show
from corrobot.collectors.inputs import open_runs
from corrobot.detector.cues.catalogue import CUES
from corrobot.detector.evaluation.labels import read_labels
from corrobot.detector.evaluation.outcomes import (
    Summary,
    calls,
    catches,
    false_alerts,
    trace,
    troubled,
    upper_bound,
)
from corrobot.detector.findings import MODALITIES
from corrobot.detector.learning.training import Settings, train
from corrobot.recordings import Cast

FOLDER = Path(os.environ.get("LAB_DATA", "lab-data"))


class Recording(NamedTuple):
    folder: Path
    layout: str
    stack: str
    lidar: str
    scenario: str
    world: str
    strength: float

    def attacks(self):
        return read_labels(self.folder / "labels.json")

    def baseline(self, modalities=MODALITIES):
        (run,) = open_runs([self.folder])
        return Cast(run, modalities=modalities).baselines()[0]

    def kind(self):
        return self.layout, self.stack, self.lidar


@cache
def recordings(split):
    found = []
    for path in sorted((FOLDER / split).glob("*/labels.json")):
        facts = json.loads(path.read_text())
        strength = facts["attacks"][0]["strength"] if facts["attacks"] else 1.0
        found.append(Recording(path.parent, *(facts[key] for key in Recording._fields[1:-1]), strength))
    if not found:
        raise SystemExit(
            f"{FOLDER / split} has no runs: `make lab-data` records them, and LAB_DATA says where"
        )
    return found


@cache
def model_for(kind, modalities=MODALITIES):
    return train(
        [one.baseline(modalities) for one in recordings("train") if one.kind() == kind], Settings()
    ).model


@cache
def traced(recording, modalities=MODALITIES):
    found = trace(model_for(recording.kind(), modalities), recording.baseline(modalities).records())
    # No sensitivity moves a notice or a new host, so they pass any threshold here too.
    facts = found.features[:, [index for index, cue in enumerate(CUES) if not cue.unit]].any(axis=1)
    return found._replace(features=None, scores=np.where(facts, np.inf, found.scores))


def _catches(chosen):
    return [catch for one in chosen for catch in catches(one.attacks(), traced(one).alerts)]


def _false(chosen):
    found = [(one, *false_alerts(one.attacks(), traced(one))) for one in chosen]
    return [(one, alert) for one, alerts, _ in found for alert in alerts], sum(hours for _, _, hours in found)


def _row(chosen):
    found = _catches([one for one in chosen if one.strength == 1])
    summary, (false, hours) = Summary.of(found), _false(chosen)
    shown = [catch for catch in found if catch.delay is not None and catch.attack.attacker]
    return [
        summary.attacks,
        percent(summary.caught, 1),
        percent(summary.calling),
        percent(summary.named),
        percent(sum(catch.blamed for catch in shown) / len(shown) if shown else None),
        seconds(summary.median_delay),
        f"{len(false)} in {hours:.1f} h ({upper_bound(len(false), hours):.1f})",
        calls(alert for _, alert in false),
    ]


def lab(split="test"):
    groups = defaultdict(list)
    for one in recordings(split):
        groups[one.layout, "all"].append(one)
        if one.layout == "main":
            groups["main", one.stack].append(one)
            groups["main", one.lidar].append(one)
    header = ["attacks", "caught", "medium or above", "named rightly", "attacker named", "median delay"]
    rows = [[*key, *_row(groups[key])] for key in sorted(groups)]
    show(
        f"The lab's {split} split",
        ["layout", "runs", *header, "false alerts (95% bound an hour)", "medium or above"],
        rows,
    )
    for one, alert in _false(recordings(split))[0]:
        print(f"- {one.folder.name}, {alert.severity.name.lower()}: {alert.reason}")
    rows = []
    for scenario in sorted({one.scenario for one in groups["main", "all"] if one.attacks()}):
        chosen = [one for one in groups["main", "all"] if one.scenario == scenario and one.strength == 1]
        leads = [{e.modality for a in traced(one).alerts for e in a.evidence} for one in chosen]
        rows.append(
            [
                scenario,
                *_row(chosen)[:6],
                *(percent(np.mean([m in lead for lead in leads])) for m in MODALITIES),
            ]
        )
    show("By attack, in the main layout", ["attack", *header, *(f"{m} evidence" for m in MODALITIES)], rows)


def _union(recording):
    """The three single-modality models' scores, as one series."""
    parts = [traced(recording, (modality,)) for modality in MODALITIES]
    times, scores = (
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.scores for part in parts]),
    )
    order = np.argsort(times, kind="stable")
    return times[order], scores[order]


def fusion():
    """In 2-D, where the weak attacks were recorded."""
    chosen = [one for one in recordings("test") if one.layout == "main" and one.lidar == "2d"]
    allowed = int(_false(chosen)[1])
    series = {"fusion": lambda one: (traced(one).times, traced(one).scores), "union of the three": _union}
    series |= {
        f"{m} alone": lambda one, m=m: (traced(one, (m,)).times, traced(one, (m,)).scores) for m in MODALITIES
    }
    strengths = sorted({one.strength for one in chosen}, reverse=True)
    rows = []
    for name, of in series.items():
        quiet = [
            (times[calm], scores[calm])
            for one in chosen
            for times, scores in [of(one)]
            for calm in [~troubled(one.attacks(), times)]
        ]
        threshold = lowest_threshold(quiet, allowed)
        hits = [
            [hit for one in chosen if one.strength == s for hit in caught(one.attacks(), *of(one), threshold)]
            for s in strengths
        ]
        rows.append([name, *(f"{sum(own)} of {len(own)}" for own in hits)])
    show(
        f"Fusion against single modalities, each with at most {allowed} false alerts",
        ["model", *(f"strength {s:g}" for s in strengths)],
        rows,
    )
