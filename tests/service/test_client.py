"""The rosbridge client against the lab's stand-in, with its waits shortened."""

import asyncio
import ssl
from contextlib import asynccontextmanager
from http import HTTPStatus

import numpy as np
import pytest
from msgspec.structs import replace
from websockets.asyncio.client import connect
from websockets.asyncio.server import broadcast, serve

from corrobot.collectors import messages
from corrobot.collectors.records import Cloud, Odometry, Scan, Topic
from corrobot.collectors.rosbridge import Address, Client, connection, frames, tls_context
from corrobot.collectors.rosbridge import client as module
from corrobot.collectors.rosbridge.throttles import Throttle, adjust
from corrobot.config import Robot
from corrobot.service.subscriptions import subscriptions
from tests.lab.rosbridge import StandIn
from tests.search_server import free_port
from tests.service import rig
from tests.service.certificates import make_certificates
from tests.service.test_frames import ODOM, SCAN

TOPICS = [Topic("/scan", messages.LASER_SCAN), Topic("/odom", messages.ODOMETRY)]
CHOOSE = subscriptions(Robot(name="rover")).choose


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name, seconds in {
        "BEAT": 0.02,
        "FIRST_RETRY": 0.02,
        "LONGEST_RETRY": 0.1,
        "STALLED_AFTER": 0.2,
        "RENEW_EVERY": 0.4,
        "RELEASE": 0.1,
        "ASK_AGAIN_AFTER": 10 * rig.PATIENCE,
        "FIRST_ANSWER": rig.PATIENCE,
    }.items():
        monkeypatch.setattr(module, name, seconds)


async def until(condition, meanwhile=lambda: None):
    async with asyncio.timeout(rig.PATIENCE):
        while not condition():
            meanwhile()
            await asyncio.sleep(0.01)


@asynccontextmanager
async def listening(address, topics=TOPICS, **options):
    records, news = [], []
    client = Client(
        Address(address) if isinstance(address, str) else address,
        topics,
        records.append,
        news.append,
        **options,
    )
    client.records, client.news = records, news
    running = asyncio.create_task(client.run())
    try:
        yield client
    finally:
        assert not running.done(), running.exception()
        running.cancel()


async def both_arrive(bridge, client):
    client.records.clear()
    await until(
        lambda: {Scan, Odometry} <= set(map(type, client.records)),
        lambda: [bridge.publish(r) for r in (SCAN, ODOM)],
    )


@pytest.mark.parametrize("ros", [1, 2])
def test_topics_are_found_through_rosapi_and_nothing_is_published(ros):
    async def scenario():
        bridge = StandIn(ros)
        async with bridge.serve(), listening(bridge.url, [], choose=CHOOSE, scan_rate=10) as client:
            await until(lambda: "no scan" in client.status.problem)
            await both_arrive(bridge, client)
        assert next(r for r in client.records if isinstance(r, Scan)).stamp == SCAN.stamp
        assert {request["op"] for request in bridge.requests} <= {"subscribe", "unsubscribe", "call_service"}
        asked = {request["topic"]: request for request in bridge.requests if request["op"] == "subscribe"}
        assert [(asked[t]["compression"], asked[t]["queue_length"]) for t in ("/scan", "/odom")] == [
            ("cbor", 0),
            ("none", 0),
        ]

    asyncio.run(scenario())


def test_without_rosapi_it_says_what_to_do():
    async def scenario():
        bridge = StandIn(rosapi=False)
        async with bridge.serve(), listening(bridge.url, [], choose=CHOOSE) as client:
            await until(lambda: "name the robot's topics" in client.status.problem)

    asyncio.run(scenario())


