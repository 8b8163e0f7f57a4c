"""Made-up traffic, one scene for each thing that a capture can show."""

import gzip
import struct
import xmlrpc.client

import cbor2
from websockets.frames import Frame, Opcode

from tests.zeek import rtps, websocket
from tests.zeek.packets import connection, datagram

START = 1_800_000_000
ROBOT, BASE, INTRUDER = "10.0.0.1", "10.0.0.2", "10.0.0.66"
INTRUDER_MAC = "02:00:0a:00:00:42"
PREFIX = bytes(range(1, 13))
WRITER = b"\0\0\1\3"
SAMPLE = b"\0\1\0\0" + bytes(range(96))


def dds(time, *submessages, source=ROBOT, destination=BASE, prefix=PREFIX):
    return datagram(START + time, (source, 40000), (destination, 7411), rtps.message(prefix, *submessages))


def sample(number, payload=SAMPLE, order="<", **ends):
    """Ten a second, each stamped 1/64 s before the tap sees it."""
    time = 1.05 + (number - 1) / 10
    stamp = struct.pack(f"{order}II", START + int(time - 1 / 64), int((time - 1 / 64) % 1 * 2**32))
    return dds(
        time, rtps.submessage(9, stamp, order=order), rtps.data(WRITER, number, payload, order=order), **ends
    )


def discovery(topic=b"rt/scan"):
    return [dds(0.1, rtps.participant(PREFIX, ROBOT)), dds(0.2, rtps.publication(PREFIX + WRITER, topic))]


def scans(count=30, **options):
    return discovery() + [sample(number, **options) for number in range(1, count + 1)]


def pieces(time, writer, number, payload, step):
    for first, at in enumerate(range(0, len(payload), step), 1):
        head = struct.pack("<HH4x4siIIHHI", 0, 28, writer, 0, number, first, 1, step, len(payload))
        yield dds(time + first / 1000, rtps.submessage(0x16, head + payload[at : at + step]))


