"""Training: calibrate, measure the cues, screen them, fit the autoencoder, set the thresholds."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND, Telemetry, Topic
from corrobot.collectors.traffic import Sighted, Traffic
from corrobot.detector.calibration import consensus
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import CUES, FEATURES, INDEX, PRESENCE, UNITS
from corrobot.detector.cues.fusion import Fusion, Window
from corrobot.detector.cues.witnesses import Gains, agreed_gains
from corrobot.detector.findings import MODALITIES
from corrobot.detector.geometry.graph import graph_nodes
from corrobot.detector.geometry.tracker import STANDING
from corrobot.detector.learning.marks import Mark, accepted_deviations
from corrobot.detector.learning.screening import Windows, covered, screen
from corrobot.detector.learning.survey import Survey
from corrobot.detector.learning.thresholds import BLOCK, block_peaks, caution, set_limits, tail_threshold
from corrobot.detector.model import Architecture, Card, Model, Span
from corrobot.detector.profile import Profile, ScannerProfile
from corrobot.detector.scoring import ERROR, inputs_of, scalar_score, verdicts_of

SHORTEST = 8.0  # seconds of windows
Progress = Callable[[float], None]  # is told the share of the whole that was just done


class Baseline(NamedTuple):
    """One robot's run. `records` starts it from the beginning each time that it is called."""

    name: str
    records: Callable[[], Iterable[Telemetry | Traffic]]
    topics: Sequence[Topic] = ()
    seconds: float = math.inf  # its length, for showing progress


class Settings(Struct, frozen=True, kw_only=True):
    architecture: Architecture = "compact"
    steps: int = 1
    false_alerts_per_hour: float = 1.0
    seed: int = 0
    screening: bool = True
    marks: tuple[Mark, ...] = ()


class Trained(NamedTuple):
    model: Model
    notes: list[str]  # what it accepted or refused on the network


def _play(baseline: Baseline, fusion: Fusion, survey: Survey | None, advance: Progress) -> None:
    shown = None
    for record in baseline.records():
        fusion.feed(record)
        if survey and isinstance(record, Sighted):
            survey.take(record)
        shown = shown or record.time
        if record.time - shown > 5 * SECOND:
            advance(min((record.time - shown) / SECOND / baseline.seconds, 1.0))
            shown = record.time
    fusion.flush()


def _calibrate(baselines: Sequence[Baseline], survey: Survey, advance: Progress) -> Profile:
    """Each run is calibrated alone and the median taken, so that a minority of robots cannot move it."""
    kinds: list[list[ScannerProfile]] = []
    gains: list[Gains] = []
    for baseline in baselines:
        fusion = Fusion(Profile(), lambda _: None, calibrating=math.inf)
        _play(baseline, fusion, survey, advance)
        survey.end_run()
        if fusion.witnesses.gains.ready:
            gains.append(fusion.witnesses.gains.refit())
        joined: list[list[ScannerProfile]] = []
        for scanner in fusion.scanners.values():
            fitting = scanner.calibration
            found = replace(scanner.identity, calibration=fitting.refit() if fitting.ready else None)
            alike = (kind for kind in kinds if found.among(kind[:1]) and not any(kind is j for j in joined))
            if (kind := next(alike, None)) is None:
                kinds.append(kind := [])
            kind.append(found)
            joined.append(kind)
    scanners = (
        replace(kind[0], calibration=consensus([found.calibration for found in kind if found.calibration]))
        for kind in kinds
    )
    return Profile(tuple(scanners), agreed_gains(gains), survey.profile())


def measure(
    baseline: Baseline, profile: Profile, graphs: bool, advance: Progress = lambda _: None
) -> Windows:
    """A run's windows, as `detect` would see them."""
    rows: list[tuple[str, int, Floats, NDArray[np.float32] | None]] = []

    def keep(window: Window) -> None:
        scanner = window.scanner
        if window.features[PRESENCE].any():
            graph = graph_nodes(scanner.tracker.sweep if scanner else None) if graphs else None
            rows.append((scanner.identity.topic if scanner else "", window.time, window.features, graph))

    _play(baseline, Fusion(profile, keep), None, advance)
    rows.sort(key=lambda row: row[0])
    return Windows(
        baseline.name,
        np.array([row[1] for row in rows], np.int64),
        np.array([row[2] for row in rows]).reshape(-1, len(FEATURES)),
        np.array([row[3] for row in rows]) if graphs else None,
    )


