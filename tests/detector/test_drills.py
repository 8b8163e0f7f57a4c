import re
from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from corrobot.collectors.records import SECOND, Imu, Joints, Odometry, Scan
from corrobot.detector import Model
from corrobot.detector.evaluation import stealth
from corrobot.detector.evaluation.drills import DRILLS
from corrobot.detector.evaluation.exercise import Schedule
from corrobot.detector.evaluation.outcomes import catches
from corrobot.detector.evaluation.trials import Ground
from corrobot.detector.findings import Pattern, Severity
from tests.detector.drives import START, alerts, altered, at, drive, learn, model, seasoned


def drilled(kind, records=None, trained=None, strength=1.0, schedule=None, make=None):
    records, trained = records or drive(), trained or model()
    ground = Ground.of(lambda: records, trained)
    attacks, found = ground.drill(trained, ground.exercise(kind, strength, 0, schedule, make))
    assert attacks, "the drive gave the drill no chance"
    return catches(attacks, found.alerts), found.alerts


@pytest.mark.parametrize("world", ["indoor", "outdoor"])
def test_a_clean_drive_is_quiet(world):
    assert alerts(drive(3, 120, world=world)) == []


@pytest.mark.parametrize("kind", DRILLS)
def test_each_drill_is_caught_and_named(kind):
    (catch, *_), _ = drilled(kind, drive(2, 60))
    assert catch.delay is not None and catch.delay < 7
    assert catch.named


@pytest.mark.parametrize("kind", ["frozen_scan", "replayed_scan"])
def test_noise_does_not_disguise_old_scans(kind):
    (catch,), _ = drilled(kind, strength=0.5)
    assert catch.delay is not None


@pytest.mark.parametrize("kind", ["stealthy_obstacle", "frozen_scan", "scaled_odometry", "false_returns"])
def test_drills_on_clouds(kind):
    (catch,), _ = drilled(kind, drive(2, 33, lidar="3d"))
    assert catch.delay is not None and catch.named


@pytest.mark.parametrize("kind", ["stealthy_obstacle", "scaled_odometry", "drifting_odometry"])
def test_a_longer_baseline_catches_weak_drills_and_does_not_call(kind):
    found, raised = drilled(kind, drive(4, 200), seasoned(), strength=0.45)
    assert sum(catch.delay is not None for catch in found) >= 0.6 * len(found)
    assert {alert.severity for alert in raised} == {Severity.LOW}


def test_a_weak_drift_is_a_lead_after_a_short_baseline_and_says_both_rates():
    found, raised = drilled("drifting_odometry", drive(4, 200), strength=0.33)
    assert sum(catch.named for catch in found) >= 0.6 * len(found)
    assert {(alert.severity, alert.evidence[0].cue) for alert in raised} == {(Severity.LOW, "turn_steady")}
    assert re.fullmatch(
        r"The wheels report .*°/s .* but the LiDAR shows .*°/s .*, for 8 s\.", raised[0].reason
    )


@pytest.mark.parametrize(
    ("seconds", "strength", "caught"), [(1.5, 0.25, False), (5, 0.25, True), (1.5, 1, True)]
)
def test_a_few_spikes_must_last_and_many_need_not(seconds, strength, caught):
    found, _ = drilled("false_returns", drive(4, 200), seasoned(), strength, Schedule(length=seconds))
    assert {catch.delay is not None for catch in found} == {caught}


def test_an_obstacle_that_grows_from_a_point_is_caught_and_drawn():
    make = partial(stealth.GrowingObstacle, knobs=(0.5, 0.5))
    found, raised = drilled("growing", drive(4, 200), seasoned(), make=make)
    assert sum(catch.named for catch in found) >= 0.6 * len(found)
    grown = next(alert for alert in raised if alert.evidence[0].cue == "grown")
    assert 0.15 < np.ptp(grown.scene.suspect_points, axis=0).max() < 0.6


def test_wheels_that_report_the_wrong_direction_are_named():
    first, *_ = alerts(
        altered(drive(), Odometry, lambda o: {"yaw": o.yaw + np.pi, "speed": -o.speed}, start=20)
    )
    assert first.evidence[0].cue == "reversed" and 20 < at(first) < 24


def test_slightly_worn_wheels_are_no_sudden_lie():
    def worn(odometry):
        return {"x": 1.035 * odometry.x, "y": 1.035 * odometry.y, "speed": 1.035 * odometry.speed}

    assert alerts(altered(drive(4, 200), Odometry, worn), seasoned()) == []


def test_the_reason_gives_both_speeds():
    _, (alert, *_) = drilled("scaled_odometry")
    wheels, lidar = map(
        float,
        re.fullmatch(
            r"The wheels report (\S+) m/s but the LiDAR shows (\S+) m/s, for \d s\.", alert.reason
        ).groups(),
    )
    assert wheels / lidar == pytest.approx(1.3, abs=0.06)
    assert alert.shares == {"motion": 1.0} and alert.moving and alert.sensor == "/scan"


def test_an_obstacle_that_came_whole_is_not_said_to_have_grown():
    _, raised = drilled("stealthy_obstacle", drive(4, 200))
    cues = {evidence.cue for alert in raised for evidence in alert.evidence}
    assert cues == {"appeared", "stayed", "lone"}


