"""The tracker on a bare room, where each change is made by hand."""

import math

import numpy as np
import pytest

from corrobot.collectors.records import Scan
from corrobot.detector.geometry import tracker
from corrobot.detector.geometry.sweep import Grid

ANGLES = np.radians(np.arange(-90, 90, 0.5))
STEP = 0.2  # seconds
ONSET = 40  # sweeps
POST = (1.5, 0.3, 0.08)  # x, y and radius


def room(angles, posts=()):
    """From inside 6 by 4 metres."""
    cos, sin = np.cos(angles), np.sin(angles)
    with np.errstate(divide="ignore"):
        ranges = np.minimum(np.abs(np.where(cos > 0, 3.5, 2.5) / cos), np.abs(2 / sin))
    for x, y, radius in posts:
        along = x * cos + y * sin
        inside = radius**2 - (x * x + y * y - along**2)
        ranges = np.minimum(ranges, np.where((inside > 0) & (along > 0), along - np.abs(inside) ** 0.5, 99))
    return ranges


def measures(sweeps, wheels=(0.0, 0.0, 0.0)):
    random = np.random.default_rng(0)
    noisy = [(ranges + random.normal(0, 0.005, len(ANGLES))).astype(np.float32) for ranges in sweeps]
    scans = [Scan(0, 0, "/scan", "laser", ANGLES[0], math.radians(0.5), 0.1, 20.0, own) for own in noisy]
    following = tracker.Tracker(Grid.of(scans[0]), np.eye(3))
    return np.array(
        [following.step(scan, wheels, STEP if n else 60.0).copy() for n, scan in enumerate(scans)]
    )


def lone(posts):
    """The widest lone object after the onset. `posts` gives those of each sweep, counted from the onset."""
    return measures(room(ANGLES, posts(n)) for n in range(-ONSET, 12))[ONSET:, tracker.LONE].max()


def gap(is_open):
    beams = slice(300, 312)  # 0.27 m of the left wall
    sweeps = [room(ANGLES) for _ in range(-ONSET, 12)]
    for n, ranges in enumerate(sweeps, -ONSET):
        ranges[beams] += 2.0 * is_open(n)
    return measures(sweeps)[ONSET:, tracker.GAP].max()


def test_a_small_object_that_comes_alone_counts_with_its_width():
    assert lone(lambda n: [POST] * (n >= 0)) == pytest.approx(0.16, abs=0.02)


@pytest.mark.parametrize(
    "posts",
    [
        pytest.param(lambda n: [POST] * (n >= 0 or -30 < n < -20), id="it was there before"),
        pytest.param(lambda n: [POST] * (0 <= n < 2), id="it goes again"),
        pytest.param(lambda n: [(1.5, 0.3, 0.06 + 0.03 * n)] * (0 <= n < 6), id="it goes on changing"),
        pytest.param(lambda n: [POST] * (n >= 0) + [(1.5, 0.8, 0.07)] * (n >= 1), id="another follows"),
        pytest.param(lambda n: [POST] * (n >= 0) + [(1.5, 0.8, 0.07)] * (n < -1), id="another has just left"),
        pytest.param(lambda n: [POST if n >= 0 else (1.8, 0.36, 0.08)], id="it stepped from behind"),
    ],
)
def test_what_real_things_do_is_no_lone_object(posts):
    assert lone(posts) < 0.09


def test_one_beam_more_on_a_small_object_is_no_growth():
    def seen_by(beams):
        ranges = room(ANGLES)
        ranges[200 : 200 + 2 * beams : 2] = 2.4
        return ranges

    sweeps = [seen_by(3 * (n >= 0)) for n in range(-ONSET, 8)]
    steady = measures(sweeps)[:, tracker.LONE].max()
    sweeps[ONSET + 2][201] = 2.4
    assert measures(sweeps)[:, tracker.LONE].max() == pytest.approx(steady, rel=0.02) and steady > 0


def test_a_small_gap_in_a_wall_counts_once_and_only_if_it_stays():
    assert gap(lambda n: n >= 0) == pytest.approx(0.27, abs=0.06)
    assert gap(lambda n: n >= 0 or -30 < n < -20) == 0
    assert gap(lambda n: 0 <= n < 2) < 0.12


def test_an_interlacing_scanner_shows_the_same_turn_whichever_beams_come_first():
    def turn(delay):
        late = delay / STEP * (np.arange(len(ANGLES)) % 2)
        found = measures((room(ANGLES + 0.15 * (n + late)) for n in range(40)), (0.0, 0.0, 0.15))
        return found[1:, tracker.TURN].mean()

    assert turn(0.013) == pytest.approx(0.15, rel=0.02)
    assert turn(0.013) == pytest.approx(turn(-0.013), rel=0.005)


def appeared(sweeps):
    return measures(sweeps)[ONSET:, tracker.WIDTHS].max()


def test_a_round_object_counts_in_full_after_a_leap_of_the_match_and_a_flat_one_half():
    def after(leap, posts=(), flat=False, open_sky=False):
        sweeps = [room(ANGLES, posts * (n >= 0)) for n in range(-ONSET, 8)]
        for ranges in sweeps[ONSET:] * flat:
            ranges[160:200] = 1.5 / np.cos(ANGLES[160:200])
        for ranges in sweeps * open_sky:
            ranges[175:230][ranges[175:230] > 2] = np.inf
        if leap:
            sweeps[ONSET - 5] = np.minimum(sweeps[ONSET - 5], 3.25 / np.cos(ANGLES).clip(1e-9))
        return appeared(sweeps)

    post = ((1.5, 0.3, 0.25),)
    assert after(True, post) == pytest.approx(after(False, post), rel=0.01) and after(False, post) > 0.4
    assert after(True, post, open_sky=True) == pytest.approx(after(False, post, open_sky=True), rel=0.01)
    assert after(False, post, open_sky=True) > 0.25
    assert after(True, flat=True) == pytest.approx(after(False, flat=True) / 2, rel=0.01)


def test_an_object_counts_whole_though_half_of_its_place_has_only_just_come_into_view():
    def width(screened):
        sweeps = [room(ANGLES, [(2.0, 0.0, 0.25)] * (n >= 0)) for n in range(-ONSET, 8)]
        for ranges in sweeps[: ONSET - 1]:
            ranges[screened] = 0.25
        return appeared(sweeps)

    assert width(slice(180, 200)) == pytest.approx(width(slice(0)), rel=0.01) and width(slice(0)) > 0.4
    assert width(slice(160, 200)) == 0


def test_a_match_that_leaps_is_shaken_for_a_second():
    """As when a bump tips the beams into the floor, which looks like a wall that came nearer."""
    sweeps = [room(ANGLES) for _ in range(30)]
    sweeps[15] = np.minimum(sweeps[15], 3.25 / np.cos(ANGLES).clip(1e-9))
    shaken = np.flatnonzero(measures(sweeps)[:, tracker.SHAKEN])
    assert shaken[0] == 15 and 19 <= shaken[-1] <= 22