def _seconds(runs: Sequence[Windows], chosen: NDArray[np.bool_]) -> float:
    ticks = np.concatenate([run.times // SECOND * len(runs) + number for number, run in enumerate(runs)])
    return float(len(np.unique(ticks[chosen])))


def _stretches(runs: Sequence[Windows], chosen: NDArray[np.bool_]) -> tuple[Span, ...]:
    spans = []
    for run, own in zip(
        runs, np.split(chosen, np.cumsum([len(run.times) for run in runs])[:-1]), strict=True
    ):
        times = np.sort(run.times[own])
        groups = np.split(times, np.flatnonzero(np.diff(times) > 1.5 * SECOND) + 1)
        spans += [Span(run.run, int(group[0]), int(group[-1])) for group in groups if len(group)]
    return tuple(spans)


def train(baselines: Sequence[Baseline], settings: Settings, advance: Progress = lambda _: None) -> Trained:
    def reading(share: float) -> None:
        advance(0.35 * share / len(baselines))

    survey = Survey(settings.screening, settings.marks)
    profile = _calibrate(baselines, survey, reading)
    runs = [measure(baseline, profile, settings.architecture == "graph", reading) for baseline in baselines]
    runs = [run for run in runs if len(run.times)]
    if not runs:
        raise InputError(
            "there is nothing to learn from: no scans, odometry or ROS traffic; try `corrobot inspect`"
        )
    topics = {topic.name: replace(topic, messages=0) for baseline in baselines for topic in baseline.topics}
    model = _learn(runs, profile, tuple(topics.values()), settings, lambda share: advance(0.3 * share))
    return Trained(model, survey.notes)


def _learn(
    runs: list[Windows],
    profile: Profile,
    topics: tuple[Topic, ...],
    settings: Settings,
    advance: Progress = lambda _: None,
) -> Model:
    from corrobot.detector.learning.autoencoder import fit, reconstruct, sequences_of

    accepted = accepted_deviations(settings.marks)
    allowed = np.array([accepted.get(cue.name, 0.0) / cue.resolution for cue in CUES])
    spans = screen(runs, allowed) if settings.screening else [[] for _ in runs]
    kept = ~np.concatenate([covered(run, found) for run, found in zip(runs, spans, strict=True)])
    seconds = _seconds(runs, kept)
    if seconds < SHORTEST:
        left = " once the parts that disagree with the rest are left out" if not kept.all() else ""
        raise InputError(
            f"only {seconds:.0f} s are usable{left}, and training needs {SHORTEST:.0f} s; record more"
        )

    # Whole blocks go to one side or the other, since neighbouring windows are nearly the same.
    length = min(BLOCK, int(seconds * SECOND / 4))
    changes = np.concatenate([np.diff(run.times // length, prepend=-1) != 0 for run in runs])
    blocks = np.cumsum(changes)
    held_out = np.zeros(len(kept), bool)
    held_out[kept] = np.unique(blocks[kept], return_inverse=True)[1] % 2 == 1
    features = np.vstack([run.features for run in runs])
    graphs = [run.graphs for run in runs if run.graphs is not None]
    inputs = inputs_of(features, np.vstack(graphs) if graphs else None)
    targets = (features / UNITS)[:, : len(CUES)].astype(np.float32)
    network = fit(
        settings.architecture,
        settings.steps,
        inputs,
        targets,
        np.flatnonzero(kept & ~held_out),
        settings.seed,
        advance,
    )

    parts = np.array_split(np.flatnonzero(kept), 1 + kept.sum() // 2048)
    outputs = np.vstack([reconstruct(network, sequences_of(inputs, part, settings.steps)) for part in parts])
    errors = verdicts_of(features[kept], outputs, np.ones((len(CUES), 2)))[:, ERROR]
    driving = _seconds(runs, kept & (features[:, INDEX["wheel_speed"]] > STANDING))
    rate = settings.false_alerts_per_hour
    thresholds, floors = set_limits(
        errors, outputs[:, len(CUES) :], blocks[kept], held_out[kept], driving, rate
    )
    scalar_peaks = block_peaks(blocks[held_out], np.sqrt(scalar_score(errors[held_out[kept]]))[:, None])
    card = Card(
        architecture=settings.architecture,
        steps=settings.steps,
        seed=settings.seed,
        false_alerts_per_hour=settings.false_alerts_per_hour,
        modalities=tuple(modality for modality in MODALITIES if features[:, INDEX[f"has_{modality}"]].any()),
        topics=topics,
        profile=profile,
        features=FEATURES,
        thresholds={cue.name: float(threshold) for cue, threshold in zip(CUES, thresholds, strict=True)},
        floors={cue.name: float(floor) * cue.resolution for cue, floor in zip(CUES, floors, strict=True)},
        accepted=accepted,
        scalar_threshold=max(float(caution(rate) * tail_threshold(scalar_peaks, 1)[0]) ** 2, 1e-4),
        trained_on=tuple(Span(run.run, int(run.times.min()), int(run.times.max())) for run in runs),
        left_out=tuple(span for found in spans for span in found),
        held_out=_stretches(runs, held_out),
        seconds=seconds,
        held_out_seconds=_seconds(runs, held_out),
    )
    weights = {name: values.numpy() for name, values in network.state_dict().items()}
    return Model(card, weights)
