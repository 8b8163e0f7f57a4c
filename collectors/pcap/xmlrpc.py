"""Calls to a ROS 1 master or node."""

import re
import xmlrpc.client
import zlib
from collections.abc import Iterator
from typing import Any
from xml.parsers.expat import ExpatError

from corrobot.collectors.messages import ros2_type
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.tap import Tap, printable
from corrobot.collectors.pcap.tcp import Reader
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import ControlCall, Effect, Flow, GraphChange, Role

MAX_CALL = 16 << 20  # bytes; a robot's description is a parameter
_MAX_HEADER = 1 << 16
_REPLACEMENT_WAIT = SECOND // 4  # for the registration that caused a shutdown

_ROLES: dict[str, Role] = {
    "registerPublisher": "publisher",
    "registerService": "service",
    "registerSubscriber": "subscriber",
}
_METHODS: dict[Effect, tuple[str, ...]] = {
    "set_parameter": ("deleteParam", "paramUpdate", "setParam"),
    "shutdown": ("shutdown",),
    "register": (
        *_ROLES,
        *("un" + method for method in _ROLES),
        *("publisherUpdate", "requestTopic", "subscribeParam", "unsubscribeParam"),
    ),
    "read": (
        *("getBusInfo", "getBusStats", "getMasterUri", "getName", "getParam", "getParamNames", "getPid"),
        *("getPublications", "getPublishedTopics", "getSubscriptions", "getSystemState", "getTopicTypes"),
        *("getUri", "hasParam", "lookupNode", "lookupService", "searchParam"),
    ),
}
_EFFECTS = {method: effect for effect, methods in _METHODS.items() for method in methods}
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))  # not allowed in XML, but roscpp ends base64 with a zero
_LENGTH = re.compile(rb"\ncontent-length:\s*(\d{1,12})", re.IGNORECASE)
# What xmlrpc.client raises for a document that is no call.
_MALFORMED = (
    ExpatError,
    xmlrpc.client.Error,
    zlib.error,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
)


def _plain_values(values: Any) -> Iterator[str]:
    stack = [values]
    while stack:
        value = stack.pop()
        if isinstance(value, list | tuple):
            stack += reversed(value)
        elif isinstance(value, str | int | float):
            yield printable(str(value).encode())


class XmlRpc(Reader):
    def __init__(self, tap: Tap, control: Control, route: Route) -> None:
        self._tap, self._control, self._caller = tap, control, route.forth
        self._buffer = bytearray()
        self._skipping = 0

    def read(self, route: Route, data: bytes) -> None:
        if route.forth != self._caller:
            return
        self._buffer += data[self._skipping :]
        self._skipping = max(0, self._skipping - len(data))
        while (start := self._buffer.find(b"\r\n\r\n", 0, _MAX_HEADER) + 4) >= 4:
            length = _LENGTH.search(self._buffer, 0, start)
            end = start + (int(length[1]) if length else 0)
            if end - start > MAX_CALL:
                self._skipping = max(0, end - len(self._buffer))
                self._tap.blind(route.flow, "xmlrpc", "limit")
            elif end > len(self._buffer):
                return
            else:
                self._parse(route.flow, bytes(self._buffer[start:end]))
            del self._buffer[:end]
        del self._buffer[:-_MAX_HEADER]

    def lose(self, route: Route, size: int) -> None:
        if route.forth == self._caller:
            self._buffer.clear()
            self._skipping = 0

    def _parse(self, flow: Flow, body: bytes) -> None:
        try:
            if body.startswith(b"\x1f\x8b"):
                body = zlib.decompressobj(31).decompress(body, MAX_CALL)
            arguments: Any
            arguments, method = xmlrpc.client.loads(body.translate(None, _CONTROLS).decode(errors="replace"))
            calls = [(method, arguments)]
            if method == "system.multicall":
                calls = [(call["methodName"], call["params"]) for call in arguments[0]]
        except _MALFORMED:
            return
        for method, arguments in calls:
            # Every ROS method takes the caller's name first.
            if isinstance(method, str) and method in _EFFECTS and (values := list(_plain_values(arguments))):
                self._report(flow, method, *[*values, "", "", ""][:4])

    def _report(self, flow: Flow, method: str, node: str, name: str, third: str, fourth: str) -> None:
        seen: dict[str, Any] = self._tap.seen(flow, "xmlrpc") | {"node": node, "topic": name}
        if method == "shutdown":
            replaced = node == "/master" and "new node registered with same name" in name
            ended = re.match(r"\[([^]]*)]", name)
            seen["topic"] = ended[1] if replaced and ended else ""
            if replaced:
                call = ControlCall(**seen, method=method, effect="shutdown")
                self._tap.schedule(call.time + _REPLACEMENT_WAIT, lambda: self._control.replacement(call))
                return
        elif method == "requestTopic" and third == "UDPROS":
            self._tap.blind(flow, "udpros", "not_decoded")
        self._control.call(ControlCall(**seen, method=method, effect=_EFFECTS[method]))
        if role := _ROLES.get(method.removeprefix("un")):
            present = method in _ROLES
            type = ros2_type(third) if present and role != "service" else ""
            endpoint = fourth if present else third
            self._control.change(
                GraphChange(**seen, role=role, present=present, type=type, endpoint=endpoint)
            )
