"""Calibration, on steps whose true motion is given."""

import math

import numpy as np
import pytest

from corrobot.detector.calibration import Calibration, calibrate, consensus

STEP = 0.2  # seconds
TIMES = np.arange(1500) * STEP


def fitted(veers, speed=0.5, turning=0.0):
    """The wheels report a speed and a turn rate. The robot turns more, by `veers` degrees for each metre."""
    ones, yaw = np.ones(len(TIMES)), turning * TIMES
    turn = (turning + np.radians(veers) * speed) * STEP * ones
    x, y = (np.cumsum(speed * STEP * along(yaw)) for along in (np.cos, np.sin))
    rows = np.column_stack([TIMES, STEP * ones, speed * STEP * ones, 0 * ones, turn, ones, TIMES, x, y, yaw])
    return calibrate(rows, Calibration())


def test_a_constant_veer_is_no_wander():
    found = fitted(3.0)
    assert math.degrees(found.veer) == pytest.approx(3.0, rel=0.02) and math.degrees(found.wander) < 0.05


@pytest.mark.parametrize("speed", [0.3, 1.5])
def test_the_wander_is_for_each_metre_at_any_speed(speed):
    found = fitted(3.0 + np.sin(TIMES * math.tau / 60), speed)
    assert math.degrees(found.wander) == pytest.approx(1.9 * math.sqrt(0.5), abs=0.1)


def test_a_lie_for_a_quarter_of_the_time_does_not_widen_the_wander():
    assert math.degrees(fitted(10.0 * (TIMES % 40 < 10)).wander) < 0.05


def test_a_drive_in_circles_says_nothing_of_it():
    assert fitted(np.sin(TIMES), turning=0.5).wander == 0


def test_the_consensus_is_the_median_of_each_figure():
    runs = [Calibration((n, 2 * n, 0.1 * n), n > 1, 3 * n, 4 * n, 5 * n, 6 * n, 7 * n) for n in (1, 9, 2)]
    agreed = consensus(runs)
    assert agreed.mount == pytest.approx(runs[2].mount)
    assert agreed == Calibration(agreed.mount, True, 6, 8, 10, 12, 14)
