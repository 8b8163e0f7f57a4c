"""rosbridge sessions: what each client publishes, subscribes to and calls."""

import json
import re

from corrobot.collectors.messages import ros2_type
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.packets import Route, reverse
from corrobot.collectors.pcap.tap import Meter, Tap, ends_of, printable
from corrobot.collectors.pcap.tcp import Reader
from corrobot.collectors.pcap.websocket import Client, begins_object
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import ControlCall, GraphChange, Role

PORT = 9090  # where a session that cannot be read is taken for rosbridge
MAX_TOPICS = 1024
_ROLES: dict[str, Role] = {
    "advertise": "publisher",
    "advertise_service": "service",
    "subscribe": "subscriber",
}
# A server's frame that begins a published message, in JSON or in CBOR.
_SERVED = re.compile(
    rb"[\x01\x02\x81\x82](?:[\0-\x7d]|\x7e..|\x7f.{8})"
    rb'(?:\{"op": ?"publish", ?"topic": ?"([^"]+)|\xa3bopgpublishetopic(?:\x78(.)|([\x61-\x77])))',
    re.DOTALL,
)


def _operation(message: bytes) -> list[str]:
    """Its op, the topic or service that it names, and the type."""
    try:
        members = json.loads(message)
        texts = members["op"], members.get("service") or members.get("topic") or "", members.get("type") or ""
        return [printable(text.encode()) for text in texts]
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        return ["", "", ""]


def _served_topic(data: bytes) -> str:
    if not (served := _SERVED.match(data)):
        return ""
    if served[1]:
        return printable(served[1].replace(b"\\/", b"/"))
    return printable(data[served.end() :][: served[2][0] if served[2] else served[3][0] & 0x1F])


def is_under_way(data: bytes) -> bool:
    """Whether a segment shows a session whose handshake the tap has missed."""
    return begins_object(data) or bool(_served_topic(data))


class Rosbridge(Reader):
    def __init__(self, tap: Tap, control: Control, route: Route, data: bytes) -> None:
        """`data` is the first segment that it will read."""
        self._tap, self._control = tap, control
        self._route = reverse(route) if _served_topic(data) else route
        self._joined = not data.startswith(b"GET ")  # whether the tap may have missed subscriptions
        self._client = Client(in_handshake=not self._joined)
        self._held: Table[tuple[Role, str], str] = Table(MAX_TOPICS)  # the type, by role and name
        self._meters: Table[str, Meter] = Table(MAX_TOPICS)

    def read(self, route: Route, data: bytes) -> None:
        if route.forth == self._route.forth:
            self._read_client(data)
        elif self._joined and (topic := _served_topic(data)):
            self._take("subscribe", topic, "", 0)
        elif not data.startswith((b"HTTP", b"\x89")):  # rosbridge never speaks first, but for its pings
            self.done = self._may_be_foreign()

    def lose(self, route: Route, size: int) -> None:
        if route.forth == self._route.forth:
            self._client, self._joined = Client(in_handshake=False), True

    def close(self) -> None:
        for role, name in list(self._held):
            self._set_role(role, name, "", present=False)

    def _may_be_foreign(self) -> bool:
        return not self._held and self._route.flow.destination_port != PORT

    def _read_client(self, data: bytes) -> None:
        for message in self._client.read(data):
            op, name, type = _operation(message or b"")
            if not op and self._may_be_foreign():
                self.done = True
                return
            if message is None:
                self._tap.blind(self._route.flow, "rosbridge", "compressed")
            if op == "unsubscribe":  # messages that were under way would show the subscription anew
                self._joined = False
            self._take(op, name, type, len(message or b""))
        self.done = self._client.is_plain_http

    def _take(self, op: str, name: str, type: str, size: int) -> None:
        role = _ROLES.get(op.removeprefix("un"))
        if not name or not (role or op in ("publish", "call_service")):
            return
        name = "/" + name.removeprefix("/")  # rosbridge resolves a relative name from the root
        self._set_role("participant", "", "", present=True)
        if role:
            self._set_role(role, name, type, present=op in _ROLES)
        elif op == "call_service":
            self._control.service_call(name, **self._tap.seen(self._route.flow, "rosbridge"))
        else:
            self._count(name, size)

    def _count(self, topic: str, size: int) -> None:
        flow = self._route.flow
        if (meter := self._meters.get(topic)) is None:
            self._set_role("publisher", topic, "", present=True)
            type = self._held["publisher", topic]
            meter = self._meters.put(
                topic, Meter("rosbridge", ends_of(flow) + topic, self._route, topic, type)
            )
            seen = self._tap.seen(flow, "rosbridge")
            self._control.call(ControlCall(**seen, topic=topic, method="publish", effect="publish"))
        if not meter.open:
            self._tap.open(meter)
        meter.published += 1
        meter.count(self._tap.now, size, 0)

    def _set_role(self, role: Role, name: str, type: str, present: bool) -> None:
        if ((role, name) in self._held) != present:
            type = self._held.put((role, name), ros2_type(type)) if present else self._held.pop((role, name))
            seen, endpoint = self._tap.seen(self._route.flow, "rosbridge"), ends_of(self._route.flow)
            self._control.change(
                GraphChange(**seen, topic=name, role=role, present=present, type=type, endpoint=endpoint)
            )
