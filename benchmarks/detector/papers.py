"""The papers' tables, redone in the lab: their three attacks on ROS 1, with both LiDARs."""

from functools import cache
from itertools import islice

from benchmarks.detector.lab import recordings
from benchmarks.detector.tables import percent, show
from corrobot.collectors.records import Cloud, Scan, Transform
from corrobot.detector.evaluation.outcomes import Confusion, confusion, trace, window_truth
from corrobot.detector.findings import MODALITIES
from corrobot.detector.learning.training import Settings, train

ATTACKS = ("false_obstacle", "stealthy_obstacle", "flooding")


def _chosen(split, lidar, scenarios, world):
    return [
        one
        for one in recordings(split)
        if one.kind() == ("main", "ros1", lidar)
        and one.scenario in scenarios
        and one.strength == 1
        and world in (None, one.world)
    ]


def _scans(baseline, first, count):
    """The baseline cut to `count` scans in a row, with all that lies between them."""

    def records():
        seen = 0
        for record in baseline.records():
            seen += isinstance(record, Scan | Cloud)
            if seen > first + count:
                return
            if seen > first or isinstance(record, Transform):
                yield record

    return baseline._replace(records=records)


@cache
def _model(lidar, settings, modalities, data, world):
    chosen = _chosen("train", lidar, ("normal",) if data == "92" else ("normal", "hard_day"), world)
    baselines = [one.baseline(modalities) for one in chosen]
    if data == "92":
        baselines = [_scans(baseline, 200, 92) for baseline in islice(baselines, 1)]
    elif data == "half":
        baselines = [_scans(baseline, 0, int(5 * baseline.seconds)) for baseline in baselines]
    return train(baselines, settings).model


def _row(settings=Settings(), rule="vector", modalities=MODALITIES, data="all", worlds=(None, None)):  # noqa: B008
    counts = {scenario: Confusion() for scenario in (*ATTACKS, "normal")}
    with_onsets = Confusion()
    for lidar in ("2d", "3d"):
        model = _model(lidar, settings, modalities, data, worlds[0])
        for one in _chosen("test", lidar, counts, worlds[1]):
            found = trace(model, one.baseline(modalities).records(), rule)
            counts[one.scenario] += confusion(window_truth(one.attacks(), found.times), found.scores)
            with_onsets += confusion(window_truth(one.attacks(), found.times, onset=0), found.scores)
    whole = sum(counts.values(), Confusion()).figures()
    recalls = [counts[attack].figures()["attack_recall"] for attack in ATTACKS]
    figures = [
        whole["normal_recall"],
        *recalls,
        whole["f1"],
        whole["balanced_accuracy"],
        with_onsets.figures()["balanced_accuracy"],
    ]
    return [percent(figure, 1) for figure in figures]


def papers():
    conditions = {
        "compact, W = 1, vector (the default)": {},
        "compact, W = 1, scalar": {"rule": "scalar"},
        "compact, W = 10": {"settings": Settings(steps=10)},
        "graph, W = 10": {"settings": Settings(architecture="graph", steps=10)},
        "half the data": {"data": "half"},
        "92 windows": {"data": "92"},
        **{f"{modality} alone": {"modalities": (modality,)} for modality in MODALITIES},
        "indoor to outdoor": {"worlds": ("indoor", "outdoor")},
        "outdoor to indoor": {"worlds": ("outdoor", "indoor")},
    }
    header = ["condition", "normal", *ATTACKS, "F1", "balanced accuracy", "with onsets"]
    show(
        "The papers' conditions, by window",
        header,
        [[name, *_row(**given)] for name, given in conditions.items()],
    )
