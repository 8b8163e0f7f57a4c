import pytest

from corrobot.collectors import messages
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Topic
from corrobot.config import Robot
from corrobot.service.subscriptions import subscriptions

TYPES = {"scan": messages.LASER_SCAN, "odom": messages.ODOMETRY, "cmd": messages.TWIST, "tf": messages.TF}


def topics(names):
    return [Topic(name, next(TYPES[word] for word in TYPES if word in name)) for name in names.split()]


def names(found):
    return sorted(topic.name for topic in found)


@pytest.mark.parametrize(
    "learned",
    [
        "/front/scan /odom",
        "/one/front/scan /one/odom",
        "/two/front/scan /two/odom",
        "/one/front/scan /one/odom /two/front/scan /two/odom",
        "/one/front/scan /one/odom /three/front/scan /three/odom",
    ],
)
def test_a_shared_model_is_moved_into_the_robots_namespace(learned):
    expected = subscriptions(Robot(name="a", namespace="/two"), topics(learned)).expected
    assert names(expected) == ["/two/front/scan", "/two/odom"]


@pytest.mark.parametrize(
    ("learned", "offered", "chosen"),
    [
        ("/scan /odom", "/scan /rear/scan /odom /wheel/odom /cmd_vel", "/scan /odom"),
        ("/front/scan /rear/scan /odom /cmd_vel", "/rear/scan", "/front/scan /rear/scan /odom /cmd_vel"),
        ("/scan /odom /cmd_vel", "/scan /odom /other_cmd", "/scan /odom /cmd_vel"),
        ("/scan /odom", "/base_scan /odom", "/base_scan /odom"),
        ("/a/scan /a/ekf_odom", "/b/scan /b/rear/scan /b/odom /b/ekf_odom", "/b/scan /b/ekf_odom"),
        # ROS 1 also lists what is only subscribed to, such as the model's own /a/cmd_vel.
        ("/a/scan /a/odom /a/cmd_vel", "/a/cmd_vel /scan /odom /cmd_vel", "/scan /odom /cmd_vel"),
        ("/scan /odom /pose_odom", "/scan /odom /pose_odom", "/scan /odom"),
        ("/a/scan /a/odom", "/a/scan /a/odom /b/scan /b/odom", "/a/scan /a/odom"),
        ("/a/scan /a/odom", "/a/scan /a/odom /tug_2/scan /tug_2/odom", "/tug_2/scan /tug_2/odom"),
        ("/a/scan /a/odom /b/scan /b/odom", "/b/scan /b/odom", "/b/scan /b/odom"),
        ("/scan /odom", "/scan /odom /tug_2/scan /tug_2/odom", "/scan /odom"),
        ("/scan /odom /tf", "/scan /odom /tf", "/scan /odom /tf_static"),
        ("", "/a/scan /a/odom /tug2/scan /tug2/odom /tf", "/tug2/scan /tug2/odom"),
    ],
)
def test_the_models_topics_are_found_among_what_rosapi_lists(learned, offered, chosen):
    found = subscriptions(Robot(name="Tug-2"), topics(learned)).choose(topics(offered))
    assert names(found) == sorted(chosen.split())


@pytest.mark.parametrize("learned", ["", "/a/scan /a/odom", "/a/scan /a/odom /b/scan /b/odom"])
def test_a_fleet_on_one_graph_needs_namespaces(learned):
    fleet = [Robot(name=name, model="fleet.model") for name in ("first", "second")]
    offered = topics("/a/scan /a/odom /b/scan /b/odom")
    with pytest.raises(InputError, match=r"several robots \(/a, /b\)"):
        subscriptions(fleet[1], topics(learned), fleet).choose(offered)
    second = Robot(name="second", model="fleet.model", namespace="/b")
    assert subscriptions(second, topics(learned), fleet).choose(offered) == offered[2:]


def test_an_unusable_type_is_named():
    with pytest.raises(InputError, match="/image: expected one of"):
        subscriptions(Robot(name="a", topics={"/image": "sensor_msgs/Image"}))
