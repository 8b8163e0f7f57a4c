import struct

import pytest

from tests.zeek import packets, rtps
from tests.zeek.logs import ATTACKER, NAVIGATOR, SENSOR

TRUE_COUNTS = {"/scan": 200, "/points": 20, "/odom": 400}
PREFIX, WRITER = bytes(range(12)), bytes.fromhex("00000103")


def sent(*datagrams, step=0.1):
    return [
        packets.datagram(
            1.8e9 + number * step, (SENSOR, 40000), (NAVIGATOR, 7411), rtps.message(PREFIX, *parts)
        )
        for number, parts in enumerate(datagrams)
    ]


def sample(number, text=b"text"):
    return rtps.data(WRITER, number, b"\0\1\0\0" + text)


@pytest.mark.parametrize(
    "name", ["ros1_tcpros", "ros2_cyclone", "ros2_fastdds2_to_cyclone", "ros2_fastdds3_kilted"]
)
def test_counts_are_true(zeek, shared, name):
    logs = zeek(shared / f"captures/{name}.pcap")
    assert {topic: logs.total()[topic] for topic in TRUE_COUNTS} == TRUE_COUNTS
    assert not logs.notices


def test_connext_and_an_older_ros_2_on_bsd_loopback(zeek, shared):
    connext = zeek(shared / "captures/public_connext.pcap")
    assert [(change.role, change.present) for change in connext.graph] == [
        ("participant", True),
        ("participant", False),
    ]
    assert not connext.column("weird", "name")
    chatter = [
        s for s in zeek(shared / "captures/public_talker_listener.pcapng").slices if s.topic == "/chatter"
    ]
    assert ({s.node for s in chatter}, sum(s.published for s in chatter)) == ({"/talker"}, 6)


@pytest.mark.parametrize("stack", ["cyclone", "fastdds"])
def test_streams_are_named_and_measured(zeek, stack):
    logs = zeek(f"{stack}_parameter_changed")
    scans = [s for s in logs.slices if s.topic == "/scan"]
    assert {(s.node, s.type, s.domain, s.flow.source, s.flow.destination) for s in scans} == {
        ("/lidar_driver", "sensor_msgs/msg/LaserScan", 0, SENSOR, NAVIGATOR)
    }
    # Two readers on one host: each message is sent twice, and counted once.
    assert [logs.total(figure)["/scan"] for figure in ("messages", "repeats", "bytes")] == [80, 80, 80 * 1500]
    assert all(s.seen % 10**9 == 0 and s.time == s.seen + 10**9 for s in scans)
    assert scans[4].spacing_mean == pytest.approx(0.1, rel=0.3)
    assert 0 < scans[4].delay_mean <= scans[4].delay_max < 0.5
    assert {s.flow.uid for s in scans} <= set(logs.column("conn", "uid"))
    assert "rtps" in logs.services()


@pytest.mark.parametrize("stack", ["cyclone", "fastdds"])
def test_a_parameter_call_and_its_client_are_logged(zeek, stack):
    logs = zeek(f"{stack}_parameter_changed")
    assert {(c.method, c.effect, c.topic, c.node, c.flow.source) for c in logs.calls} == {
        ("set_parameters", "set_parameter", "max_speed", "/diagnostics", ATTACKER)
    }
    roles = [(g.role, g.present, g.flow.source) for g in logs.graph if g.topic == "/navigator/set_parameters"]
    assert roles[:2] == [("service", True, NAVIGATOR), ("client", True, ATTACKER)]
    assert not logs.notices


def test_a_node_that_leaves_takes_its_endpoints_along(zeek):
    changes = [g for g in zeek("cyclone_parameter_changed").graph if g.flow.source == ATTACKER]
    assert (
        {g.endpoint for g in changes if g.present} == {g.endpoint for g in changes if not g.present} != set()
    )


def test_a_stream_whose_announcement_was_lost_takes_its_readers_name(zeek, capture):
    def announces_commands(packet):
        return packet.source == NAVIGATOR and b"rt/cmd_vel" in packet.frame

    logs = zeek([packet for packet in capture("fastdds_parameter_changed") if not announces_commands(packet)])
    assert not any(g.topic == "/cmd_vel" and g.role == "publisher" for g in logs.graph)
    assert logs.total()["/cmd_vel"] > 70  # from its first acknowledgement on


def test_ipv6_with_fragmented_discovery_on_a_lossy_link(zeek):
    logs = zeek("cyclone_ipv6")
    assert {(s.topic, s.domain, s.flow.source) for s in logs.slices} == {("DDSPerfRDataKS", 7, "fd77::1")}
    assert logs.total()["DDSPerfRDataKS"] == 100
    assert logs.total("gaps")["DDSPerfRDataKS"] > 0
    for column in "heartbeats", "nacks":
        assert sum(map(int, logs.column("ros_stream", column))) > 0
    assert not logs.notices


