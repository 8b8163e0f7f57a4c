"""A ROS 2 node's name on two hosts. In the capture, a second /robot1/talker joins the first for 7 s."""

import socket

import pytest

from tests.zeek import packets
from tests.zeek.logs import ATTACKER, ATTACKER_MAC, NAVIGATOR, SENSOR

NAME = "fastdds_takeover"


@pytest.fixture
def hosts(capture):
    """The packets of the first talker's host, of the second's, and the rest."""
    traffic = [packet for packet in capture(NAME) if packet.protocol]
    first, second = ([p for p in traffic if p.source == host] for host in (SENSOR, ATTACKER))
    return first, second, [p for p in traffic if p.source not in (SENSOR, ATTACKER)]


def words(traffic):
    return [packet.time for packet in traffic if b"word " in packet.frame]


def cloned(traffic, number, address=None, node=b"talker"):
    """What one host sent, as from another process."""
    prefix = next(p.payload[8:20] for p in traffic if p.payload.startswith(b"RTPS"))
    old, new = (socket.inet_aton(host) for host in (traffic[0].source, address or traffic[0].source))
    for time, frame in traffic:
        frame = frame.replace(prefix, prefix[:11] + bytes([128 + number])).replace(old, new)
        yield packets.Packet(time, frame.replace(b"talker", node))


def talkers(logs):
    return {s.flow.source for s in logs.slices if (s.node, s.topic) == ("/robot1/talker", "/robot1/chatter")}


def test_a_name_taken_over(tap):
    logs = tap(NAME)
    assert logs.suspects() == {("node_taken_over", ATTACKER, ATTACKER_MAC)}
    assert {(n.node, n.victim, n.domain) for n in logs.notices} == {("/robot1/talker", SENSOR, 0)}


def test_so_it_is_when_the_tap_started_after_the_first_node(tap, hosts):
    first, second, rest = hosts
    logs = tap([packet for packet in first + second + rest if packet.time > words(first)[0] + 2])
    assert logs.suspects() == {("node_taken_over", ATTACKER, ATTACKER_MAC)}


def test_a_restart_on_another_host_is_quiet(tap, hosts):
    first, second, rest = hosts
    logs = tap([packet for packet in first if packet.time < words(second)[0] + 1] + second + rest)
    assert (talkers(logs), logs.notices) == ({SENSOR, ATTACKER}, [])


def test_a_second_copy_on_the_same_host_is_quiet(tap, hosts):
    first, second, rest = hosts
    logs = tap([*first, *cloned(second, 0, SENSOR), *rest])
    assert (logs.total()["/robot1/chatter"], logs.notices) == (100, [])


def test_forty_robots_that_start_together_and_report_to_one_console_are_quiet(tap, hosts):
    first, _, rest = hosts
    logs = tap(rest + [p.later(n / 2) for n in range(40) for p in cloned(first, n, f"10.78.0.{n + 1}")])
    assert (len(talkers(logs)), logs.notices) == (40, [])


def test_so_is_a_robot_that_starts_later_with_the_same_nodes(tap, hosts):
    first, second, rest = hosts
    others = [*cloned(first, 1, node=b"driver"), *cloned(second, 2, node=b"driver")]
    logs = tap(first + second + rest + others)
    assert (talkers(logs), logs.notices) == ({SENSOR, ATTACKER}, [])


def test_a_fleets_console_can_be_named(zeek):
    assert not zeek(NAME, script=f"redef RTPS::fleet_consoles += {{ {NAVIGATOR}/32 }};").notices