def ip_fragments(packet, id, step=1480):
    body = packet.frame[34:]
    for at in range(0, len(body), step):
        part = body[at : at + step]
        fields = struct.pack("!3H", 20 + len(part), id, at // 8 | (at + step < len(body)) << 13)
        yield packet._replace(frame=packet.frame[:34] + part).put(16, fields)


def fragmented():
    announcement = rtps.publication(PREFIX + WRITER, b"rt/points")[24:]
    packets = [discovery()[0], *pieces(0.2, bytes.fromhex("000003c2"), 1, announcement, 32)]
    for number in range(1, 6):
        for i, piece in enumerate(pieces(number, WRITER, number, SAMPLE * 100, 4000)):
            packets += reversed(list(ip_fragments(piece, number * 10 + i)))
    return packets


def stale_fragment():
    """The end of an older datagram completes one with the same id. The message is then sent again."""
    old, new = (list(ip_fragments(sample(n, b"\0\1\0\0" + bytes([n]) * 2000), id=7)) for n in (1, 2))
    again = ip_fragments(sample(2, b"\0\1\0\0" + b"\2" * 2000).later(0.1), id=8)
    return [*discovery(), old[1], new[0], *again]


def lossy():
    gap = rtps.submessage(8, struct.pack("<4x4siIiII", WRITER, 0, 6, 0, 8, 0))
    late = [sample(2).later(0.75), dds(1.5, gap)]
    return discovery() + late + [sample(number) for number in (1, 2, 5, 8, 10)]


def in_the_middle(packets, first_at, alter=lambda packet: packet):
    """From `first_at` on, the robot's packets are passed on by the intruder, and the tap sees both legs."""
    legs = [p for p in packets if p.time > START + first_at and p.source == ROBOT and p.payload]
    return packets + [alter(p.sent_from(mac=INTRUDER_MAC, ttl=63).later(0.0002)) for p in legs]


def change_last_byte(packet):
    return packet.put(len(packet.frame) - 1, b"!")


def parameter_call():
    request = b"\0\1\0\0" + struct.pack("<I", 1) + rtps.text(b"max_speed") + bytes(34)
    return [*discovery(b"rq/driver/set_parametersRequest"), sample(1, request)]


def named_node():
    info = b"\0\1\0\0" + PREFIX + rtps.PARTICIPANT + struct.pack("<I", 1) + rtps.text(b"/r1")
    info += rtps.text(b"lidar12") + struct.pack("<II", 0, 1) + PREFIX + WRITER
    return [*scans(10), dds(0.3, rtps.data(b"\0\0\2\3", 1, info))]


def flood():
    prefixes = [number.to_bytes(12) for number in range(1, 100)]
    return [
        dds(i / 100, rtps.participant(p, INTRUDER), source=INTRUDER, prefix=p) for i, p in enumerate(prefixes)
    ]


def sealed():
    parts = (
        rtps.submessage(0x31, b"\0\0\0\4key!" + bytes(12)),
        rtps.submessage(0x30, (196).to_bytes(4) + bytes(196)),
    )
    return [dds(1 + i / 10, *parts) for i in range(5)]


def header(**fields):
    pairs = [f"{name}={value}".encode() for name, value in fields.items()]
    return framed(b"".join(map(framed, pairs)))


def framed(body):
    return struct.pack("<I", len(body)) + body


def ros1_topic(count=40, size=3000, port=50000, subscriber=BASE, varied=False):
    common = {"topic": "/scan", "type": "sensor_msgs/LaserScan", "message_definition": "# x\nHeader header\n"}
    exchanges = [
        (True, header(callerid="/nav", **common)),
        (False, header(callerid="/lidar", latching=0, **common)),
    ]
    for number in range(1, count + 1):
        body = struct.pack("<III", number, START, 1000) + framed(b"laser")
        exchanges.append((False, framed(body.ljust(size + varied * (number * 37 % 200), b"\xee"))))
    return list(connection(START, (subscriber, port), (ROBOT, 41000), exchanges, step=0.02))


def bare_numbers(port):
    """A topic of Float64, joined under way, beside a topic that is known."""
    exchanges = [(False, framed(struct.pack("<d", number + 0.5))) for number in range(10)]
    return ros1_topic(3) + list(
        connection(START + 1, (BASE, 50005), (ROBOT, port), exchanges, handshake=False)
    )


def request(method, *arguments, pack=False):
    body = xmlrpc.client.dumps(arguments, method).encode()
    body, encoding = (gzip.compress(body), b"Content-Encoding: gzip\r\n") if pack else (body, b"")
    head = b"POST /RPC2 HTTP/1.1\r\nHost: m\r\nContent-Type: text/xml\r\n%sContent-Length: %d\r\n\r\n"
    return head % (encoding, len(body)) + body


def call(time, source, destination, method, *arguments, pack=False, port=11311):
    exchanges = [
        (True, request(method, *arguments, pack=pack)),
        (False, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
    ]
    client = source, 30000 + round(time * 100)
    return list(connection(START + time, client, (destination, port), exchanges, segment=200))


def register(time, source):
    uri = f"http://{source}:{4000 + time}/"
    return call(time, source, BASE, "registerPublisher", "/lidar", "/scan", "sensor_msgs/LaserScan", uri)


def master_calls():
    leaving = [{"methodName": "unregisterPublisher", "params": ["/lidar", "/scan", f"http://{ROBOT}:4000/"]}]
    return [
        *register(0, ROBOT),
        *call(1, ROBOT, BASE, "setParam", "/lidar", "/password", "hunter2", pack=True),
        *call(2, ROBOT, BASE, "system.multicall", leaving),
    ]


def replaced(by):
    reason = "[/lidar] Reason: new node registered with same name"
    return (
        register(0, ROBOT)
        + register(5, by)
        + call(5.1, BASE, ROBOT, "shutdown", "/master", reason, port=4000)
    )


def enumeration():
    return [p for i in range(6) for p in call(i / 10, INTRUDER, BASE, "lookupNode", "/x", f"/node{i}")]


def ros1_service():
    exchanges = [
        (True, header(callerid="/console", service="/driver/set_param", md5sum="*")),
        (False, header(callerid="/driver", md5sum="*", request_type="a/B", type="a/B")),
        *[(True, framed(b"request")), (False, b"\1" + framed(b"ok"))] * 2,
    ]
    return list(connection(START, (BASE, 50001), (ROBOT, 41001), exchanges))


def rosbridge(compressed=(), port=9090, first=()):
    exchanges = websocket.session(first)
    for operation in [
        {"op": "subscribe", "topic": "/scan", "type": "sensor_msgs/LaserScan"},
        *[{"op": "publish", "topic": "cmd_vel", "msg": {"linear": {"x": 1}}}] * 3,
        {"op": "call_service", "service": "/rosapi/topics"},
    ]:
        _, frame = websocket.frame(operation)
        exchanges.append((True, bytes([frame[0] | 0x40 * (operation["op"] in compressed)]) + frame[1:]))
    exchanges += [(True, Frame(opcode, b"").serialize(mask=True)) for opcode in (Opcode.PING, Opcode.CLOSE)]
    return list(connection(START, (INTRUDER, 50002), (ROBOT, port), exchanges))


def rosbridge_in_pieces():
    stream = websocket.frame({"op": "publish", "topic": "/cmd_vel"})[1] * 3
    return list(
        connection(START, (BASE, 50002), (ROBOT, 9090), [*websocket.HANDSHAKE, (True, stream)], segment=5)
    )


def rosbridge_viewer():
    """Joined inside a message, in a session whose client says nothing more."""
    long = "/robot_1/front_laser/scan_filtered"
    exchanges = [(False, b"\xee" * 1200), websocket.frame({"op": "publish", "topic": "/odom"}, False)]
    for topic in "/scan", long:
        message = cbor2.dumps({"op": "publish", "topic": topic, "msg": bytes(2000)})
        exchanges.append((False, Frame(Opcode.BINARY, message).serialize(mask=False)))
    return list(connection(START, (BASE, 50002), (ROBOT, 8123), exchanges, handshake=False))


def calls_joined_late():
    """The first bytes that the tap sees are the end of a call, and a gzipped reply."""
    reply = gzip.compress(xmlrpc.client.dumps(([1, "", "hunter2"],), methodresponse=True).encode())
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(reply)
    turn = [(True, request("getParam", "/nav", "/password")), (False, head + reply)]
    exchanges = [(True, b"</params></methodCall>"), turn[1], *turn * 2]
    return list(connection(START, (ROBOT, 50003), (BASE, 11311), exchanges, handshake=False))


SCENES = {
    "scans": scans,
    "big endian": lambda: scans(order=">"),
    "two readers": lambda: scans() + [sample(n, destination="10.0.0.3").later(0.001) for n in range(1, 31)],
    "missed discovery": lambda: scans()[2:],
    "discovery only": discovery,
    "fragmented": fragmented,
    "lossy": lossy,
    "stale fragment": stale_fragment,
    "named node": named_node,
    "parameter call": parameter_call,
    "sealed": sealed,
    "goodbye": lambda: [*scans(), dds(4.2, rtps.disposal(PREFIX + rtps.PARTICIPANT))],
    "roaming": lambda: scans(20) + [sample(n).sent_from(mac="02:00:00:00:00:07") for n in range(21, 60)],
    "dds in the middle": lambda: in_the_middle(scans(50), 3, change_last_byte),
    "impostor": lambda: scans(50) + [sample(n, source=INTRUDER).later(0.01) for n in range(20, 51)],
    "forged disposal": lambda: [*scans(), dds(2.5, rtps.disposal(PREFIX + WRITER), source=INTRUDER)],
    "flood": flood,
    "ros1 flood": lambda: [
        p
        for i in range(55)
        for p in call(i / 10, INTRUDER, BASE, "registerSubscriber", f"/n{i}", "/t", "a/B", "http://x:1/")
    ],
    "ros1 topic": ros1_topic,
    "ros1 two subscribers": lambda: ros1_topic() + ros1_topic(port=50009, subscriber="10.0.0.3"),
    "ros1 joined late": lambda: ros1_topic()[27:],
    "ros1 bare numbers": lambda: bare_numbers(port=41000),
    "other numbers": lambda: bare_numbers(port=5555),
    "ros1 lossy": lambda: [p for i, p in enumerate(ros1_topic(varied=True)) if i < 20 or i % 23],
    "ros1 in the middle": lambda: in_the_middle(ros1_topic(), 2, change_last_byte),
    "ros1 service": ros1_service,
    "master calls": master_calls,
    "restart": lambda: replaced(by=ROBOT),
    "takeover": lambda: replaced(by=INTRUDER),
    "shutdown": lambda: call(0, INTRUDER, ROBOT, "shutdown", "/rosnode", "user request", port=4000),
    "enumeration": enumeration,
    "rosbridge": rosbridge,
    "rosbridge compressed": lambda: rosbridge(compressed=["subscribe", "call_service"]),
    "rosbridge after rubbish": lambda: rosbridge(first=["rubbish"] * 30),
    "rosbridge in pieces": rosbridge_in_pieces,
    "rosbridge lossy": lambda: [p for i, p in enumerate(rosbridge()) if i != 9],
    "rosbridge viewer": rosbridge_viewer,
    "other websocket": lambda: rosbridge(port=8123, first=[{"say": "hello"}]),
    "calls joined late": calls_joined_late,
    "zenoh": lambda: [datagram(START, (ROBOT, 5000), ("224.0.0.224", 7446), b"\x01\x09\x03")],
    "no ros": lambda: [datagram(START, (ROBOT, 5000), (BASE, 5001), b"hello")],
}
