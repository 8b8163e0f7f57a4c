import struct

from tests.zeek import packets
from tests.zeek.logs import LAPTOP, SENSOR


def test_a_session_on_any_port_is_read(zeek):
    logs = zeek("rosbridge")
    graph = [g for g in logs.graph if g.protocol == "rosbridge"]
    assert {g.flow.source for g in graph} == {LAPTOP}
    assert [(g.role, g.topic, g.type) for g in graph if g.present] == [
        ("participant", "", ""),
        ("subscriber", "/chatter", "std_msgs/msg/String"),
        ("publisher", "/cmd_vel", "geometry_msgs/msg/Twist"),
        ("publisher", "/chatter", "std_msgs/msg/String"),
    ]
    assert sum(not g.present for g in graph) == 4
    assert logs.total() == {"/cmd_vel": 10, "/chatter": 1}
    assert [(c.effect, c.topic) for c in logs.calls if c.protocol == "rosbridge"] == [
        ("publish", "/cmd_vel"),
        ("publish", "/chatter"),
        ("set_parameter", "/rosapi/set_param"),
    ]
    assert "rosbridge" in logs.services()
    assert "hunter2" not in logs.text()
    assert [(spot.protocol, spot.reason) for spot in logs.blind] == [
        ("rosbridge", "compressed"),
        ("rosbridge", "encrypted"),
    ]


def test_zenoh_and_udpros_are_named(zeek, capture):
    # The capture ends with roscpp's request for UDPROS, which its publisher never answers.
    message = struct.pack("<IBBHII", 7, 0, 1, 1, 4, 0)
    udpros = [*capture("udpros"), packets.datagram(1.9e9, (SENSOR, 40000), (LAPTOP, 42593), message)]
    for name, traffic in ("zenoh", "zenoh"), ("udpros", udpros):
        logs = zeek(traffic)
        assert name in logs.services()
        assert {(spot.protocol, spot.reason) for spot in logs.blind} == {(name, "not_decoded")}
