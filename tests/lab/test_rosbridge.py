"""The same tests hold the stand-in and the real rosbridge_suite to the same frames and traps."""

import asyncio
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import cbor2
import pytest
import websockets
from websockets.sync.client import connect

from tests.lab import wire
from tests.lab.rosbridge import StandIn
from tests.lab.scenarios import Run
from tests.lab.session import REAL_ROSBRIDGE
from tests.lab.simulation import Simulation

TYPES = {topic: kind.replace("/msg/", "/") for topic, kind in wire.TYPES.items()}


@pytest.fixture(scope="module", params=["ros1-standin", "fastdds-standin", "ros1-real", "fastdds-real"])
def bridge(request, tmp_path_factory):
    stack, server = request.param.split("-")
    environment = dict(os.environ)
    if server == "standin":
        environment.pop(REAL_ROSBRIDGE[stack], None)
    elif not environment.get(REAL_ROSBRIDGE[stack]):
        pytest.skip(f"{REAL_ROSBRIDGE[stack]} does not name a real rosbridge_suite")
    options = (
        "--stack",
        stack,
        "--world=outdoor",
        "--rosbridge-port=0",
        "--out",
        tmp_path_factory.mktemp("bridge"),
    )
    command = sys.executable, "-m", "tests.lab", "serve", "normal", *options
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as lab:
        try:
            yield SimpleNamespace(url=lab.stdout.readline().split()[-1], ros=1 if stack == "ros1" else 2)
        finally:
            lab.terminate()


def subscribe(client, topic, **options):
    client.send(json.dumps({"op": "subscribe", "topic": topic, "type": TYPES.get(topic)} | options))


def parse(frame):
    return json.loads(frame) if isinstance(frame, str) else cbor2.loads(frame)


def receive(client):
    return parse(client.recv(timeout=30))


def all_else(client):
    """What comes, beside commands, in the time that ten commands take."""
    subscribe(client, "/cmd_vel")
    others, commands = [], 0
    while commands < 10:
        if (frame := receive(client)).get("topic") == "/cmd_vel":
            commands += 1
        else:
            others.append(frame)
    return others


def shape(value):
    """Names, order and types, without the values."""
    if isinstance(value, dict):
        return [(key, shape(item)) for key, item in value.items()]
    if isinstance(value, list):
        return {repr(shape(item)) for item in value if item is not None}
    return value.tag if isinstance(value, cbor2.CBORTag) else type(value)


def recorded(shared, ros, name):
    [path] = (shared / "rosbridge" / f"ros{ros}").glob(f"{name}_0.*")
    return path.read_text() if path.suffix == ".json" else path.read_bytes()


@pytest.mark.parametrize("name", ["scan_none", "scan_cbor", "odom_none"])
def test_frames_are_shaped_like_recorded_ones(bridge, shared, name):
    topic, compression = name.split("_")
    with connect(bridge.url) as client:
        subscribe(client, f"/{topic}", compression=compression)
        frame, real = client.recv(timeout=30), recorded(shared, bridge.ros, name)
    assert shape(parse(frame)) == shape(parse(real))
    assert frame[:32] == real[:32]


def test_json_has_null_for_a_beam_with_no_return(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/scan")
        assert None in receive(client)["msg"]["ranges"]


def test_cbor_delivers_nothing_of_a_type_with_a_fixed_array(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/imu", compression="cbor")
        assert not all_else(client)


def test_json_gets_nothing_of_a_topic_that_another_takes_raw(bridge):
    with connect(bridge.url) as first, connect(bridge.url) as second:
        subscribe(first, "/joint_states", compression="cbor-raw")
        assert b"front_left_wheel" in receive(first)["msg"]["bytes"]
        subscribe(second, "/joint_states")
        assert not all_else(second)


def test_a_failed_subscription_is_not_answered(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/scan", type="nav_msgs/Odometry")
        client.send(json.dumps({"op": "subscribe", "topic": "/nothing"}))
        client.send("[1, 2]")
        assert not all_else(client)


def test_only_ros_2_takes_a_type_in_its_long_form(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/odom", type="nav_msgs/msg/Odometry")
        assert bool(all_else(client)) == (bridge.ros == 2)


def test_json_is_fragmented_with_a_fractional_total(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/scan", fragment_size=1000)
        parts = [receive(client)]
        parts += [receive(client) for _ in range(int(parts[0]["total"]) - 1)]
    assert isinstance(parts[0]["total"], float)
    assert json.loads("".join(part["data"] for part in parts))["topic"] == "/scan"


def test_a_binary_frame_above_the_fragment_size_is_lost(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/scan", compression="cbor", fragment_size=1000)
        assert not all_else(client)


def test_a_throttled_queue_goes_stale(bridge):
    with connect(bridge.url) as client:
        subscribe(client, "/odom", throttle_rate=250, queue_length=20)
        seconds, nanoseconds = [receive(client) for _ in range(6)][-1]["msg"]["header"]["stamp"].values()
    assert time.time() - seconds - nanoseconds / 1e9 > 0.7


@pytest.mark.parametrize("bridge", ["ros1-standin", "ros1-real"], indirect=True)
def test_rosapi_lists_the_topics_and_the_mount_is_latched(bridge):
    with connect(bridge.url) as client:
        client.send(json.dumps({"op": "call_service", "service": "/rosapi/topics", "id": "mine"}))
        answer = receive(client)
        assert list(answer) == ["op", "service", "values", "result", "id"]
        assert ("/scan", "sensor_msgs/LaserScan") in zip(*answer["values"].values(), strict=True)
        subscribe(client, "/tf_static")
        assert receive(client)["msg"]["transforms"][0]["child_frame_id"] == "laser"


def first_frame(ros, topic, *, early=False, **options):
    """Of a stand-in on plain loopback, which gets a sweep and then a command."""

    async def listen():
        bridge = StandIn(ros)
        async with bridge.serve(), websockets.connect(bridge.url, max_size=None) as client:
            if not early:
                bridge.advertise(topic)
            for name, more in ((topic, options), ("/cmd_vel", {})):
                await client.send(json.dumps({"op": "subscribe", "topic": name, "type": TYPES[name]} | more))
            while not bridge.subscribers("/cmd_vel"):
                await asyncio.sleep(0.005)
            for record in Simulation(Run(lidar="3d" if topic == "/points" else "2d", seconds=0.2)).records():
                bridge.publish(record)
            return parse(await client.recv())

    return asyncio.run(asyncio.wait_for(listen(), 30))


@pytest.mark.parametrize("ros", [1, 2])
@pytest.mark.parametrize("compression", ["none", "cbor", "cbor-raw"])
def test_the_stand_ins_clouds_are_shaped_like_recorded_ones(shared, ros, compression):
    real = parse(recorded(shared, ros, f"points_{compression}"))
    assert shape(first_frame(ros, "/points", compression=compression)) == shape(real)


@pytest.mark.parametrize(("ros", "first"), [(1, "/scan"), (2, "/cmd_vel")])
def test_on_ros_2_a_subscriber_that_comes_before_the_scanner_gets_nothing(ros, first):
    assert first_frame(ros, "/scan", early=True)["topic"] == first
