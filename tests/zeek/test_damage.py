"""Taps lose packets, Zeek restarts, and attackers send rubbish."""

from random import Random

import pytest

from benchmarks.zeek import flood
from tests.zeek import packets
from tests.zeek.conftest import CAPTURES
from tests.zeek.logs import NAVIGATOR, SENSOR
from tests.zeek.test_rtps import TRUE_COUNTS


def with_loss(traffic, seed):
    random = Random(seed)
    return [packet for packet in traffic if random.random() > 0.01]


@pytest.mark.parametrize("seed", range(3, 6))
@pytest.mark.parametrize("name", ["ros1_tcpros", "ros2_cyclone", "ros2_fastdds3_kilted"])
def test_counts_hold_when_the_tap_loses_one_packet_in_a_hundred(tap, shared, name, seed):
    logs = tap(with_loss(packets.read(shared / f"captures/{name}.pcap"), seed))
    assert {topic: logs.total()[topic] for topic in TRUE_COUNTS} == pytest.approx(TRUE_COUNTS, rel=0.05)
    assert not logs.notices


@pytest.mark.parametrize("name", ["ros1_healthy", "cyclone_clouds"])
def test_so_they_do_for_messages_of_changing_size_and_for_clouds(tap, capture, name):
    busy = {topic: count for topic, count in tap(name).total().items() if count > 1}
    for seed in range(3):
        logs = tap(with_loss(capture(name), seed))
        assert {topic: logs.total()[topic] for topic in busy} == pytest.approx(busy, rel=0.05)
        assert not logs.notices


@pytest.mark.parametrize("sender", [SENSOR, NAVIGATOR])
def test_either_header_of_a_tcpros_connection_is_enough(tap, shared, sender):
    traffic = packets.read(shared / "captures/ros1_tcpros.pcap")
    logs = tap([p for p in traffic if not (p.source == sender and b"callerid=" in p.frame)])
    assert logs.total() == pytest.approx(TRUE_COUNTS, rel=0.05)


def test_a_stream_that_no_packet_names_is_still_counted(tap, shared):
    """Cyclone announces a writer once, and its best-effort messages name no reader."""
    traffic = packets.read(shared / "captures/ros2_cyclone.pcap")
    logs = tap([p for p in traffic if not (p.source == SENSOR and b"rt/scan" in p.frame)])
    assert (logs.total(), logs.notices) == ({"": 200, "/points": 20, "/odom": 400}, [])


@pytest.mark.parametrize("name", ["ros1_enumeration", "ros1_ipv6", "fastdds_parameter_changed"])
def test_running_streams_are_measured_again_after_a_restart(zeek, capture, name):
    traffic = [packet for packet in capture(name) if b"\2\x77\0\0\0\x42" not in packet.frame[:12]]
    large = [packet.time for packet in traffic if len(packet.frame) > 1500]
    restart = large[len(large) // 2]
    after = zeek([packet for packet in traffic if packet.time > restart])
    whole = [s for s in zeek(traffic).slices if s.seen > (restart + 0.3) * 1e9]
    assert whole
    again = {(s.writer, s.seen): s.messages for s in after.slices}
    assert [again.get((s.writer, s.seen)) for s in whole] == [s.messages for s in whole]
    assert not after.notices


def mutated(traffic, random):
    for packet in traffic:
        payload = bytearray(packet.payload)
        if packet.protocol and len(payload) > 8 and random.random() < 0.25:
            for _ in range(random.randint(1, 4)):
                at = random.randrange(4, min(len(payload), random.choice((64, 200, 2000))))
                payload[at : at + 1] = random.choice((b"\0", b"\xff", b"\x80", b"<", random.randbytes(1)))
            if random.random() < 0.3:
                del payload[random.randrange(4, len(payload)) :]
            yield packet.carrying(bytes(payload))
        else:
            yield packet


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in CAPTURES.iterdir()))
def test_mutations_give_no_script_error(zeek, capture, name):
    """The fixture fails on anything that Zeek writes to standard error."""
    traffic = capture(name)[:2500]
    rounds = [p.later(turn * 1000) for turn in range(4) for p in mutated(traffic, Random(f"{name}{turn}"))]
    weirds = zeek(rounds).column("weird", "name")
    if name.startswith(("cyclone", "fastdds", "secure")) and "ipv6" not in name:
        assert "rtps_truncated_submessage" in weirds


