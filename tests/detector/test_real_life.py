"""What real robots do, and must not be called spoofing for."""

import math
from itertools import takewhile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from corrobot.collectors.records import (
    SECOND,
    Cloud,
    Command,
    Imu,
    Joints,
    Odometry,
    Scan,
    Telemetry,
    Transform,
)
from corrobot.collectors.windows import between
from corrobot.detector.findings import Health, Pattern, Severity
from tests.detector.drives import START, alerts, altered, at, drive, findings, learn, model
from tests.lab.scenarios import Run
from tests.lab.simulation import Simulation


def _reset(records):
    origin = next(r for r in records if isinstance(r, Odometry) and at(r) >= 20)

    def change(now):
        x, y, yaw = between((origin.x, origin.y, origin.yaw), (now.x, now.y, now.yaw))
        return {"x": x, "y": y, "yaw": math.remainder(yaw, math.tau)}

    return altered(records, Odometry, change, start=20)


def _frozen(records, topic="/scan", start=30):
    still = next(r for r in records if r.topic == topic and at(r) >= start)
    return altered(
        records, Scan, lambda scan: {"ranges": still.ranges} if scan.topic == topic else {}, start, start + 5
    )


def _faster(records, random):
    """Forty scans a second, as if from a robot that moves in jerks."""

    def again(scan, part):
        noise = random.normal(0, 0.005, len(scan.ranges)).astype(np.float32)
        later = part * SECOND // 40
        return replace(scan, time=scan.time + later, stamp=scan.stamp + later, ranges=scan.ranges + noise)

    more = [again(r, part) for r in records if isinstance(r, Scan) for part in (1, 2, 3)]
    return sorted([*records, *more], key=lambda record: record.time)


HARDSHIPS = {
    "scanner clock an hour off": lambda r: altered(r, Scan, lambda s: {"stamp": s.stamp + 3600 * SECOND}),
    "scanner clock steps back": lambda r: altered(r, Scan, lambda s: {"stamp": s.stamp - 2 * SECOND}, 20),
    "odometry clock steps on": lambda r: altered(r, Odometry, lambda s: {"stamp": s.stamp + SECOND // 2}, 20),
    "a scanner restarts with an earlier clock": lambda r: altered(
        r, Scan, lambda s: {"stamp": s.stamp - SECOND} if at(s) > 24 else None, 20
    ),
    "no stamps": lambda r: altered(r, Scan | Odometry | Imu, lambda _: {"stamp": 0}),
    "a gap": lambda r: altered(r, Telemetry, lambda _: None, 20, 29),
    "a burst": lambda r: altered(r, Telemetry, lambda _: {"time": START + 22 * SECOND}, 20, 22),
    "odometry comes and goes": lambda r: altered(r, Odometry, lambda _: None, 20, 26),
    "scans come and go": lambda r: altered(r, Scan, lambda _: None, 20, 26),
    "odometry reset": _reset,
    "two scans a second": lambda r: altered(r, Scan, lambda s: None if round(at(s) * 10) % 5 else {}),
    "forty scans a second": lambda r: _faster(r, np.random.default_rng(0)),
    "a varying number of beams": lambda r: altered(
        r, Scan, lambda s: {"ranges": s.ranges[: -1 - s.time % 3]}
    ),
}


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_it_is_quiet_and_still_sees(hardship):
    records = HARDSHIPS[hardship](drive())
    assert alerts(records) == []
    assert alerts(_frozen(records, start=33))[0].pattern is Pattern.FROZEN_SENSOR


@pytest.mark.parametrize("scenario", ["docking", "load", "person_steps_out", "glints", "switched_off"])
def test_hard_days_are_quiet(scenario):
    assert alerts(drive(5, 70, scenario, onset=15, duration=40)) == []


@pytest.mark.parametrize(("turned", "mirrored"), [(math.pi, False), (1.0, False), (0.0, True)])
def test_the_mount_is_learned_without_transforms(turned, mirrored):
    def remount(scan):
        side = -1 if mirrored else 1
        return {"angle_min": side * (scan.angle_min - turned), "angle_increment": side * scan.angle_increment}

    records = altered(altered(drive(1, 120), Transform, lambda _: None), Scan, remount)
    found = learn(records).model.card.profile.scanners[0].calibration
    assert found.mirrored == mirrored
    assert found.mount[:2] == pytest.approx((0.3, 0.0), abs=0.03)
    assert math.remainder(found.mount[2] - turned, math.tau) == pytest.approx(0, abs=0.02)


def test_another_robots_wheels_are_calibrated_on_the_way():
    other = altered(
        drive(4, 90), Odometry, lambda o: {"x": 1.2 * o.x, "y": 1.2 * o.y, "speed": 1.2 * o.speed}
    )
    assert alerts(other)[0].pattern is Pattern.SPOOFED_MOTION
    assert alerts(altered(other, Scan, lambda _: {"frame": "other_laser"})) == []


def test_each_scanner_is_scored_and_named():
    rear = [
        replace(r, topic="/rear", frame="rear", angle_min=r.angle_min + 3)
        for r in drive()
        if isinstance(r, Scan)
    ]
    both = sorted([*drive(), *rear], key=lambda record: record.time)
    assert alerts(both) == []
    assert {alert.sensor for alert in alerts(_frozen(both, "/rear"))} == {"/rear"}


def _states(records):
    return [finding.state for finding in findings(records) if isinstance(finding, Health) and finding.changed]


def test_driving_on_without_a_scanner_calls_an_analyst():
    records = altered(drive(), Scan, lambda _: None, 15)
    found = alerts(records)
    assert {alert.pattern for alert in found} == {Pattern.SILENT_WHILE_MOVING}
    assert found[-1].severity >= Severity.MEDIUM and "/scan has been silent" in found[0].reason
    assert _states(records) == ["healthy", "degraded"]


def test_silence_is_an_alert_while_moving_and_health_after_docking():
    moving = altered(drive(), Telemetry, lambda _: None, 15, 40)
    assert [alert.pattern for alert in alerts(moving)] == [Pattern.SILENT_WHILE_MOVING]
    assert _states(moving)[:2] == ["healthy", "blind"]
    docked = altered(drive(5, 70, "docking", onset=15, duration=40), Telemetry, lambda _: None, 30, 50)
    assert alerts(docked) == [] and _states(docked)[:2] == ["healthy", "parked"]


def test_a_hole_of_years_is_stepped_over():
    later = altered(drive(2, 10), Telemetry, lambda r: {"time": r.time + 10**8 * SECOND})
    assert len(findings([*drive(2, 10), *later])) < 40


_WILD = st.floats(-1e4, 1e4, width=32)
_ANY = st.floats(width=32)
_STAMPS = st.integers(-(2**31) * SECOND, 2**32 * SECOND)
_NONSENSE = st.one_of(
    st.builds(
        lambda stamp, first, step, reach, ranges: Scan(
            0, stamp, "/scan", "laser", first, step, 0.0, reach, np.array(ranges, np.float32)
        ),
        *(_STAMPS, st.floats(-7, 7), st.floats(-7, 7), st.floats(0, 1e4), st.lists(_ANY, max_size=40)),
    ),
    st.builds(
        lambda stamp, topic, points: Cloud(
            0, stamp, topic, "laser", np.array(points, np.float32).reshape(-1, 3)
        ),
        *(_STAMPS, st.sampled_from(["/scan", "/points"]), st.lists(st.tuples(_ANY, _ANY, _ANY), max_size=40)),
    ),
    st.builds(
        lambda stamp, rest: Odometry(0, stamp, "/odom", "odom", "base_link", *rest),
        _STAMPS,
        st.tuples(*[_WILD] * 5),
    ),
    st.builds(lambda stamp, rate: Imu(0, stamp, "/imu", rate), _STAMPS, _WILD),
    st.builds(lambda speed: Command(0, "/cmd_vel", speed, 0.0), _WILD),
    st.builds(
        lambda w: Transform(0, "/tf_static", "laser", "base_link", (w, w, w), (0.0, 0.0, 0.0, w)), _WILD
    ),
)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 4 * SECOND), _NONSENSE), min_size=1, max_size=8))
def test_nonsense_never_blinds_the_detector(nonsense):
    model()
    strays = [replace(record, time=START + after) for after, record in nonsense]
    records = sorted([*_frozen(drive(2, 16), start=10), *strays], key=lambda record: record.time)
    assert any(alert.pattern is Pattern.FROZEN_SENSOR for alert in alerts(records))