def test_a_fragmented_message_counts_once_with_its_whole_size(zeek):
    logs = zeek("cyclone_clouds")
    assert logs.total()["DDSPerfRDataKS"] > 90
    assert logs.total("bytes")["DDSPerfRDataKS"] == 100_004 * logs.total()["DDSPerfRDataKS"]


def test_a_discovery_server_speaks_for_others(zeek):
    logs = zeek("fastdds_server")
    assert {(s.node, s.flow.source) for s in logs.slices if s.topic == "/robot1/chatter"} == {
        ("/robot1/talker", SENSOR)
    }
    assert logs.total()["/robot1/chatter"] == 50
    ends = {(g.role, g.flow.source) for g in logs.graph if g.topic == "/robot1/chatter"}
    assert ends == {("publisher", SENSOR), ("subscriber", NAVIGATOR), ("subscriber", ATTACKER)}
    assert not logs.notices


@pytest.mark.parametrize(
    ("name", "topic"),
    [("secure_datagrams", ""), ("secure_submessages", ""), ("secure_payloads", "DDSPerfRDataKS")],
)
def test_dds_security_is_measured_as_far_as_it_shows(zeek, name, topic):
    logs = zeek(name)
    assert all(s.encrypted for s in logs.slices)
    assert sum(s.messages for s in logs.slices if (s.topic, s.flow.source) == (topic, SENSOR)) > 90
    assert {spot.reason for spot in logs.blind} == {"encrypted"}
    assert not logs.notices


def big_endian(payload):
    """The same datagram from a big-endian host, as far as INFO_TS and a user's DATA go."""
    at, swapped = 20, payload[:20]
    while at < len(payload):
        kind, flags, size = struct.unpack_from("<BBH", payload, at)
        body, layout = payload[at + 4 : at + 4 + size], {0x09: "II", 0x15: "HH8siI"}.get(kind)
        if layout and not flags & 2:
            body = (
                struct.pack(f">{layout}", *struct.unpack_from(f"<{layout}", body))
                + body[struct.calcsize(layout) :]
            )
            swapped += struct.pack(">BBH", kind, flags & ~1, size) + body
        else:
            swapped += payload[at : at + 4 + size]
        at += 4 + size
    return swapped


def test_byte_order_changes_no_figure(zeek, capture):
    little = capture("cyclone_parameter_changed")
    whole = [p.payload.startswith(b"RTPS") and not p.frame[20] & 0x20 for p in little]
    big = [p.carrying(big_endian(p.payload)) if ok else p for p, ok in zip(little, whole, strict=True)]
    assert big != little

    def figures(logs):
        return sorted((s.seen, s.writer, s.topic, s.messages, s.bytes, s.delay_mean) for s in logs.slices)

    assert figures(zeek(big)) == figures(zeek(little))


def test_big_endian_discovery(zeek):
    name = struct.pack(">I", 8) + b"rt/scan\0"
    body = b"\0\2\0\0" + rtps.parameters((0x5A, PREFIX + WRITER), (5, name), order=">")
    assert zeek(sent([rtps.data(bytes.fromhex("000003c2"), 1, body, order=">")], [sample(1)])).total() == {
        "/scan": 1
    }


def test_gaps_repeats_and_late_messages(zeek):
    gap = rtps.submessage(0x08, struct.pack("<4x4siIiIII", WRITER, 0, 7, 0, 9, 1, 1 << 31))
    unknown = rtps.submessage(0x7F, b"what")
    traffic = sent(
        [sample(1)], [unknown, sample(4)], [sample(4)], [sample(2), sample(5), sample(6)], [gap], [sample(10)]
    )
    (only,) = zeek(traffic).slices
    assert (only.messages, only.gaps, only.repeats) == (6, 2, 1)


def test_a_message_cannot_hide_behind_a_familiar_layout(zeek):
    stamp, other = rtps.submessage(0x09, bytes(8)), bytes.fromhex("00000203")
    usual = [[stamp, sample(number), rtps.submessage(0x80, bytes(28))] for number in range(1, 6)]
    logs = zeek(sent(*usual, [stamp, sample(6), rtps.data(other, 1, b"\0\1\0\0text")]))
    assert sorted(s.messages for s in logs.slices) == [1, 6]


def test_a_writer_that_restarts_under_the_same_guid_is_counted_anew(zeek):
    before = sent(*([sample(number, b"old.")] for number in range(1, 301)), step=0.01)
    after = [p.later(15) for p in sent(*([sample(number, b"new.")] for number in range(1, 51)))]
    logs = zeek(before + after)
    assert (logs.total()[""], logs.notices) == (350, [])


def test_wire_text_stays_text(zeek):
    topic = b'rt/a\tb\n\x1b[2J\\x41"\xff'
    traffic = sent([rtps.publication(PREFIX + WRITER, topic)], [sample(1)])
    names = {name for options in ([], ["LogAscii::use_json=T"]) for name in zeek(traffic, *options).total()}
    assert len(names) == 1
    assert names.pop().isprintable()