def test_a_flood_of_identities_fills_no_table_and_hides_no_stream(zeek):
    limits = {
        "RTPS::max_streams": ("RTPS::paths", "RTPS::writers"),
        "RTPS::max_participants": ("RTPS::participants",),
        "RTPS::max_recent_announcements": ("RTPS::recent",),
        "ROS::max_watched_writers": ("ROS::sources",),
    }
    tables = [table for names in limits.values() for table in names]
    report = ""
    for table in tables:
        module, name = table.split("::")
        report += f'module {module}; event zeek_done() {{ print open("{module}.{name}.size"), |{name}|; }}\n'
    logs = zeek(list(flood(20_000)), *(f"{limit}=1000" for limit in limits), script=report)
    sizes = [int(path.read_text()) for path in logs.folder.glob("*.size")]
    assert len(sizes) == len(tables)
    assert max(sizes) <= 1000
    assert logs.total()["/real"] == 20
    assert {notice.kind for notice in logs.notices} == {"discovery_flood"}
    assert {"RTPS::max_streams", "RTPS::max_participants"} <= {spot.detail for spot in logs.blind}


@pytest.mark.parametrize(
    ("name", "limit", "weird"),
    [
        ("ros1_healthy", "XMLRPC::max_call_size=2000", "ros_xmlrpc_call_too_large"),
        ("ros1_healthy", "TCPROS::max_header_size=200", "tcpros_header_too_large"),
        ("ros1_healthy", "TCPROS::max_message_size=1000", "tcpros_message_too_large"),
        ("ros1_healthy", "TCPROS::max_publishers=1", "ros_limit_reached"),
        ("ros1_healthy", "ROS::max_nodes=1", "ros_limit_reached"),
        ("cyclone_ipv6", "RTPS::max_announcement_size=100", "rtps_announcement_too_large"),
        ("cyclone_ipv6", "RTPS::max_ports=1", "ros_limit_reached"),
        ("cyclone_ipv6", "RTPS::max_endpoints=2", "ros_limit_reached"),
        ("cyclone_ipv6", "RTPS::max_endpoints_per_participant=2", "ros_limit_reached"),
        ("fastdds_parameter_changed", "RTPS::max_voices=1", "ros_limit_reached"),
        ("rosbridge", "Rosbridge::max_topics=1", "ros_limit_reached"),
    ],
)
def test_a_limit_that_is_reached_gives_a_weird(zeek, name, limit, weird):
    assert weird in zeek(name, limit).column("weird", "name")


def test_all_state_expires(zeek, capture):
    traffic = capture("fastdds_false_obstacle") + capture("ros1_takeover") + capture("fastdds_takeover")
    end = max(packet.time for packet in traffic)
    ticks = [
        packets.datagram(end + hour * 3600, (SENSOR, 1), (NAVIGATOR, 1), b"tick") for hour in range(1, 200)
    ]
    tables = {
        "ROS": "open_meters sources registrations publishing replacements newcomers raised blind_spots",
        "RTPS": "paths writers held participants recent relays fragments port_users voices census",
        "TCPROS": "publishers",
    }
    script = "".join(
        f'module {module}; event zeek_done() {{ if ( |{name}| > 0 ) Reporter::error("{name} is left"); }}\n'
        for module, names in tables.items()
        for name in names.split()
    )
    script += 'event zeek_done() { if ( |udp_content_ports| > 0 ) Reporter::error("ports are left"); }'
    assert zeek(traffic + ticks, script=script).slices
