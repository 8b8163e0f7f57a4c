"""One robot's detector: records in, findings out. Live and recorded input both come this way."""

import math
from collections import deque
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from corrobot.collectors.records import SECOND, Cloud, Odometry, Scan, Telemetry, Tick
from corrobot.collectors.traffic import StreamSlice, Traffic
from corrobot.detector.alerting.course import Sign
from corrobot.detector.alerting.explanation import claims, describe
from corrobot.detector.alerting.health import Vitals
from corrobot.detector.alerting.incidents import Incidents
from corrobot.detector.alerting.inventory import Inventory
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import CUES, MODALITY_OF, NOTICE_CUES, PRESENCE, SCANNER_CUES
from corrobot.detector.cues.fusion import Fusion, Window
from corrobot.detector.findings import MODALITIES, Finding, Score
from corrobot.detector.geometry.graph import graph_nodes
from corrobot.detector.geometry.tracker import STANDING
from corrobot.detector.model import Model
from corrobot.detector.policy import Policy
from corrobot.detector.profile import Profile
from corrobot.detector.scoring import PEAK, SCORE, USUAL, Blank, Rule, Scorer

MINUTE = 60 * SECOND
_NOTICES_ONLY = np.array([(1.0, cue.resolution if cue in NOTICE_CUES else math.inf) for cue in CUES])


class Detector:
    """Takes one robot's records in order of `time`. Without a model it reports notices and silence.

    `hosts` are the robot's own addresses or subnets. `on_window` is shown each window with its verdict.
    """

    def __init__(
        self,
        robot: str,
        model: Model | None,
        policy: Policy = Policy(),  # noqa: B008
        hosts: Collection[str] = (),
        rule: Rule = "vector",
        on_window: Callable[[Window, Floats], None] | None = None,
    ) -> None:
        self._robot, self._model, self._rule, self._on_window = robot, model, rule, on_window
        self._id = model.id if model else ""
        profile = model.card.profile if model else Profile()
        self._out: list[Finding] = []
        self.fusion = fusion = Fusion(profile, self._score, self._tick, hosts)
        self._incidents = Incidents(robot, policy, partial(describe, robot, self._id, fusion), self._out)
        self._vitals = Vitals(robot, self._id, model.card.modalities if model else (), fusion)
        self._inventory = Inventory(robot, profile.network)
        self._scorers: dict[tuple[str, bool], Scorer] = {}
        self._present: set[tuple[float, ...]] = set()  # which modalities this minute's windows had
        self._speeds: deque[float] = deque([0.0], maxlen=5)

    def feed(self, record: Telemetry | Traffic | Tick) -> list[Finding]:
        self.fusion.feed(record)
        if isinstance(record, StreamSlice) and (link := self._inventory.take(record)):
            self._out.append(link)
        return self._drain() if self._out else []

    def finish(self) -> list[Finding]:
        """Score what is still held, and close the open incident."""
        end = self.fusion.flush()
        self._incidents.close(end)
        self._report_scores(end)
        return self._drain()

    def remarks(self) -> list[str]:
        """What a user should know about how the records so far were scored."""
        return [
            f"the model was not trained on a scanner like {topic}, so that calibrates itself while the "
            "robot drives; train on this robot for the best results"
            for topic, scanner in self.fusion.scanners.items()
            if scanner.foreign and self._model
        ]

    def _drain(self) -> list[Finding]:
        findings = self._out.copy()
        self._out.clear()
        return findings

    def _scorer(self, coarse: bool) -> Scorer:
        if not (model := self._model):
            return Scorer(Blank(), 1, _NOTICES_ONLY)
        scalar = model.card.scalar_threshold if self._rule == "scalar" else None
        return Scorer(model.network, model.card.steps, model.limits(coarse), scalar)

    def _score(self, window: Window) -> None:
        time, features, scanner = window
        key = scanner.identity.topic if scanner else ""
        coarse = scanner is not None and scanner.coarse
        if not (scorer := self._scorers.get((key, coarse))):
            scorer = self._scorers[key, coarse] = self._scorer(coarse)
        graph = graph_nodes(scanner.tracker.sweep) if scanner and scorer.wants_graph else None
        highest = scorer.score(features, graph)
        verdict = scorer.verdict
        self._present.add(tuple(features[PRESENCE].tolist()))
        if self._on_window:
            self._on_window(window, verdict)
        if highest >= 1:
            beyond = np.flatnonzero(verdict[SCORE] >= 1).tolist()
            self._observe(time, [sign for index in beyond for sign in self._signs(window, verdict, index)])

    def _signs(self, window: Window, verdict: Floats, index: int) -> list[Sign]:
        cue, observed, score = CUES[index], float(window.features[index]), float(verdict[SCORE, index])
        if accused := self.fusion.network.accused.get(cue.name):
            return [
                Sign(cue, held.level, 0.0, score * held.level / observed, None, held.record, None, party)
                for party, held in accused.items()
            ]
        tenths = round(10 * verdict[USUAL, index] / cue.resolution)
        normal = math.copysign(tenths * cue.resolution / 10, observed)
        scanner = window.scanner if index < len(SCANNER_CUES) else None
        record = self.fusion.network.sources.get(cue.name)
        return [Sign(cue, observed, normal, score, scanner, record, claims(cue.name, scanner))]

    def _observe(self, time: int, signs: list[Sign]) -> None:
        self._incidents.observe(time, signs, self._speeds[-1], self._speeds[0])

    def _tick(self, time: int) -> None:
        self._speeds.append(abs(self.fusion.witnesses.speed))
        self._incidents.tick(time, self._speeds[-1] > STANDING)
        if signs := self._vitals.silences(time):
            self._observe(time, signs)
        if health := self._vitals.check(time, self._incidents.drifted()):
            self._out.append(health)
        if time % MINUTE == 0:
            self._report_scores(time)

    def _report_scores(self, time: int) -> None:
        present = [modality for i, modality in enumerate(MODALITIES) if any(had[i] for had in self._present)]
        if self._model and present:
            peaks = np.max([scorer.verdict[PEAK] for scorer in self._scorers.values()], axis=0)
            scores = {
                modality: float(peaks[MODALITY_OF[: len(CUES)] == modality].max()) for modality in present
            }
            moving = self._speeds[-1] > STANDING if self.fusion.odometry.last else None
            self._out.append(
                Score(time=time, robot=self._robot, scores=scores, moving=moving, model=self._id)
            )
        self._present.clear()
        for scorer in self._scorers.values():
            scorer.verdict[PEAK] = 0.0


def warm_up(model: Model | None = None) -> None:
    """Compile or load the numerical code now, so that the first live scan does not wait for it."""
    detector = Detector("", model)
    for step in range(1, 12):
        time = step * SECOND // 10
        detector.feed(Odometry(time, time, "/odom", "odom", "base_link", 0.0, 0.0, 0.0, 0.0, 0.0))
        detector.feed(
            Scan(time, time, "/scan", "laser", 0.0, 0.01, 0.1, 10.0, np.full(100, step, np.float32))
        )
        detector.feed(Cloud(time, time, "/points", "lidar", np.full((100, 3), step, np.float32)))
    for scanner in detector.fusion.scanners.values():
        scanner.tracker.changed_points(0)
        scanner.tracker.grown_points()
        scanner.tracker.tried_points(lost=False)
    detector.finish()
