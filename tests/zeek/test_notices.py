"""Each notice on a capture from a real stack, and none where that capture is bent in a healthy way."""

import xmlrpc.client
from itertools import pairwise

import pytest

from tests.zeek import packets, rtps
from tests.zeek.logs import ATTACKER, ATTACKER_MAC, LAPTOP, NAVIGATOR, SENSOR, SENSOR_MAC

DDS, ROS1 = "cyclone_parameter_changed", "ros1_healthy"  # neither gives a notice
OTHER_MAC, ROUTER, SPARE_ROUTER = "02:00:00:00:00:aa", "02:00:00:00:00:bb", "02:00:00:00:00:cc"


def middle_of(traffic):
    busy = [packet.time for packet in traffic if packet.source == SENSOR and len(packet.frame) > 700]
    return busy[len(busy) // 2]


def bend(traffic, change):
    """Replaces each packet of the sensor's host by `change(packet, seconds since the middle)`."""
    middle = middle_of(traffic)
    return [
        bent
        for packet in traffic
        for bent in (
            change(packet, packet.time - middle) if packet.protocol and packet.source == SENSOR else [packet]
        )
    ]


@pytest.mark.parametrize("stack", ["ros1", "cyclone", "fastdds"])
def test_a_host_in_the_middle_is_named_by_its_mac(zeek, stack):
    logs = zeek(f"{stack}_false_obstacle")
    assert logs.suspects() == {
        ("second_source", SENSOR, ATTACKER_MAC),
        ("altered_message", SENSOR, ATTACKER_MAC),
    }
    assert {(n.topic, n.victim) for n in logs.notices if n.kind == "altered_message"} == {("/scan", SENSOR)}
    assert any(s.flow.source_mac == ATTACKER_MAC and s.messages and not s.published for s in logs.slices)
    for kind in "second_source", "altered_message":
        times = [n.time for n in logs.notices if (n.kind, n.topic) == (kind, "/scan")]
        assert len(times) > 1
        assert max(b - a for a, b in pairwise(times)) < 5e9
    assert sorted(logs.column("notice", "note")) == ["ROS::Altered_Message", "ROS::Second_Source"]


def test_a_writers_identity_from_a_second_host(zeek, capture):
    def imitate(packet, since):
        copy = packet.sent_from(ATTACKER, ATTACKER_MAC).later(0.001)
        return [packet, copy] if since > 0 else [packet]

    logs = zeek(bend(capture(DDS), imitate))
    assert logs.suspects() == {("second_source", ATTACKER, ATTACKER_MAC)}
    assert {notice.victim for notice in logs.notices} == {SENSOR}


@pytest.mark.parametrize("name", [DDS, ROS1])
def test_a_detour_shows_where_the_tap_sees_only_its_second_leg(zeek, capture, name):
    def detour(packet, since):
        return [packet.sent_from(mac=ATTACKER_MAC, ttl=63) if since > 0 else packet]

    assert zeek(bend(capture(name), detour)).suspects() == {("second_source", SENSOR, ATTACKER_MAC)}


HEALTHY = {
    "a new MAC": lambda p, since: [p.sent_from(mac=OTHER_MAC) if since > 0 else p],
    "roaming to and fro": lambda p, since: [p.sent_from(mac=OTHER_MAC) if since % 1.6 > 0.8 else p],
    "a router fails over": lambda p, since: [p.sent_from(mac=SPARE_ROUTER if since > 0 else ROUTER, ttl=63)],
    "two routers share the load": lambda p, since: [
        p.sent_from(mac=SPARE_ROUTER if since % 0.2 > 0.1 else ROUTER, ttl=63)
    ],
    "both sides of a router that fails over": lambda p, since: [
        p,
        p.sent_from(mac=SPARE_ROUTER if since > 0 else ROUTER, ttl=63).later(0.0001),
    ],
    "a mirror port that doubles packets": lambda p, since: [p, p.later(0.00001)],
}


@pytest.mark.parametrize("name", [DDS, ROS1])
@pytest.mark.parametrize("change", HEALTHY)
def test_healthy_changes_of_path_are_quiet(zeek, capture, name, change):
    logs = zeek(bend(capture(name), HEALTHY[change]))
    assert logs.total()["/cmd_vel"] >= 80
    assert not logs.notices


def test_a_new_address_and_a_goodbye_from_it_are_quiet(zeek, capture):
    traffic = capture(DDS)
    middle = middle_of(traffic)
    moved = [
        p.sent_from("10.77.0.99").later(2) if p.source == ATTACKER and p.time > middle else p for p in traffic
    ]
    logs = zeek(moved)
    assert any(not change.present for change in logs.graph)
    assert not logs.notices


def test_a_host_with_two_interfaces_is_quiet(zeek):
    logs = zeek("fastdds_two_interfaces")
    assert {s.flow.source for s in logs.slices if s.node == "/robot1/talker"} == {SENSOR, "10.77.0.101"}
    assert 2 * logs.total().total() == logs.total("messages").total()
    assert not logs.notices


@pytest.mark.parametrize("name", [DDS, "fastdds_parameter_changed", "ros1_node_killed"])
def test_forty_robots_with_the_same_names_are_quiet(zeek, capture, name):
    traffic = [
        p for p in capture(name) if p.protocol and ATTACKER_MAC.replace(":", "") not in p.frame[:12].hex()
    ]
    traffic = traffic[: 2 * len(traffic) // 3]
    prefixes = {p.payload[8:20] for p in traffic if p.payload.startswith(b"RTPS")}

    def of_robot(packet, number):
        frame = packet.frame.replace(b"\x0a\x4d\x00", bytes([10, 78, number]))
        for prefix in prefixes:
            frame = frame.replace(prefix, prefix[:11] + bytes([number]))
        return packets.Packet(packet.time + number / 100, frame).put(10, bytes([number]))

    logs = zeek([of_robot(packet, number) for number in range(40) for packet in traffic])
    assert len({s.flow.source for s in logs.slices if s.topic == "/scan"}) == 40
    assert not logs.notices


def test_a_node_name_taken_over(zeek):
    (notice,) = zeek("ros1_takeover").notices
    assert (notice.kind, notice.flow.source) == ("node_taken_over", ATTACKER)
    assert (notice.node, notice.victim) == ("/talker", SENSOR)


def test_a_restart_over_a_running_node_is_no_shutdown(zeek, capture):
    traffic = capture(ROS1)
    middle = middle_of(traffic)
    for seen in traffic, [packet for packet in traffic if packet.time > middle]:
        logs = zeek(seen)
        assert [(c.effect, c.flow.destination) for c in logs.calls if c.method == "shutdown"] == [
            ("register", LAPTOP)
        ]
        assert not logs.notices


def test_the_master_may_take_a_minute_to_end_the_old_node(zeek, capture):
    traffic = capture(ROS1)
    call = next(packet for packet in traffic if b"<methodName>shutdown" in packet.frame)
    ports = {call.frame[34:36], call.frame[36:38]}
    assert not zeek(
        [p.later(90) if {p.frame[34:36], p.frame[36:38]} == ports else p for p in traffic]
    ).notices


@pytest.mark.parametrize(("at", "kinds"), [(-20, []), (900, ["altered_message"])])
def test_a_stale_ip_fragment_is_no_altered_message(zeek, capture, at, kinds):
    """Each scan goes to two readers, in two fragments. Only a change in the first is beyond doubt."""
    traffic = capture(DDS)
    first = [n for n, p in enumerate(traffic) if len(p.frame) == 1514 and b"laser" in p.frame][41]
    bent = next(
        n
        for n in range(first, len(traffic))
        if traffic[n].frame[18:20] == traffic[first].frame[18:20] and (n > first or at > 0)
    )
    traffic[bent] = traffic[bent].put(at % len(traffic[bent].frame), b"stale")
    assert [notice.kind for notice in zeek(traffic).notices] == kinds


def test_a_shutdown_call(zeek):
    logs = zeek("ros1_node_killed")
    assert logs.suspects() == {("shutdown_call", ATTACKER, ATTACKER_MAC)}
    assert not zeek("ros1_node_killed", script=f"redef ROS::shutdown_hosts += {{ {ATTACKER}/32 }};").notices


def test_a_forged_disposal(zeek):
    logs = zeek("fastdds_node_killed")
    assert logs.suspects() == {("forged_disposal", ATTACKER, ATTACKER_MAC)}
    assert {(n.node, n.victim) for n in logs.notices} == {("/lidar_driver", SENSOR)}


@pytest.mark.parametrize("mac", [ATTACKER_MAC, SENSOR_MAC])
def test_a_disposal_under_the_victims_address_shows_when_the_writer_goes_on(zeek, capture, mac):
    traffic = capture(DDS)
    guid = bytes.fromhex(next(s.writer for s in zeek(traffic).slices if s.topic == "/scan"))
    lie = rtps.message(guid[:12], rtps.disposal(guid))
    forged = packets.datagram(middle_of(traffic), (SENSOR, 5000), (NAVIGATOR, 7410), lie).sent_from(mac=mac)
    assert zeek([*traffic, forged]).suspects() == {("forged_disposal", SENSOR, mac)}


def test_enumeration(zeek):
    assert zeek("ros1_enumeration").suspects() == {("enumeration", ATTACKER, ATTACKER_MAC)}


@pytest.mark.parametrize(("ports", "kinds"), [([41000] * 60, ["discovery_flood"]), (range(41000, 41060), [])])
def test_sixty_ros_1_nodes_are_a_flood_only_in_one_process(zeek, ports, kinds):
    def request(number, port):
        call = f"/node{number}", "/status", "std_msgs/String", f"http://{LAPTOP}:{port}/"
        body = xmlrpc.client.dumps(call, "registerPublisher")
        return True, f"POST /RPC2 HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    requests = [request(number, port) for number, port in enumerate(ports)]
    logs = zeek(packets.connection(1.8e9, (LAPTOP, 40000), (NAVIGATOR, 11311), requests))
    assert (len(logs.calls), [notice.kind for notice in logs.notices]) == (60, kinds)


def test_a_discovery_flood(zeek):
    logs = zeek("cyclone_discovery_flood")
    assert logs.suspects() == {("discovery_flood", ATTACKER, ATTACKER_MAC)}
    assert sum(change.flow.source == ATTACKER for change in logs.graph) == 50


@pytest.mark.parametrize(("name", "publisher"), [(DDS, NAVIGATOR), (ROS1, SENSOR), ("rosbridge", LAPTOP)])
def test_a_protected_topic_with_an_allow_list(tap, name, publisher):
    logs = tap(name, allowed=("10.1.0.0/16",))
    assert {(n.kind, n.topic, n.flow.source) for n in logs.notices} == {
        ("unlisted_publisher", "/cmd_vel", publisher)
    }
    assert not tap(name, allowed=("10.1.0.0/16", f"{publisher}/32")).notices


def test_a_notice_that_the_site_ignores_reaches_no_log(zeek):
    assert not zeek(
        "ros1_node_killed", script="redef Notice::ignored_types += { ROS::Shutdown_Call };"
    ).notices
