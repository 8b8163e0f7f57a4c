"""Blind is not healthy: what the detector can still see of a robot."""

from collections.abc import Collection

from corrobot.collectors.records import SECOND
from corrobot.detector.alerting.course import Sign
from corrobot.detector.cues.catalogue import Cue
from corrobot.detector.cues.fusion import Fusion
from corrobot.detector.cues.scanner import LIDAR
from corrobot.detector.findings import MODALITIES, Health, Modality, Pattern, State
from corrobot.detector.geometry.tracker import STANDING

LOST = 12 * SECOND  # healthy Wi-Fi has gaps of ten seconds
ALONE = 8 * SECOND  # for one sensor, while the others show the robot driving on: longer than a restart
SILENT = Cue(
    "silent", "lidar", "s", 1.0, Pattern.SILENT_WHILE_MOVING, "silence while the robot moves", urgent=2.0
)
_SILENT_ODOMETRY = Cue(SILENT.name, "motion", "s", 1.0, SILENT.pattern, SILENT.label, urgent=2.0)
_NAMES = {"lidar": "LiDAR scans", "motion": "wheel readings", "network": "network traffic"}


class Vitals:
    def __init__(self, robot: str, model: str, expected: Collection[Modality], fusion: Fusion) -> None:
        self._robot, self._model, self._expected, self._fusion = robot, model, set(expected), fusion
        self._start = self._told_at = 0
        self._told: tuple[object, ...] = ()
        self._last_moved = self._set_off = 0

    def _heard(self) -> dict[Modality, int]:
        fusion = self._fusion
        return {
            "lidar": max((scanner.heard for scanner in fusion.scanners.values()), default=0),
            "motion": fusion.odometry.last.time if fusion.odometry.last else 0,
            "network": fusion.network.heard,
        }

    def _moving(self, time: int, heard: dict[Modality, int]) -> bool:
        fusion = self._fusion
        if time - heard["motion"] < SECOND:
            return abs(fusion.witnesses.speed) > 2 * STANDING
        fresh = [s for s in fusion.scanners.values() if time - s.heard < SECOND and s.steps]
        return any(abs(rates[0]) > 2 * STANDING for s in fresh if (rates := s.rates(s.recent(1), LIDAR)))

    def silences(self, time: int) -> list[Sign]:
        """Silence while the robot moves. A robot that drives on without a sensor calls an analyst."""
        heard, fusion = self._heard(), self._fusion
        latest = max(heard["lidar"], heard["motion"])
        if self._moving(time, heard):
            if time - self._last_moved > ALONE:  # a sensor may well be off while the robot is parked
                self._set_off = time
            self._last_moved = time
            sensors = [(SILENT, scanner.heard, scanner) for scanner in fusion.scanners.values()]
            return [
                Sign(cue, (time - last) / SECOND, 0.0, min(driven / ALONE, 5.0), scanner)
                for cue, last, scanner in [*sensors, (_SILENT_ODOMETRY, heard["motion"], None)]
                if last and (driven := time - max(last, self._set_off)) >= ALONE
            ]
        if self._last_moved >= latest > 0 and LOST <= time - latest < LOST + SECOND:
            return [Sign(SILENT, (time - latest) / SECOND, 0.0, 1.0)]
        return []

    def check(self, time: int, drifted: Collection[Cue]) -> Health | None:
        """The robot's health, if it has changed or a minute has passed."""
        self._start = self._start or time
        heard = self._heard()
        present = tuple(modality for modality in MODALITIES if time - heard[modality] < LOST)
        self._expected.update(present)
        missing = tuple(m for m in MODALITIES if m in self._expected and m not in present)
        if (missing or not present) and time - self._start < LOST:
            return None
        quiet = [topic for topic, scanner in self._fusion.scanners.items() if time - scanner.heard >= LOST]
        state, reason = self._judge(heard, missing, quiet, drifted) if present else self._judge_silence(heard)
        changed = (state, present, missing, quiet) != self._told
        if not changed and time - self._told_at < 60 * SECOND:
            return None
        self._told, self._told_at = (state, present, missing, quiet), time
        return Health(
            time=time,
            robot=self._robot,
            state=state,
            reason=reason,
            present=present,
            missing=missing,
            changed=changed,
            model=self._model,
        )

    def _judge_silence(self, heard: dict[Modality, int]) -> tuple[State, str]:
        latest = max(heard["lidar"], heard["motion"])
        if latest and self._last_moved < latest - SECOND:
            return "parked", "The robot stood still and then fell silent, as when it is switched off."
        return "blind", "Nothing arrives from the robot."

    def _judge(
        self,
        heard: dict[Modality, int],
        missing: Collection[Modality],
        quiet: list[str],
        drifted: Collection[Cue],
    ) -> tuple[State, str]:
        if missing or quiet:
            lost = [_NAMES[modality] for modality in missing]
            lost += [] if "lidar" in missing else [f"scans on {topic}" for topic in quiet]
            return "degraded", f"Corrobot gets no {' and no '.join(lost)}, and works with the rest."
        if drifted:
            labels = "; ".join(sorted({cue.label for cue in drifted}))
            return (
                "drifted",
                f"Lasting change in: {labels}. If the robot or the site has changed, train again.",
            )
        return "healthy", f"Corrobot gets {', '.join(_NAMES[m] for m in MODALITIES if heard[m])}."