@pytest.mark.parametrize(("rosapi", "namespace"), [(True, "/a"), (True, ""), (False, "")])
def test_a_models_topics_give_way_to_those_that_the_robot_has(rosapi, namespace):
    wanted = subscriptions(Robot(name="rover"), [replace(t, name=namespace + t.name) for t in TOPICS])

    async def scenario():
        bridge = StandIn(rosapi=rosapi)
        async with bridge.serve(), listening(bridge.url, wanted.expected, choose=wanted.choose) as client:
            await until(lambda: client.status.resubscriptions > 2)  # its nodes start well after its bridge
            await both_arrive(bridge, client)
        assert set(client.topics.values()) == set(TOPICS) and not client.status.refused
        assert any("listening to /scan, /odom" in line for line in client.news) == bool(namespace)

    asyncio.run(scenario())


def test_another_robots_topics_are_never_subscribed_to():
    theirs = [replace(topic, name=f"/other{topic.name}") for topic in TOPICS]
    wanted = subscriptions(Robot(name="rover"), theirs)

    async def scenario():
        bridge = StandIn()
        for topic in [*theirs, *(replace(topic, name=f"/rover{topic.name}") for topic in TOPICS)]:
            bridge.advertise(topic.name, topic.type)
        async with bridge.serve(), listening(bridge.url, wanted.expected, choose=wanted.choose):
            await until(lambda: bridge.subscribers("/rover/odom"))
        assert {request.get("topic") for request in bridge.requests} == {None, "/rover/scan", "/rover/odom"}

    asyncio.run(scenario())


def test_a_best_effort_publisher_that_starts_late_is_heard_and_no_other_client_starves():
    async def scenario():
        bridge = StandIn(2)
        async with bridge.serve(), listening(bridge.url) as client:
            await until(lambda: client.status.resubscriptions and bridge.requests[-1]["op"] == "subscribe")
            bridge.advertise("/scan")
            async with connect(bridge.url, proxy=None, close_timeout=0.1) as console:
                await console.send('{"op": "subscribe", "topic": "/scan", "type": "sensor_msgs/LaserScan"}')
                await until(lambda: bridge.subscribers("/scan") == 2)
                await both_arrive(bridge, client)
            assert client.status.connections == 1

    asyncio.run(scenario())


def test_a_restart_and_a_half_open_connection_heal(monkeypatch):
    monkeypatch.setattr(connection, "PING_AFTER", 0.1)
    monkeypatch.setattr(connection, "DEAD_AFTER", 0.5)

    async def scenario():
        port, bridge = free_port(), StandIn()
        async with listening(f"ws://127.0.0.1:{port}/?token=hunter2") as client:
            await until(lambda: "connection refused" in client.status.problem)
            async with bridge.serve(port):
                await both_arrive(bridge, client)
            async with bridge.serve(port):
                await both_arrive(bridge, client)
                bridge.stall()
                await until(lambda: any("not even the answer to a ping" in line for line in client.news))
                await both_arrive(bridge, client)
        assert "hunter2" not in "".join(client.news)

    asyncio.run(scenario())


def test_tls_checks_both_sides_and_a_proxy_gets_its_header(tmp_path):
    tls = make_certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls["ca_file"])
    context.load_cert_chain(tmp_path / "robot.pem", tmp_path / "robot.key")
    context.verify_mode = ssl.CERT_REQUIRED
    token = (("Authorization", "Bearer hunter2"),)

    def proxy(socket, request):
        return (
            None
            if request.headers.get(token[0][0]) == token[0][1]
            else socket.respond(HTTPStatus.UNAUTHORIZED, "")
        )

    async def scenario():
        bridge = StandIn()
        async with bridge.serve(ssl=context, process_request=proxy):
            for address, cause in (
                (Address(bridge.url, None, token), "certificate is not trusted"),
                (
                    Address(bridge.url.replace("127.0.0.1", "localhost"), tls_context(**tls), token),
                    "mismatch",
                ),
                (Address(bridge.url, tls_context(tls["ca_file"]), token), ""),
                (Address(bridge.url, tls_context(**tls)), "HTTP 401"),
            ):
                async with listening(address) as client:
                    await until(lambda: client.status.problem)
                assert cause in client.status.problem and not client.status.connections
            async with listening(Address(bridge.url, tls_context(**tls), token)) as client:
                await both_arrive(bridge, client)

    asyncio.run(scenario())