def test_a_scanner_that_wakes_after_undocking_is_no_alert():
    assert alerts(altered(drive(5, 70, "docking", onset=15, duration=40), Scan, lambda _: None, 20, 59)) == []


def test_a_clouds_mount_comes_from_the_model_when_a_bag_lacks_it():
    def backwards(records):
        records = altered(records, Cloud, lambda cloud: {"points": cloud.points * np.float32([-1, -1, 1])})
        return altered(records, Transform, lambda _: {"rotation": (0.0, 0.0, 1.0, 0.0)})

    records = backwards(drive(2, 33, lidar="3d"))
    assert alerts(altered(records, Transform, lambda _: None), learn(records).model) == []


@pytest.mark.parametrize("earlier", [-1000, 1000])
def test_another_sender_of_joints_does_no_harm(earlier):
    def with_caster(shift):
        caster = [
            replace(r, time=r.time - shift, names=("caster_wheel",), velocities=(0.0,))
            for r in drive()
            if isinstance(r, Joints)
        ]
        return sorted([*drive(), *caster], key=lambda record: record.time)

    trained = learn(with_caster(1000)).model
    assert trained.card.profile.gains.joints and alerts(with_caster(earlier), trained) == []


def test_a_robot_that_keeps_pace_along_a_wall_is_no_standstill():
    """From 782 s, one follows at 1.3 m, and has more beams than all else that faces the way."""
    day = Simulation(Run("hard_day", "outdoor", seed=6027, seconds=3600), START).records()
    records = [r for r in takewhile(lambda r: at(r) < 795, day) if at(r) > 770]
    assert alerts(records) == []


@pytest.mark.parametrize("end", [20.1, 99])
def test_a_wheel_that_training_never_saw_does_no_harm(end):
    def caster(joints):
        return {"names": ("caster_wheel", *joints.names), "velocities": (0.0, *joints.velocities)}

    assert alerts(altered(drive(), Joints, caster, 20, end)) == []


@pytest.mark.parametrize("gap", [0.6, 1.0, 1.35])
def test_the_first_scan_after_a_lost_connection_is_not_held_against_the_last(gap):
    """The odometry comes back a little later, so nothing says how far the robot has driven."""

    def lost(record):
        return at(record) % 5 > 3 and at(record) % 5 < 3 + gap + 0.5 * isinstance(record, Odometry)

    assert alerts([record for record in drive(4, 200) if not lost(record)]) == []
