"""A stand-in for rosbridge_suite and rosapi, fed with records. It has the real server's frames and traps.

bridge = StandIn(ros=2)
async with bridge.serve() as server:        # on loopback; bridge.url says where
    bridge.advertise("/scan")               # or let the first record do it
    bridge.publish(record)
"""

import asyncio
import base64
import dataclasses
import json
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from itertools import count

import cbor2
import msgspec
import numpy as np
from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

from corrobot.collectors import messages
from corrobot.collectors.bags.writer import to_message
from corrobot.collectors.records import SECOND, Telemetry
from tests.lab import wire

_BEST_EFFORT = (messages.LASER_SCAN, messages.POINT_CLOUD, messages.IMU)
_WITH_FIXED_ARRAYS = (messages.ODOMETRY, messages.IMU)
_ARRAY_TAGS = {"float32": 85, "float64": 86}


class StandIn:
    """Call it from the event loop that serves it. `rosapi=False` is a bridge that runs without rosapi."""

    def __init__(self, ros: int = 1, rosapi: bool = True):
        self.ros, self._rosapi = ros, rosapi
        self.topics: dict[str, str] = {}
        self.requests: list[dict] = []  # all that clients have sent
        self._clients: dict[object, _Client] = {}
        self._latched: dict[str, list[Telemetry]] = {}
        self._counts: dict[str, int] = {}

    @asynccontextmanager
    async def serve(self, port: int = 0, **options):
        """`options` go to the WebSocket server, such as `ssl` or `sock`."""
        place = {} if "sock" in options else {"host": "127.0.0.1", "port": port}
        async with serve(
            self._attend, compression=None, ping_interval=None, close_timeout=0.2, **place, **options
        ) as server:
            address, port = server.sockets[0].getsockname()
            self.url = f"{'wss' if options.get('ssl') else 'ws'}://{address}:{port}"
            yield server

    def advertise(self, topic: str, type: str | None = None):
        self.topics[topic] = type or wire.TYPES[topic]

    def publish(self, record: Telemetry):
        topic = record.topic
        if topic not in self.topics:
            self.advertise(topic, to_message(record, False).__msgtype__)
        if self.topics[topic] == messages.TF:
            self._latched.setdefault(topic, []).append(record)
        self._counts[topic] = self._counts.get(topic, 0) + 1
        frames = {}
        for client in self._clients.values():
            if subscription := client.subscriptions.get(topic):
                if subscription.compression not in frames:
                    frames[subscription.compression] = self._frame(record, subscription.compression)
                subscription.offer(frames[subscription.compression])

    def subscribers(self, topic: str) -> int:
        """How many clients would get a record on a topic."""
        return sum(topic in client.subscriptions for client in self._clients.values())

    def stall(self):
        """The present connections fall silent without closing, as after a Wi-Fi drop."""
        for connection, client in self._clients.items():
            connection.transport.pause_reading()
            client.subscriptions.clear()

    async def _attend(self, connection):
        client = self._clients[connection] = _Client(connection, self.ros)
        try:
            with suppress(ConnectionClosed):
                async for text in connection:
                    with suppress(ValueError, KeyError, TypeError):  # the real server only logs these
                        self.requests.append(request := json.loads(text))
                        self._obey(client, request)
        finally:
            del self._clients[connection]

    def _obey(self, client, request):
        if request["op"] == "subscribe":
            self._subscribe(client, request)
        elif request["op"] == "unsubscribe":
            client.subscriptions.pop(request["topic"], None)
            client.mismatched.discard(request["topic"])
        elif request["op"] == "call_service":
            values = self._answer(request["service"].lstrip("/"), request.get("args") or {})
            reply = {"op": "service_response", "service": request["service"]}
            reply["values"] = f"Service {request['service']} does not exist" if values is None else values
            reply["result"] = values is not None
            client.send(_json(reply | ({"id": request["id"]} if "id" in request else {}), self.ros))

    def _subscribe(self, client, request):
        """No failure is ever answered."""
        topic, named = request["topic"], request.get("type")
        client.fragment_size = request.get("fragment_size", client.fragment_size)
        if not all(isinstance(request.get(key, 0), int) for key in ("throttle_rate", "queue_length")):
            return
        kind = messages.ros2_type(named) if named else self.topics[topic]
        if self.topics.get(topic, kind) != kind or (self.ros == 1 and "/msg/" in (named or "")):
            return
        if self.ros == 2 and kind in _BEST_EFFORT and topic not in self.topics:
            client.mismatched.add(topic)  # with no publisher to copy, it asks for reliable delivery
        subscription = _Subscription(client, request)
        others = [
            other.subscriptions[topic] for other in self._clients.values() if topic in other.subscriptions
        ]
        if any(topic in other.mismatched for other in self._clients.values()) or any(
            (other.compression == "cbor-raw") != (subscription.compression == "cbor-raw") for other in others
        ):
            return
        client.subscriptions[topic] = subscription
        for record in self._latched.get(topic, ()):
            subscription.offer(self._frame(record, subscription.compression))

    def _answer(self, service, arguments):
        types = {
            topic: kind.replace("/msg/", "/") if self.ros == 1 else kind
            for topic, kind in self.topics.items()
        }
        answers = {
            "rosapi/topics": {"topics": list(types), "types": list(types.values())},
            "rosapi/topic_type": {"type": types.get(arguments.get("topic"), "")},
            "rosapi/nodes": {"nodes": ["/rosbridge_websocket", "/rosapi"]},
            "rosapi/services": {
                "services": ["/rosapi/topics", "/rosapi/topic_type", "/rosapi/nodes", "/rosapi/services"]
            },
        }
        return answers.get(service) if self._rosapi else None

    def _frame(self, record, compression):
        topic, sequence = record.topic, self._counts[record.topic]
        frame = {"op": "publish", "topic": topic}
        if compression == "cbor-raw":
            secs, nsecs = divmod(time.time_ns(), SECOND)
            data = wire.encode(record, self.ros, sequence)
            return cbor2.dumps(frame | {"msg": {"secs": secs, "nsecs": nsecs, "bytes": data}})
        message = to_message(record, self.topics[topic] == messages.TWIST_STAMPED)
        frame["msg"] = _fields(message, self.ros, sequence, compression == "cbor")
        if compression != "cbor":
            return _json(frame, self.ros)
        return None if self.topics[topic] in _WITH_FIXED_ARRAYS else cbor2.dumps(frame)