def test_the_bridge_is_told_to_throttle_a_heavy_topic(monkeypatch):
    monkeypatch.setattr(module, "METER_SPAN", 0.2)
    cloud = Cloud(1, 1, "/points", "lidar", np.ones((10_000, 3), np.float32))

    def throttle():
        return [request["throttle_rate"] for request in bridge.requests if request["op"] == "subscribe"][
            -1
        ] / 1000

    async def scenario():
        async with (
            bridge.serve(),
            listening(bridge.url, [Topic("/points", messages.POINT_CLOUD)], max_mbit=1) as client,
        ):
            await until(
                lambda: "throttled" in "".join(client.news) and throttle() > 0.5,
                lambda: bridge.publish(cloud),
            )
        assert 0.6e6 < cloud.points.nbytes * 8 / throttle() < 1e6

    bridge = StandIn()
    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("type", "rate", "size", "spacing"),
    [
        (messages.LASER_SCAN, 10, 1700, 0),
        (messages.LASER_SCAN, 40, 4500, 0.06),
        (messages.ODOMETRY, 50, 800, 0),
        (messages.IMU, 400, 700, 0.015),
        (messages.TWIST, 100, 200, 0),
        (messages.POINT_CLOUD, 10, 50_000, 0),
        (messages.POINT_CLOUD, 10, 450_000, 0.2),
        (messages.POINT_CLOUD, 20, 4_500_000, 2),
    ],
)
def test_only_what_is_too_fast_or_too_heavy_is_throttled(type, rate, size, spacing):
    throttle, spacings = Throttle(type, scan_rate=10), []
    for _ in range(10):
        throttle.messages = round(2 / max(throttle.spacing, 1 / rate))
        throttle.bytes = throttle.messages * size
        adjust([throttle], 2, 20, over=throttle.bytes * 8 / 2 > 20e6)
        spacings.append(throttle.spacing)
    assert spacings[3:] == pytest.approx([spacing] * 7)


@asynccontextmanager
async def scripted(first):
    """A bridge that misbehaves on its first connection, and then sends odometry on each."""
    connections = []

    async def attend(socket):
        connections.append(socket)
        await socket.recv()
        if len(connections) == 1:
            await first(socket)
        broadcast([socket], rig.frame(ODOM))
        await socket.wait_closed()

    async with serve(attend, "127.0.0.1", 0, compression=None, close_timeout=0.1) as server:
        yield f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def test_rubbish_is_counted_and_keeps_the_connection():
    rubbish = [
        "",
        "nonsense",
        b"\xff",
        '{"op": "png"}',
        rig.frame(ODOM).replace("/odom", "/other"),
        "[" * 99_999,
    ]

    async def misbehave(socket):
        for payload in rubbish:
            await socket.send(payload)
        await socket.send([rig.frame(SCAN)[:50], rig.frame(SCAN)[50:]])

    async def scenario():
        async with scripted(misbehave) as url, listening(url) as client:
            await until(lambda: len(client.records) == 2)
        assert (client.status.refused, client.status.connections) == (len(rubbish), 1)

    asyncio.run(scenario())


def test_an_oversized_frame_is_refused_by_its_header():
    async def misbehave(socket):
        socket.transport.write(b"\x82\x7f" + (frames.MAX_FRAME + 1).to_bytes(8))

    async def scenario():
        async with scripted(misbehave) as url, listening(url) as client:
            await until(lambda: client.records)
        assert client.status.refused == 1 and "exceeds limit" in client.status.last_refusal

    asyncio.run(scenario())


def test_a_flood_is_slowed_and_then_cut_off(monkeypatch):
    monkeypatch.setattr(connection, "BURST", 0.1)
    monkeypatch.setattr(connection, "FLOOD_AFTER", 0.3)

    async def misbehave(socket):
        socket.transport.write((b"\x81\x7d" + b"x" * 125) * 100_000)

    async def scenario():
        async with scripted(misbehave) as url, listening(url) as client:
            await until(lambda: client.records)
        assert any("frames a second" in line for line in client.news) and client.status.refused < 50_000

    asyncio.run(scenario())
