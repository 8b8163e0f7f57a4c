import pytest
from websockets.frames import Frame, Opcode

from tests.zeek import packets, websocket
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


def test_a_session_that_is_joined_under_way_is_read(tap, capture):
    session = [p for p in capture("rosbridge") if (8123).to_bytes(2) in (p.frame[34:36], p.frame[36:38])]
    frames = [p.time for p in session if p.source == LAPTOP and p.payload.startswith(b"\x81")]
    logs = tap([packet for packet in session if packet.time > frames[-8]])
    assert {(g.role, g.topic, g.flow.source) for g in logs.graph} == {
        ("participant", "", LAPTOP),
        ("publisher", "/cmd_vel", LAPTOP),
        ("publisher", "/chatter", LAPTOP),
    }
    assert logs.total() == {"/cmd_vel": 5, "/chatter": 1}
    assert logs.calls[-1].topic == "/rosapi/set_param"


def test_its_subscriptions_show_in_what_the_real_server_sends(tap, shared):
    paths = sorted(shared.glob("rosbridge/ros?/[osp]*_0.*"))
    traffic = []
    for port, path in enumerate(paths, 40000):
        frame = Frame(Opcode.TEXT if path.suffix == ".json" else Opcode.BINARY, path.read_bytes())
        sent = [(False, frame.serialize(mask=False))]
        traffic += packets.connection(1.8e9, (LAPTOP, port), (SENSOR, 8123), sent, handshake=False)
    taken = {g.flow.source_port: g.topic for g in tap(traffic).graph if g.role == "subscriber"}
    assert len(paths) > 10
    assert taken == {port: "/" + path.name.partition("_")[0] for port, path in enumerate(paths, 40000)}


def test_a_message_that_looks_like_tcpros_hides_no_operation(zeek):
    decoy = Frame(Opcode.BINARY, b"\x20\0\0\0\x10\0\0\0callerid=/decoy").serialize(mask=True)
    exchanges = [
        *websocket.HANDSHAKE,
        (True, decoy),
        *[websocket.frame({"op": "publish", "topic": "/a"})] * 5,
    ]
    assert zeek(packets.connection(1.8e9, (LAPTOP, 40000), (SENSOR, 9090), exchanges)).total() == {"/a": 5}


@pytest.mark.parametrize(("port", "seen"), [(9090, [30, 100]), (8123, [100])])
def test_other_websockets_rest_a_server_for_a_minute_unless_its_port_is_named(zeek, port, seen):
    traffic = [packets.datagram(1.8e9 + second, (LAPTOP, 1), (SENSOR, 1), b"tick") for second in range(100)]
    for second in *range(25), 30, 100:
        message = {"op": "publish", "topic": "/a"} if second > 25 else {"say": "hello"}
        ends = (LAPTOP, 40000 + second), (SENSOR, port)
        traffic += packets.connection(1.8e9 + second, *ends, websocket.session([message]))
    assert [call.flow.source_port - 40000 for call in zeek(traffic).calls] == seen
