import numpy as np
import pytest
from msgspec.structs import replace

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND, Odometry, Topic
from corrobot.collectors.topics import CLOUD, ODOMETRY, SCAN, choose_topics, split_robots
from corrobot.detector.cues.catalogue import CUES, FEATURES, FINEST, INDEX
from corrobot.detector.evaluation.trials import Ground
from corrobot.detector.learning.autoencoder import reconstruct, restore
from corrobot.detector.learning.screening import Windows
from corrobot.detector.learning.thresholds import tail_threshold
from corrobot.detector.learning.training import Settings, _learn
from corrobot.detector.profile import Profile
from corrobot.detector.scoring import Scorer
from tests.detector.drives import START, alerts, altered, drive, learn, model, seasoned


def test_the_same_seed_gives_the_same_file():
    first, again, other = (learn(drive(2, 16), seed=seed).model.digest for seed in (1, 1, 2))
    assert first == again != other


def test_too_little_data_is_refused():
    with pytest.raises(InputError, match="only 5 s are usable"):
        learn(drive(2, 5)[:-20])


def test_the_compact_model_scores_as_pytorch_does():
    trained = learn(drive(2, 16), steps=4).model
    history = np.random.default_rng(0).normal(size=(4, len(FEATURES))).astype(np.float32)
    expected = reconstruct(restore("compact", 4, trained.weights), history[None])[0]
    assert np.abs(expected).max() > 0.01
    assert trained.network(history) == pytest.approx(expected, abs=1e-5)


def test_the_autoencoder_learns_where_a_cue_is_normally_large():
    random = np.random.default_rng(0)
    features = np.zeros((6000, len(FEATURES)))
    features[:, INDEX["has_motion"]] = 1
    features[:, INDEX["wheel_turning"]] = turning = np.arange(6000) // 20 % 2
    features[:, INDEX["turn"]] = random.normal(0, 0.3 + 5 * turning)
    run = Windows("", START + np.arange(6000) * SECOND // 10, features, None)
    trained = _learn([run], Profile(), (), Settings())

    def score(turning, value):
        window = features[20 * turning].copy()
        window[INDEX["turn"]] = value
        return Scorer(trained.network, 1, trained.limits()).score(window)

    assert score(turning=1, value=9.0) < 1 < score(turning=0, value=9.0)
    assert score(turning=1, value=40.0) > 1


def test_floors_narrow_with_driving_and_only_on_the_scanner_that_was_trained():
    short, long = learn(drive(1, 16)).model, seasoned()
    index = INDEX["stayed"]
    assert FINEST["stayed"] <= long.card.floors["stayed"] < 0.17 < 0.2 < short.card.floors["stayed"]
    assert long.limits(coarse=True)[index, 1] == CUES[index].resolution


def test_rare_events_in_training_keep_a_floor_wide_and_one_outlier_does_not():
    features = np.zeros((9000, len(FEATURES)))
    features[:, [INDEX["has_lidar"], INDEX["has_motion"], INDEX["wheel_speed"]]] = 1
    features[[1000, 4000, 7000], INDEX["stayed"]] = 0.14
    features[5000:5010, INDEX["gone"]] = 0.25
    run = Windows("", START + np.arange(9000) * SECOND // 10, features, None)
    floors = _learn([run], Profile(), (), Settings()).card.floors
    assert floors["stayed"] == pytest.approx(1.35 * 0.14, abs=0.01)
    assert floors["gone"] == pytest.approx(FINEST["gone"], abs=0.005)


def test_one_outlier_does_not_lift_a_threshold():
    peaks = np.abs(np.random.default_rng(0).normal(size=(200, 1)))
    assert tail_threshold(np.vstack([peaks, [[1000.0]]])) == pytest.approx(tail_threshold(peaks), rel=0.05)
    assert tail_threshold(peaks)[0] == pytest.approx(3.5, abs=0.6)


def test_asking_for_fewer_false_alerts_raises_the_thresholds():
    strict, lax = (learn(drive(2, 16), false_alerts_per_hour=rate).model.limits()[:, 1] for rate in (0.1, 10))
    measured = np.array([bool(cue.unit) for cue in CUES])
    assert (strict[measured] > lax[measured]).all() and (strict[~measured] == lax[~measured]).all()


@pytest.mark.parametrize("kind", ["stealthy_obstacle", "scaled_odometry"])
def test_attacks_in_the_baseline_are_listed_and_still_caught(kind):
    ground = Ground.of(lambda: drive(4, 200), model())
    exercise = ground.exercise(kind, 1.0, 0)
    exercise._schedule = exercise._schedule._replace(pause=80)
    dirty = list(exercise.over(ground.records(), ground.end))
    trained = learn(dirty).model
    for attack in exercise.attacks:
        assert any(span.start < attack.end and attack.start < span.end for span in trained.card.left_out)
    assert len({alert.id for alert in alerts(dirty, trained)}) == len(exercise.attacks) > 1


def test_a_lying_robot_in_a_pool_is_named_and_moves_nothing():
    honest = [drive(seed, 45) for seed in (1, 2, 3)]
    liar = altered(drive(4, 90), Odometry, lambda o: {"x": 1.3 * o.x, "y": 1.3 * o.y})
    card = learn(*honest, liar).model.card
    assert [span.run for span in card.left_out if "differs from the other runs" in span.reason] == ["run 3"]
    assert card.profile.scanners[0].calibration.scale == pytest.approx(0.99, abs=0.015)
    assert card.floors["speed_lasting"] < 12


def test_topics_are_chosen_by_type_and_copies_are_skipped():
    names = {
        SCAN: ["/front/scan", "/rear/scan", "/scan_merged", "/scan_filtered"],
        CLOUD: ["/camera/depth/points", "/cloud_registered", "/cost_cloud"],
        ODOMETRY: ["/odometry/filtered", "/husky_velocity_controller/odom", "/gps/odom"],
        "geometry_msgs/msg/Twist": ["/joy_teleop/cmd_vel", "/cmd_vel", "/measured_velocity"],
    }
    topics = [Topic(name, kind, 5) for kind, group in names.items() for name in group]
    chosen = ["/front/scan", "/rear/scan", "/husky_velocity_controller/odom", "/cmd_vel"]
    assert [topic.name for topic in choose_topics(topics)] == chosen
    assert [topic.name for topic in choose_topics(topics, ["/scan_merged"])] == ["/scan_merged", *chosen[2:]]
    assert list(split_robots(topics)) == [""]
    fleet = [replace(topic, name=f"/{robot}{topic.name}") for robot in "ab" for topic in topics]
    assert {name: len(own) for name, own in split_robots(fleet).items()} == {"a": 13, "b": 13}
    grounded = [replace(topic, name=f"/ground_robot{topic.name}") for topic in topics]
    assert [topic.name for topic in choose_topics(grounded)] == [f"/ground_robot{name}" for name in chosen]
