import pytest

from tests.zeek import packets
from tests.zeek.logs import LAPTOP, NAVIGATOR, SENSOR

MASTER_PORT = (11311).to_bytes(2)


def test_a_message_to_two_subscribers_is_published_once(zeek):
    logs = zeek("ros1_healthy")
    assert logs.total() == {"/points": 100, "/chatter": 100, "/cmd_vel": 100, "/map_name": 1}
    assert logs.total("messages")["/points"] == 200
    assert {(s.node, s.type, s.flow.source) for s in logs.slices if s.topic == "/points"} == {
        ("/talker", "sensor_msgs/msg/PointCloud2", SENSOR)
    }
    assert {s.topic for s in logs.slices if s.delay_mean is not None} == {"/points"}
    assert all(0 < s.delay_mean < 1 for s in logs.slices if s.topic == "/points")
    assert {"tcpros", "ros_xmlrpc"} <= logs.services()


def test_the_graph_comes_from_calls_and_multicalls(zeek):
    changes = [g for g in zeek("ros1_healthy").graph if g.protocol == "xmlrpc" and g.node == "/talker"]
    for topic, role in ("/cmd_vel", "publisher"), ("/reset", "service"):
        assert [(g.role, g.present) for g in changes if g.topic == topic] == [(role, True), (role, False)]


def test_services_parameters_and_gzip(zeek):
    logs = zeek("ros1_healthy")
    calls = [(c.protocol, c.effect, c.topic) for c in logs.calls if c.node == "/operator"]
    assert calls.count(("tcpros", "call", "/reset")) == 2
    assert [topic for _, effect, topic in calls if effect == "set_parameter"] == [
        "/wifi/password",
        "/robot_description",
        "/gzipped",
    ]
    assert "hunter2" not in logs.text()
    assert "hunter2" in zeek("ros1_healthy", "ROS::log_parameter_values=T").text()


def test_ipv6(zeek):
    logs = zeek("ros1_ipv6")
    assert logs.total()["/points"] == 100
    assert {s.flow.source for s in logs.slices} == {"fd77::1"}


@pytest.mark.parametrize("cut", [1, 7, 1448])
@pytest.mark.parametrize(
    "method", ["<methodName>shutdown", "<methodName >&#115;hut&#x64;own", "<methodName>shut<!-- <x> -->down"]
)
def test_a_call_cannot_hide_in_its_spelling(zeek, method, cut):
    body = f"<methodCall>{method}</methodName><params><param><value>/x</value></param></params></methodCall>"
    request = f"POST /any HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    exchanges = [
        (True, request[:80]),
        *((True, request[at : at + cut]) for at in range(80, len(request), cut)),
    ]
    logs = zeek(packets.connection(1.8e9, (LAPTOP, 40000), (SENSOR, 41000), exchanges))
    assert [(call.method, call.node) for call in logs.calls] == [("shutdown", "/x")]


def test_other_xml_rpc_is_left_alone(zeek):
    body = "<methodCall><methodName>wp.getPosts</methodName>"
    body += "<params><param><value>me</value></param></params></methodCall>"
    request = f"POST /RPC2 HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    logs = zeek(packets.connection(1.8e9, (LAPTOP, 40000), (NAVIGATOR, 80), [(True, request)]))
    assert (logs.records, logs.services() - {"http", "-"}) == ([], set())


def test_offloaded_checksums_are_named_as_the_cause(zeek, shared):
    path = shared / "captures/ros1_offload_on.pcap"
    assert zeek(path).total() == {"/scan": 30, "/points": 3, "/odom": 60}
    logs = zeek(path, checksums=True)
    assert (logs.records, {spot.reason for spot in logs.blind}) == ([], {"bad_checksums"})


def test_calls_are_read_on_a_connection_that_is_joined_at_a_reply(tap, capture):
    traffic = capture("ros1_healthy")
    reply = next(p for p in traffic if p.payload.startswith(b"HTTP") and p.frame[34:36] == MASTER_PORT)
    port = reply.frame[36:38]
    later = [p for p in traffic if port in (p.frame[34:36], p.frame[36:38]) and p.time >= reply.time]
    whole = [(c.method, c.topic) for c in tap(traffic).calls if c.flow.source_port == int.from_bytes(port)]
    assert [(call.method, call.topic) for call in tap(later).calls] == whole[1:] != []