@pytest.mark.parametrize(("kind", "cue"), [("stealthy_obstacle", "lone"), ("hidden_obstacle", "gap")])
def test_a_small_change_is_a_lead_after_a_short_baseline_and_is_drawn(kind, cue):
    found, raised = drilled(kind, drive(4, 200), strength=0.33)
    assert sum(catch.named for catch in found) >= 0.4 * len(found)
    assert {alert.severity for alert in raised} == {Severity.LOW}
    lead = next(alert for alert in raised if alert.evidence[0].cue == cue)
    assert 0.08 < np.hypot(*np.ptp(lead.scene.suspect_points, axis=0)) < 0.4


def test_the_scene_marks_the_false_obstacle():
    _, (alert, *_) = drilled("stealthy_obstacle")
    suspect, points = np.array(alert.scene.suspect_points), np.array(alert.scene.points)
    assert 0.3 < np.linalg.norm(suspect[0] - suspect[-1]) < 0.55
    assert np.linalg.norm(points - suspect[len(suspect) // 2], axis=1).min() < 0.1


@pytest.mark.parametrize(
    ("make", "strength"),
    [
        (stealth.RampedScale, 1 / 3),
        (stealth.RampedDrift, 0.2),
        (lambda strength, random: stealth.PulsedDrift(strength, random, (0.5, 0.05)), 0.6),
    ],
)
def test_slow_and_pulsed_lies_are_caught(make, strength):
    (catch,), _ = drilled("slow", drive(4, 200), strength=strength, schedule=Schedule(5, 180, 99), make=make)
    assert catch.pattern is Pattern.SPOOFED_MOTION


@pytest.mark.parametrize(
    ("kind", "change", "cue"),
    [
        (Imu, lambda imu: {"turn_rate": imu.turn_rate + 0.1}, "imu"),
        (Odometry, lambda odometry: {"speed": 1.4 * odometry.speed}, "twist"),
        (Odometry, lambda odometry: {"turn_rate": odometry.turn_rate + 0.15}, "twist_turn"),
        (Joints, lambda joints: {"velocities": tuple(1.4 * v for v in joints.velocities)}, "joints"),
        (Scan, lambda scan: {"time": scan.time + SECOND}, "late"),
    ],
)
def test_each_witness_is_held_against_the_others(kind, change, cue):
    first, *_ = alerts(altered(drive(), kind, change, start=20))
    assert first.evidence[0].cue == cue and 20 < at(first) < 30


def test_a_second_commander_shows_without_any_network():
    *_, last = alerts(drive(2, 30, "injected_command", onset=15, duration=10))
    assert last.pattern is Pattern.INJECTED_COMMAND and last.severity >= Severity.MEDIUM


def test_an_attack_leaves_nothing_that_hides_the_next():
    found, raised = drilled("frozen_scan", drive(4, 200), schedule=Schedule(15, 10, 16))
    assert len(found) >= 5 and all(catch.delay is not None and catch.delay < 2 for catch in found)
    assert len({alert.id for alert in raised}) == len(found)


def test_the_graph_model_catches_and_stays_quiet():
    trained = learn(drive(1, 30), architecture="graph", steps=3).model
    (catch,), raised = drilled("stealthy_obstacle", trained=trained)
    assert catch.named and min(alert.time for alert in raised) >= catch.attack.start


def test_no_drill_is_laid_where_the_scans_end_before_the_rest():
    ground = Ground.of(lambda: altered(drive(), Scan, lambda _: None, start=22), model())
    attacks, _ = ground.drill(model(), ground.exercise("frozen_scan", 1.0, 0))
    assert attacks == []


def test_an_obstacle_dead_ahead_is_whole_on_a_scanner_whose_circle_starts_there():
    def rolled(scan):
        ranges = np.roll(scan.ranges, len(scan.ranges) // 2)
        if at(scan) > 20:
            ranges[:7] = ranges[-7:] = 1.6 + 0.002 * np.arange(7)[::-1] ** 2
            ranges[:7] = ranges[-7:][::-1]
        return {"ranges": ranges, "angle_min": 0.0}

    first, *_ = alerts(altered(drive(), Scan, rolled))
    assert first.evidence[0].cue == "appeared" and first.evidence[0].observed > 0.3


@pytest.mark.parametrize(
    "odd",
    [
        lambda scan: {"range_max": 0.5},
        lambda scan: {"ranges": scan.ranges[::20], "angle_increment": 20 * scan.angle_increment},
    ],
)
def test_an_odd_first_scan_does_not_blind_the_scanner(odd):
    (catch,), _ = drilled("stealthy_obstacle", altered(drive(), Scan, odd, end=0.15))
    assert catch.named


def test_a_slow_scanner_is_judged_at_the_resolutions():
    slow = [r for r in drive(4, 200) if not isinstance(r, Scan) or round((r.stamp - START) / 1e8) % 4 == 0]
    found, _ = drilled("drifting_odometry", slow, seasoned(), strength=0.22)
    assert [catch.delay for catch in found] == [None] * len(found)
    found, _ = drilled("drifting_odometry", drive(4, 200), seasoned(), strength=0.22)
    assert any(catch.named for catch in found)


@pytest.mark.parametrize("strength", [0.45, 0.5, 0.6, 0.7])
def test_a_lie_under_a_marked_size_still_adds_up(strength):
    trained = Model(replace(model().card, accepted={"speed": 25.0, "speed_lasting": 25.0}), model().weights)
    (catch,), _ = drilled("scaled_odometry", drive(4, 200), trained, strength, Schedule(5, 180, 99))
    assert catch.named
