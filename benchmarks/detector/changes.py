"""Benign changes in the lab: alerts before and after marking and training, and what is still caught."""

from msgspec.structs import replace

from benchmarks.detector.lab import model_for, recordings
from benchmarks.detector.tables import show
from corrobot.collectors.records import Odometry
from corrobot.detector.evaluation.outcomes import catches, trace
from corrobot.detector.learning.marks import Mark
from corrobot.detector.learning.training import Settings, train

KIND = ("main", "ros1", "2d")


def _same(baseline):
    return baseline


def _worn(baseline):
    """The wheels report 8% too long a way."""

    def records():
        for record in baseline.records():
            worn = isinstance(record, Odometry)
            yield (
                replace(record, x=1.08 * record.x, y=1.08 * record.y, speed=1.08 * record.speed)
                if worn
                else record
            )

    return baseline._replace(records=records)


def _mark(alert):
    suspect = alert.suspect
    return Mark(
        incident=alert.id,
        cues={evidence.cue: evidence.observed for evidence in alert.evidence},
        address=suspect.flow.source if suspect else "",
        topic=suspect.topic if suspect else "",
    )


def changes():
    def chosen(split, wanted):
        return [one for one in recordings(split) if one.kind() == KIND and one.strength == 1 and wanted(one)]

    def raised(model, runs, change):
        return [
            a
            for one in runs
            for a in trace(model, change(one.baseline()).records()).alerts
            if a.phase == "raised"
        ]

    drives = chosen("test", lambda one: one.scenario == "normal")
    cases = {
        # The lab's eavesdropper is a new node on a new host. Here it is taken to be a harmless one.
        "a new node": (
            _same,
            *(chosen(split, lambda one: one.scenario == "eavesdropper") for split in ("tune", "test")),
        ),
        "worn wheels": (_worn, chosen("tune", lambda one: one.scenario == "hard_day"), drives),
        "other shelving, in new worlds": (_same, [], drives),
    }
    attacked = chosen("test", lambda one: one.attacks() and one.scenario != "eavesdropper")
    rows = []
    for name, (change, first, later) in cases.items():
        old = model_for(KIND)
        marks = tuple(map(_mark, raised(old, first, change)))
        new = train([change(one.baseline()) for one in chosen("train", bool)], Settings(marks=marks)).model
        found = [
            c
            for one in attacked
            for c in catches(one.attacks(), trace(new, change(one.baseline()).records()).alerts)
        ]
        caught = f"{sum(catch.delay is not None for catch in found)} of {len(found)}"
        rows.append(
            [
                name,
                len(later),
                len(raised(old, later, change)),
                len(marks),
                len(raised(new, later, change)),
                caught,
            ]
        )
    show(
        "Benign changes",
        ["change", "runs", "alerts before", "marks", "alerts after", "attacks caught after"],
        rows,
    )
