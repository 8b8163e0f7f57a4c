"""PyOD's detectors and fixed thresholds against ours, on the same drills and at equal false alerts."""

from functools import partial

import numpy as np

from benchmarks.detector.real import STRENGTHS, clean, drilled, ground, seeds
from benchmarks.detector.recordings import halves, model_of
from benchmarks.detector.sweep import caught, lowest_threshold, paired_interval
from benchmarks.detector.tables import show
from corrobot.collectors.records import Odometry, Scan
from corrobot.detector.cues.catalogue import CUES, FINEST_SHARES, UNITS
from corrobot.detector.evaluation.drills import DRILLS
from corrobot.detector.learning.screening import Windows, covered

ALLOWED = 1  # false alerts in the 73 minutes, for everyone
STEPS, SECTORS = 10, 8


def peer(name):
    from pyod.models.auto_encoder import AutoEncoder
    from pyod.models.iforest import IForest
    from pyod.models.pca import PCA

    if name == "AutoEncoder":
        return AutoEncoder(verbose=0, random_state=0, batch_size=256, epoch_num=20)
    return PCA(random_state=0) if name == "PCA" else IForest(random_state=0)


def raw_windows(records):
    """100 features: ten steps of the nearest range in eight sectors, speed and turn rate."""
    times, rows, motion = [], [], (0.0, 0.0)
    for record in records:
        if isinstance(record, Odometry):
            motion = record.speed, record.turn_rate
        elif isinstance(record, Scan):
            ranges = np.fmin(record.ranges, 20.0)
            times.append(record.time)
            rows.append([*np.minimum.reduceat(ranges, np.arange(SECTORS) * len(ranges) // SECTORS), *motion])
    stacked = np.lib.stride_tricks.sliding_window_view(np.array(rows), STEPS, axis=0)
    return np.array(times[STEPS - 1 :]), stacked.reshape(len(stacked), -1)


def _fitted(name, training):
    """A scoring function, in units of the training scores' spread so that one threshold serves all robots."""
    # A cue that never moved in training would be divided by zero.
    jitter = np.random.default_rng(0).normal(0, 0.01, training.shape)
    detector = peer(name).fit(training + jitter)
    middle, top = np.quantile(detector.decision_scores_, [0.5, 0.99])
    return lambda rows: (detector.decision_function(rows) - middle) / (top - middle)


def _kept(model, part):
    """The training windows that we kept, so that the peers do not learn from faults either."""
    found = clean(model, part)
    return found.features[~covered(Windows("", found.times, found.features, None), model.card.left_out)]


def _by_thresholds(thresholds, features):
    return (np.abs(features[:, : len(CUES)]) / thresholds).max(axis=1)


def peers():
    folds = [(model_of(training), training, test) for training, test in halves()]
    resolutions = UNITS[: len(CUES)]
    highest = {
        half: np.abs(np.vstack([_kept(m, part) for m, part, _ in folds if part.half == half])).max(axis=0)
        for half in (0, 1)
    }
    quiet, attacked, groups = {}, {}, []
    for number, (model, training, test) in enumerate(folds):
        on_cues = {
            f"{name}, on our cues": _fitted(name, _kept(model, training) / UNITS)
            for name in ("PCA", "Isolation Forest", "AutoEncoder")
        }
        on_cues = {
            name: lambda features, score=score: score(features / UNITS) for name, score in on_cues.items()
        }
        on_cues["fixed thresholds: the resolutions"] = partial(_by_thresholds, resolutions)
        on_cues["fixed thresholds: the finest"] = partial(_by_thresholds, resolutions * FINEST_SHARES)
        learned = np.maximum(highest[training.half][: len(CUES)], 0.25 * resolutions)
        on_cues["fixed thresholds: the highest in all training halves"] = partial(_by_thresholds, learned)
        raw = raw_windows(training.records())[1]
        on_raw = {
            f"{name}, on raw windows": _fitted(name, raw)
            for name in ("PCA", "Isolation Forest", "AutoEncoder")
        }

        def scored(found, records, on_cues=on_cues, on_raw=on_raw):
            times, rows = raw_windows(records)
            return (
                {"Corrobot": (found.times, found.scores)}
                | {name: (found.times, score(found.features)) for name, score in on_cues.items()}
                | {name: (times, score(rows)) for name, score in on_raw.items()}
            )

        for name, (times, scores) in scored(clean(model, test), test.records()).items():
            sound = np.array([not test.faulty(time, time) for time in times.tolist()])
            quiet.setdefault(name, []).append((times[sound], scores[sound]))
        for kind in DRILLS:
            for strength in STRENGTHS:
                for seed, (attacks, found) in zip(
                    seeds(test), drilled(model, test, kind, strength), strict=True
                ):
                    again = (
                        ground(model, test)
                        .exercise(kind, strength, seed)
                        .over(test.records(), ground(model, test).end)
                    )
                    for name, series in scored(found, again).items():
                        attacked.setdefault(name, []).append((attacks, *series))
                    groups += [f"{number} {kind}"] * len(attacks)
    results = {}
    for name, passes in attacked.items():
        threshold = lowest_threshold(quiet[name], ALLOWED)
        results[name] = [hit for one in passes for hit in caught(*one, threshold)]
    ours = results["Corrobot"]
    rows = [
        [
            name,
            hits.count(False),
            f"{hits.count(False) / ours.count(False):.2f}",
            paired_interval(ours, hits, groups),
        ]
        for name, hits in results.items()
    ]
    title = (
        f"Peers on {len(ours)} drills of all strengths, each at its best threshold for {ALLOWED} false alert"
    )
    show(title, ["detector", "missed", "times ours", "more than ours, 95% interval"], rows)
