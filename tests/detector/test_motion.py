"""The cues of turning, on steps whose errors are given."""

import math

import numpy as np
import pytest

from corrobot.detector.cues.catalogue import FEATURES, INDEX
from corrobot.detector.cues.motion import compare_motion, motion_channels
from corrobot.detector.geometry import tracker

STEP = 0.1  # seconds


def peak(cue, errors, turning=0.0, shaken=False, wander=0.0):
    """At 0.5 m/s. The errors and the true turning are in degrees a second, the wander in degrees a metre."""
    measures, lasting, out = np.zeros(tracker.MEASURES), motion_channels(), np.zeros(len(FEATURES))
    measures[[tracker.MATCHED, tracker.CONSTRAINED, tracker.FIT]] = 1.0
    measures[[tracker.FORWARD, tracker.TURN, tracker.SHAKEN]] = (
        0.5 * STEP,
        math.radians(turning) * STEP,
        shaken,
    )
    values = []
    for error in errors:
        wheels = (0.5 * STEP, 0.0, math.radians(turning + error) * STEP)
        compare_motion(measures, wheels, math.radians(wander), STEP, lasting, out)
        values.append(abs(out[INDEX[cue]]))
    return max(values)


@pytest.mark.parametrize("cue", ["turn", "turn_lasting", "turn_steady"])
def test_a_steady_drift_counts_in_full(cue):
    assert peak(cue, [3.0] * 100) == pytest.approx(3.0)


def test_a_drift_of_five_seconds_is_not_steady():
    assert peak("turn_steady", [0.0] * 100 + [3.0] * 50 + [0.0] * 100) < 0.3


@pytest.mark.parametrize("cue", ["turn", "turn_lasting", "turn_steady", "turn_creep", "turn_sum"])
def test_what_the_wheels_usually_wander_is_no_drift_over_any_span(cue):
    assert peak(cue, [0.25] * 1000) == pytest.approx(0.25)
    assert peak(cue, [0.25] * 1000, wander=1.0) == 0


def test_no_wander_hides_more_than_a_resolution():
    assert peak("turn_lasting", [5.0] * 100, wander=100.0) == pytest.approx(math.sqrt(5**2 - 2.3**2))


def test_wander_hardly_lessens_a_large_drift():
    assert peak("turn_steady", [5.0] * 100, wander=1.0) == pytest.approx(math.sqrt(5**2 - 0.7**2))


def test_a_shaken_match_quiets_the_shortest_span_alone():
    assert peak("turn", [3.0] * 80, shaken=True) == 0
    assert peak("turn_lasting", [3.0] * 80, shaken=True) == pytest.approx(3.0)


def test_skidding_in_a_fast_turn_counts_little_and_a_lie_in_it_still_does():
    assert peak("turn_lasting", [0.04 * 60] * 80, turning=60) < 1.0
    assert peak("turn", [0.08 * 60] * 80, turning=60) < 2.2
    assert peak("turn_lasting", [5.0] * 80, turning=60) > 2.5


def test_a_burst_of_slip_among_small_errors_is_no_drift():
    assert peak("turn_lasting", [2.5] * 25 + [30.0] * 8 + [2.5] * 25) < 1.2
