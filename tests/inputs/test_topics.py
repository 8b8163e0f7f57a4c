import pytest

from corrobot.collectors.records import Topic
from corrobot.collectors.topics import CLOUD, ODOMETRY, SCAN, counterparts, split_robots


def topics(names):
    return [
        Topic(name, ODOMETRY if "odom" in name else SCAN if "scan" in name else CLOUD)
        for name in names.split()
    ]


@pytest.mark.parametrize(
    ("names", "robots"),
    [
        ("/a/scan /a/odom", {"": 2}),
        ("/a/scan /a/odom /b/front/points /b/wheel/odom", {"a": 2, "b": 2}),
        ("/fleet/a/scan /fleet/a/odom /fleet/b/scan /fleet/b/odom", {"fleet/a": 2, "fleet/b": 2}),
        ("/scan /odom /second/scan /second/odom", {"": 2, "second": 2}),
        ("/scan /base/odom /zed/points /zed/odom /rtabmap/cloud_map /rtabmap/odom", {"": 6}),
        ("/a/scan /a/odom /a/zed/points /a/zed/odom /b/scan /b/odom", {"a": 4, "b": 2}),
        (f"{'/a' * 5000}/scan {'/a' * 5000}/odom", {"": 2}),
    ],
    ids=range(7),
)
def test_robots_are_told_apart_by_namespace(names, robots):
    assert {name: len(own) for name, own in split_robots(topics(names)).items()} == robots


@pytest.mark.parametrize(
    ("offered", "moved"),
    [
        ("/b/scan /b/odom /b/ekf/odom", "/b/scan /b/ekf/odom"),
        ("/scan /ekf/odom", "/scan /ekf/odom"),
        ("/front/scan /gps/odom", "/a/scan /a/ekf/odom"),
    ],
)
def test_names_move_only_together(offered, moved):
    assert counterparts(["/a/scan", "/a/ekf/odom"], topics(offered)) == set(moved.split())