class _Client:
    def __init__(self, connection, ros):
        self._connection, self._ros, self._fragmented = connection, ros, count()
        self.subscriptions, self.mismatched, self.fragment_size = {}, set(), None

    def send(self, frame):
        size = self.fragment_size
        if size is None or len(frame) <= size:
            broadcast([self._connection], frame)
        elif isinstance(frame, str):  # a binary frame that is too long is lost
            identity, total = next(self._fragmented), (len(frame) - 1) / size + 1
            for number, at in enumerate(range(0, len(frame), size)):
                part = {"op": "fragment", "id": identity, "data": frame[at : at + size], "num": number}
                broadcast([self._connection], _json(part | {"total": total}, self._ros))


class _Subscription:
    """A throttle drops what comes too soon, unless there is a queue, which then runs full and goes stale."""

    def __init__(self, client, request):
        self._client, self._topic = client, request["topic"]
        self.compression = request.get("compression", "none")
        self._spacing = request.get("throttle_rate", 0) / 1000
        self._queue = deque(maxlen=request.get("queue_length", 0))
        self._free_at = 0.0

    def offer(self, frame):
        if frame is None:
            return
        wait = self._free_at - time.monotonic()
        if wait <= 0 and not self._queue:
            self._send(frame)
        elif self._queue.maxlen:
            if not self._queue:
                asyncio.get_running_loop().call_later(wait, self._drain)
            self._queue.append(frame)

    def _drain(self):
        if self._client.subscriptions.get(self._topic) is self:
            self._send(self._queue.popleft())
            if self._queue:
                asyncio.get_running_loop().call_later(self._spacing, self._drain)

    def _send(self, frame):
        self._free_at = time.monotonic() + self._spacing
        self._client.send(frame)


def _fields(value, ros, sequence, binary):
    """A ROS 2 message as plain values, under the names that the server gives them."""
    if isinstance(value, np.ndarray):
        if value.dtype == np.uint8:
            return value.tobytes() if binary else base64.b64encode(value).decode()
        return cbor2.CBORTag(_ARRAY_TAGS[value.dtype.name], value.tobytes()) if binary else value.tolist()
    if isinstance(value, list):
        return [_fields(item, ros, sequence, binary) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    if ros == 1 and value.__msgtype__ == "std_msgs/msg/Header":
        stamp = {"secs": value.stamp.sec, "nsecs": value.stamp.nanosec}
        return {"seq": sequence, "stamp": stamp, "frame_id": value.frame_id}
    return {
        name: float(np.dtype(kind[1][0]).type(getattr(value, name)))
        if kind[1][0] in _ARRAY_TAGS
        else _fields(getattr(value, name), ros, sequence, binary)
        for name, kind in wire.field_types(value.__msgtype__)
    }


def _json(frame, ros):
    """Every number that is not finite becomes null."""
    text = msgspec.json.encode(frame).decode()
    return text.replace("/", "\\/") if ros == 1 else msgspec.json.format(text, indent=0)
