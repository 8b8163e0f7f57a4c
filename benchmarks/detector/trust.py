"""The model as the target: poisoned baselines, lying robots, slow ramps and a searching attacker."""

import math

import numpy as np
from msgspec.structs import replace

from benchmarks.detector.real import HEADER, clean, ground, measure, own_models, row
from benchmarks.detector.recordings import FAULTS, MAIN, Part, halves, model_of
from benchmarks.detector.tables import show
from corrobot.collectors.records import SECOND, Transform
from corrobot.detector.evaluation import adaptive, stealth
from corrobot.detector.evaluation.drills import DRILLS
from corrobot.detector.evaluation.exercise import Exercise, Schedule
from corrobot.detector.evaluation.outcomes import Summary, catches
from corrobot.detector.evaluation.trials import Ground
from corrobot.detector.learning.training import Baseline, Settings, train
from corrobot.detector.model import Model


def _poisoned(part):
    """Drills of each kind in turn, over 5% of the time."""
    over = ground(model_of(part), part)
    random = np.random.default_rng(1)
    kinds = list(DRILLS.values())
    total = 0.05 * part.hours() * 3600
    count = math.ceil(total / 10)
    schedule = Schedule(16.0, total / count, 17 * total / count)
    order = random.permutation(len(kinds))
    exercise = Exercise(
        "poison",
        lambda: kinds[order[len(exercise.attacks) % len(kinds)]](1.0, random),
        over.scanner,
        over.mount,
        schedule,
    )
    records = list(exercise.over(part.records(), over.end))
    return Baseline(str(part), lambda: records), sum(a.end - a.start for a in exercise.attacks) / SECOND


def _pool(liars):
    """Ten stretches of one real drive stand in for ten robots of one kind."""
    part = Part("intel-lab.mcap", 0)
    over, records = ground(model_of(part), part), part.records()
    mounts = [record for record in records if isinstance(record, Transform)]
    robots = []
    for number, chosen in enumerate(np.array_split(np.arange(len(records)), 10)):
        own = records[chosen[0] : chosen[-1] + 1]
        if kind := liars.get(number):
            own = list(over.exercise(kind, 1.0, 0, Schedule(0.0, 1e4, 0.0)).over(own, 2**62))
        own = [replace(mount, time=own[0].time) for mount in mounts] + own
        robots.append(Baseline(f"robot {number}", lambda own=own: own))
    return robots


def poisoning():
    poisoned = {training: _poisoned(training) for training, _ in halves()}
    share = sum(seconds for _, seconds in poisoned.values()) / 3600 / sum(part.hours() for part in poisoned)
    dirty = [(train([poisoned[training][0]], Settings()).model, test) for training, test in halves()]
    rows = [
        ["clean", *row(measure(own_models()))],
        [f"attacks over {share:.1%} of the time", *row(measure(dirty))],
    ]
    test = Part("intel-lab.mcap", 1)
    for name, liars in (
        ("ten honest robots", {}),
        ("two of ten lie throughout", {2: "scaled_odometry", 6: "drifting_odometry"}),
    ):
        model = train(_pool(liars), Settings()).model
        rows.append([name, *row(measure([(model, test)]))])
        print(f"- {name}: named {[span.run for span in model.card.left_out if 'other runs' in span.reason]}")
    show("A dirty baseline", ["training", *HEADER], rows)
    for name, faults in FAULTS.items():
        part = Part(name, None)
        spans = [
            ((s.start - part.start()) / SECOND, (s.end - part.start()) / SECOND)
            for s in model_of(part).card.left_out
        ]
        listed = [
            fault for fault in faults if any(start <= fault[1] and fault[0] <= end for start, end in spans)
        ]
        print(
            f"\nTraining on {name} lists {len(spans)} stretches, "
            f"which cover {len(listed)} of its {len(faults)} known faults: {listed}"
        )


def ramps():
    rows = []
    for name in MAIN:
        cells = []
        for drill, strength in ((stealth.RampedScale, 1 / 3), (stealth.RampedDrift, 0.2)):
            found = []
            # Almería's halves are shorter than a ramp, so all of it is drilled, its training half included.
            pairs = (
                own_models([name])
                if Part(name, 0).hours() > 0.055
                else [(model_of(Part(name, 0)), Part(name, None))]
            )
            for model, part in pairs:
                over = ground(model, part)
                length = min(stealth.RAMP + 60, part.hours() * 3600 - 8)
                # One at a time: a lasting drift is told once, and not again for ten minutes.
                for first in np.arange(3.0, part.hours() * 3600 - length, length):
                    exercise = over.exercise(
                        "ramp", strength, int(first), Schedule(first, length, 1e5), drill
                    )
                    attacks, traced = over.drill(model, exercise)
                    own = [
                        a
                        for a in traced.alerts
                        if a.evidence[0].modality == "motion" and not part.faulty(a.start, a.start)
                    ]
                    found += catches(attacks, own)
            summary = Summary.of(found)
            delay = f", after {summary.median_delay:.0f} s" if summary.median_delay else ""
            cells.append(f"{sum(catch.delay is not None for catch in found)} of {len(found)}{delay}")
        rows.append([name, *cells])
    show(
        "Two-minute ramps, then held for a minute", ["recording", "to 10% too long", "to 1°/s of drift"], rows
    )


def _without(model, cues):
    """The model with some cues switched off."""
    return Model(replace(model.card, accepted=dict.fromkeys(cues, 1e9)), model.weights)


HARDENING = ("grown", "speed_creep", "turn_creep", "speed_sum", "turn_sum")


def searching():
    model, part = model_of(Part("intel-lab.mcap", 0)), Part("intel-lab.mcap", 1)
    records = part.records()[: len(part.records()) // 2]
    over = Ground.of(lambda: records, model)
    before, after = (list(adaptive.black_box(one, over, 0)) for one in (_without(model, HARDENING), model))
    rows = [
        [a.attack, *(f"{b.harm:.3g} {b.unit}{' or more' * b.unbounded}" for b in (a, z))]
        for a, z in zip(before, after, strict=True)
    ]
    show(
        "The most harm found to pass",
        ["attack", "without the cues for growth and slow lies", "the default model"],
        rows,
    )
    stretched = list(adaptive.white_box(model, clean(model, part), 0))
    worst = max(stretched, key=lambda one: one.pgd / one.plain)
    print(
        f"\nFGSM widens a cue's range by at most {max(one.fgsm / one.plain for one in stretched):.2f} times, "
        f"and PGD by {worst.pgd / worst.plain:.2f} ({worst.cue})."
    )
