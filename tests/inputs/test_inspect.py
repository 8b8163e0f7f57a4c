import json

import pytest

from corrobot.cli import main
from tests.inputs import made, scenes
from tests.zeek import packets

TRUE_COUNTS = {
    "ros1_tcpros.pcap": (200, 20, 400),
    "ros1_offload_on.pcap": (30, 3, 60),
    "ros2_fastdds3_kilted.pcap": (200, 20, 400),
    "ros2_cyclone.pcap": (200, 20, 400),
    "ros2_fastdds2_to_cyclone.pcap": (200, 20, 400),
}


@pytest.fixture
def inspect(capsys):
    def run(*arguments, code=0):
        assert main(["inspect", *map(str, arguments)]) == code
        out, err = capsys.readouterr()
        return ([json.loads(line) for line in out.splitlines()] if "--json" in arguments else out), err

    return run


def sensors(lines):
    return tuple(
        line["messages"] for name in ("/scan", "/points", "/odom") for line in lines if line["topic"] == name
    )


@pytest.mark.parametrize("name", TRUE_COUNTS)
def test_true_counts_from_a_capture(inspect, shared, name):
    lines, remarks = inspect(shared / "captures" / name, "--json")
    assert sensors(lines) == TRUE_COUNTS[name]
    assert {"topic": "/scan", "type": "sensor_msgs/msg/LaserScan"} in [
        {key: line[key] for key in ("topic", "type")} for line in lines
    ]
    assert "blind" not in remarks


@pytest.mark.parametrize("name", TRUE_COUNTS)
def test_true_counts_from_zeeks_logs(inspect, shared, zeek_logs, name):
    assert sensors(inspect(zeek_logs(shared / "captures" / name), "--json")[0]) == TRUE_COUNTS[name]


def test_zeek_without_its_checksum_option_is_said_to_be_blind(inspect, shared, zeek_logs):
    out, _ = inspect(zeek_logs(shared / "captures/ros1_offload_on.pcap", options=()))
    assert "bad checksums" in out and "-C" in out


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("missed discovery", "missed discovery"),
        ("ros1 joined late", "missed discovery"),
        ("discovery only", "discovery without data"),
        ("sealed", "rtps traffic is encrypted"),
        ("rosbridge compressed", "rosbridge sessions are compressed"),
        ("zenoh", "zenoh traffic was seen"),
        ("no ros", "no ROS or DDS traffic"),
    ],
)
def test_blindness_is_told_with_its_cause(inspect, scene, name, why):
    out, _ = inspect(scene(name).sources[0].path)
    assert f"blind: {why}" in out


def test_each_robot_of_a_bag_gets_its_topics_and_what_it_lacks(inspect, tmp_path):
    records = made.drive(prefix="/a") + [r for r in made.drive(prefix="/b") if r.topic != "/b/cmd_vel"]
    lines, remarks = inspect(made.write(tmp_path / "two.mcap", records), "--json")
    odometry = [
        (line["topic"], line["robot"], line["messages"])
        for line in lines
        if line.get("used_as") == "odometry"
    ]
    assert odometry == [("/a/odom", "a", 20), ("/b/odom", "b", 20)]
    assert "missing: b: no velocity commands" in remarks and "missing: no traffic" in remarks


def test_names_from_a_file_or_the_wire_cannot_drive_the_terminal(inspect, tmp_path):
    bag = made.write(tmp_path / "\x1b[2J.mcap", made.drive(prefix="/\x1b]0;x\x07\x9b"))
    capture = packets.write(
        tmp_path / "a.pcap", sorted(scenes.discovery(b"rt/\x1b[2J\n") + scenes.scans()[2:])
    )
    for arguments in [bag, capture], [bag, capture, "--json"]:
        out, remarks = inspect(*arguments)
        assert "2J" in str(out)
        assert (str(out) + remarks).replace("\n", "").isprintable()


def test_a_damaged_model_is_called_one(inspect, tmp_path):
    (tmp_path / "husky.model").write_bytes(b"not one")
    assert "model" in inspect(tmp_path / "husky.model", code=1)[1].rpartition("husky.model")[2]
