"""The few kilobytes from which an incident is drawn."""

import math
from itertools import groupby

import numpy as np

from corrobot.collectors.records import SECOND
from corrobot.detector.calibration import Calibration
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.network import NetworkCues
from corrobot.detector.cues.scanner import LIDAR, WHEELS, ScannerCues
from corrobot.detector.findings import MotionSample, Scene
from corrobot.detector.geometry import beams, marking

_CHANGES = {
    "appeared": marking.APPEARED,
    "stayed": marking.APPEARED,
    "vanished": marking.VANISHED,
    "gone": marking.VANISHED,
    "erased": marking.WENT_DARK,
    "unlit": marking.WENT_DARK,
}
_FLAGS = {"spikes": beams.SPIKE, "dark": beams.OWED, "dark_lasting": beams.OWED, "riding": beams.RIDDEN}


def _thinned(points: Floats, calibration: Calibration, most: int) -> tuple[tuple[float, float], ...]:
    """Some of the points, turned so that x is where the robot faces, however the scanner is mounted."""
    x, y = points[:: max(1, math.ceil(len(points) / most))].T
    turned = (x + 1j * y * (-1 if calibration.mirrored else 1)) * np.exp(1j * calibration.mount[2])
    return tuple((point.real, point.imag) for point in turned.round(2).tolist())


def draw(scanner: ScannerCues | None, cue: str, network: NetworkCues) -> Scene:
    if scanner is None or not scanner.steps:
        return Scene(traffic=tuple(network.samples))
    tracker, calibration = scanner.tracker, scanner.calibration.value
    suspect: tuple[tuple[float, float], ...] = ()
    if cue in _CHANGES:
        suspect = _thinned(tracker.changed_points(_CHANGES[cue]), calibration, 60)
    elif cue == "grown":
        suspect = _thinned(tracker.grown_points(), calibration, 60)
    elif cue in ("lone", "gap"):
        suspect = _thinned(tracker.tried_points(lost=cue == "gap"), calibration, 60)
    elif cue in _FLAGS:
        suspect = _thinned(tracker.flagged_points(_FLAGS[cue]), calibration, 60)
    motion = []
    for _, group in groupby(scanner.steps, key=lambda step: step[0] // (SECOND // 2)):
        steps = list(group)
        (wheel_speed, wheel_turn), (lidar_speed, lidar_turn) = (
            scanner.rates(steps, by) or (None, None) for by in (WHEELS, LIDAR)
        )
        motion.append(MotionSample(steps[-1][0], wheel_speed, lidar_speed, wheel_turn, lidar_turn))
    return Scene(
        _thinned(tracker.points(), calibration, 180), suspect, tuple(motion[-20:]), tuple(network.samples)
    )
