"""Real robots."""

import pytest

from benchmarks.detector import real
from benchmarks.detector.recordings import FAULTS, Part, model_of
from corrobot import api
from corrobot.detector.evaluation.outcomes import Summary
from corrobot.detector.findings import Incident, Score, Severity

SHORT = ["almeria-outdoor.mcap", "intel-lab-bad-clock.mcap", "mit-csail.mcap", "neato", "turtlebot4"]
SHORT += ["people-walking-no-odometry.bag", "pioneer-birmingham.bag", "pioneer-lisbon.bag"]


@pytest.mark.parametrize("name", SHORT)
def test_train_and_detect_need_no_config(shared, name):
    inputs = [shared / "recordings" / name]
    trained = api.train(inputs)
    found = list(api.detect(inputs, trained))
    assert len(trained.card.profile.scanners) == 1
    assert any(isinstance(finding, Score) and finding.scores["lidar"] > 0 for finding in found)
    assert all(finding.severity is Severity.LOW for finding in found if isinstance(finding, Incident))


@pytest.mark.parametrize("kind", ["frozen_scan", "stealthy_obstacle", "drifting_odometry"])
def test_the_first_half_of_an_office_guards_the_second(shared, kind):
    result = real.measure([(model_of(Part("intel-lab.mcap", 0)), Part("intel-lab.mcap", 1))], kinds=[kind])
    assert Summary.of(result.catches).caught > 0.9 and result.false == []


def test_a_real_odometry_fault_is_left_out_of_training(shared):
    part = Part("freiburg-079.mcap", None)
    spans = [
        ((s.start - part.start()) / 1e9, (s.end - part.start()) / 1e9) for s in model_of(part).card.left_out
    ]
    listed = [any(start < last and first < end for start, end in spans) for first, last in FAULTS[part.name]]
    assert all(listed)
    assert sum(end - start for start, end in spans) < 200
