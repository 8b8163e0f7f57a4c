"""What a capture's traffic gives, without Zeek."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corrobot.collectors.pcap import AllowList
from corrobot.collectors.pcap.packets import packets
from corrobot.collectors.pcap.protocols import Protocols
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import ControlCall, GraphChange, Notice, StreamSlice
from tests.inputs.made import one_run
from tests.inputs.scenes import BASE, INTRUDER, INTRUDER_MAC, PREFIX, ROBOT, SCENES, START, WRITER
from tests.zeek.conftest import CAPTURES


def only(run, kind):
    return [record for record in run.records() if isinstance(record, kind)]


@pytest.mark.parametrize("name", ["scans", "big endian"])
def test_a_slice_has_the_figures_of_its_second(scene, name):
    first, second, _ = only(scene(name), StreamSlice)
    assert (first.seen, first.time) == ((START + 1) * SECOND, (START + 2) * SECOND)
    assert (second.topic, second.type, second.domain) == ("/scan", "std_msgs/msg/String", 0)
    assert (second.writer, second.flow.source, second.flow.destination) == (
        (PREFIX + WRITER).hex(),
        ROBOT,
        BASE,
    )
    assert (second.messages, second.bytes, second.gaps, second.repeats) == (10, 1000, 0, 0)
    figures = second.spacing_mean, second.spacing_max, second.delay_mean, second.delay_max
    assert figures == pytest.approx((0.1, 0.1, 1 / 64, 1 / 64), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "topic", "published", "messages"),
    [
        ("two readers", "/scan", 30, 60),
        ("missed discovery", "", 30, 30),
        ("fragmented", "/points", 5, 5),
        ("sealed", "", 5, 5),
        ("ros1 topic", "/scan", 40, 40),
        ("ros1 two subscribers", "/scan", 40, 80),
        ("ros1 lossy", "/scan", 40, 40),
        ("ros1 joined late", "", 35, 35),
        ("rosbridge", "/cmd_vel", 3, 3),
        ("rosbridge compressed", "/cmd_vel", 3, 3),
        ("rosbridge after rubbish", "/cmd_vel", 3, 3),
        ("rosbridge in pieces", "/cmd_vel", 3, 3),
        ("rosbridge lossy", "/cmd_vel", 2, 2),
    ],
)
def test_each_message_counts_once(scene, name, topic, published, messages):
    slices = only(scene(name), StreamSlice)
    assert {s.topic for s in slices} == {topic}
    assert (sum(s.published for s in slices), sum(s.messages for s in slices)) == (published, messages)


@pytest.mark.parametrize(("name", "count"), [("ros1 bare numbers", 8), ("other numbers", 0)])
def test_bare_length_prefixes_count_only_from_a_port_that_publishes(scene, name, count):
    assert sum(s.published for s in only(scene(name), StreamSlice) if not s.topic) == count


def test_announced_gaps_are_no_gaps_and_a_retransmission_is_no_message(scene):
    (figures,) = only(scene("lossy"), StreamSlice)
    assert (figures.messages, figures.gaps, figures.repeats) == (5, 3, 1)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "named node",
            [
                ("participant", "", "", 1),
                ("publisher", "/scan", "/r1/lidar12", 1),
                ("participant", "", "/r1/lidar12", 1),
            ],
        ),
        (
            "goodbye",
            [
                ("participant", "", "", 1),
                ("publisher", "/scan", "", 1),
                ("publisher", "/scan", "", 0),
                ("participant", "", "", 0),
            ],
        ),
        ("master calls", [("publisher", "/scan", "/lidar", 1), ("publisher", "/scan", "/lidar", 0)]),
        (
            "ros1 topic",
            [
                ("subscriber", "/scan", "/nav", 1),
                ("publisher", "/scan", "/lidar", 1),
                ("subscriber", "/scan", "/nav", 0),
            ],
        ),
    ],
)
def test_graph_changes(scene, name, changes):
    assert [(c.role, c.topic, c.node, c.present) for c in only(scene(name), GraphChange)] == changes


def test_a_silent_rosbridge_client_shows_in_what_it_is_sent(scene):
    changes = [
        c for c in only(scene("rosbridge viewer"), GraphChange) if c.role == "subscriber" and c.present
    ]
    assert [c.topic for c in changes] == ["/odom", "/scan", "/robot_1/front_laser/scan_filtered"]
    assert {(c.flow.source, c.flow.destination_port) for c in changes} == {(BASE, 8123)}


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("parameter call", [("set_parameters", "set_parameter", "max_speed")]),
        ("calls joined late", [("getParam", "read", "/password")] * 2),
        ("other websocket", []),
        ("ros1 service", [("set_param", "set_parameter", "/driver/set_param")] * 2),
        ("rosbridge", [("publish", "publish", "/cmd_vel"), ("topics", "read", "/rosapi/topics")]),
        (
            "master calls",
            [
                ("registerPublisher", "register", "/scan"),
                ("setParam", "set_parameter", "/password"),
                ("unregisterPublisher", "register", "/scan"),
            ],
        ),
    ],
)
def test_control_calls_are_named_without_their_values(scene, name, calls):
    assert [(c.method, c.effect, c.topic) for c in only(scene(name), ControlCall)] == calls
    assert "hunter2" not in repr(list(scene(name).records()))


ATTACKS = {
    "dds in the middle": {"altered_message", "second_source"},
    "ros1 in the middle": {"altered_message", "second_source"},
    "impostor": {"second_source"},
    "forged disposal": {"forged_disposal"},
    "flood": {"discovery_flood"},
    "ros1 flood": {"discovery_flood"},
    "takeover": {"node_taken_over"},
    "shutdown": {"shutdown_call"},
    "enumeration": {"enumeration"},
}


@pytest.mark.parametrize("name", SCENES)
def test_only_attacks_are_noticed_and_the_intruder_is_the_suspect(scene, name):
    notices = only(scene(name), Notice)
    assert {notice.kind for notice in notices} == ATTACKS.get(name, set())
    assert all(notice.flow.source_mac == INTRUDER_MAC for notice in notices)
    assert all(notice.victim != INTRUDER for notice in notices)
    times = [record.time for record in scene(name).records()]
    assert times == sorted(times)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("ros1_healthy", set()),
        ("fastdds_two_interfaces", set()),
        ("ros1_false_obstacle", {"altered_message", "second_source"}),
        ("cyclone_false_obstacle", {"altered_message", "second_source"}),
        ("fastdds_node_killed", {"forged_disposal"}),
        ("ros1_takeover", {"node_taken_over"}),
    ],
)
def test_notices_on_real_stacks(name, kinds):
    run = one_run(CAPTURES / f"{name}.pcap.xz")
    assert {notice.kind for notice in only(run, Notice)} == kinds
    assert all(figures.topic for figures in only(run, StreamSlice))


def test_roscpps_ill_formed_xml_is_read():
    calls = only(one_run(CAPTURES / "udpros.pcap.xz"), ControlCall)
    assert ("requestTopic", "/fast") in {(call.method, call.topic) for call in calls}


@pytest.fixture(scope="module")
def dissected(scene):
    names = (
        "fragmented",
        "named node",
        "goodbye",
        "lossy",
        "ros1 topic",
        "ros1 service",
        "master calls",
        "rosbridge",
        "rosbridge viewer",
    )
    return [list(packets(scene(name).sources[0].path, [])) for name in names]


@given(st.randoms(use_true_random=True))
def test_mutated_packets_give_sorted_records_and_no_error(dissected, random):
    for original in dissected:
        mutated = []
        for time, route, data in original:
            if random.random() < 0.4 and len(data) > 21:
                at = random.randrange(20, min(len(data), 300))
                noise = random.choice([b"\0" * 4, b"\xff" * 4, random.randbytes(1), random.randbytes(4)])
                data = data[:at] + noise + data[at + len(noise) :] * (random.random() < 0.9)
            mutated += [(time, route, data)] * random.choice([0, 1, 1, 1, 1, 1, 2])
        times = [record.time for record in Protocols(AllowList()).read(mutated)]
        assert times == sorted(times)


def test_a_full_table_keeps_what_is_in_use():
    table = Table(limit=3)
    for made_up in range(100):
        table.put("real", table.get("real", 0) + 1)
        table.put(made_up, 0)
    assert (len(table), table["real"], table.overflowed) == (3, 100, True)
