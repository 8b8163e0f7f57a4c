"""rosbridge sessions: what each client publishes, subscribes to and calls."""

import json

from websockets.extensions import Extension
from websockets.frames import DATA_OPCODES, Frame
from websockets.protocol import Protocol, Side

from corrobot.collectors.messages import ros2_type
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.packets import Route
from corrobot.collectors.pcap.tap import Meter, Table, Tap, ends_of, printable
from corrobot.collectors.pcap.tcp import Reader
from corrobot.collectors.traffic import ControlCall, GraphChange, Role

PORT = 9090  # where a session that cannot be read is taken for rosbridge
MAX_OPERATION = 64 << 20  # bytes
MAX_TOPICS = 1024
_MAX_HANDSHAKE = 1 << 16
_MAX_FOREIGN = 20  # messages, before a WebSocket is left alone
_ROLES: dict[str, Role] = {
    "advertise": "publisher",
    "advertise_service": "service",
    "subscribe": "subscriber",
}


def _operation(message: bytearray) -> list[str]:
    """Its op, the topic or service that it names, and the type."""
    try:
        members = json.loads(message)
        texts = members["op"], members.get("service") or members["topic"], members.get("type") or ""
        return [printable(text.encode()) for text in texts]
    except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
        return ["", "", ""]


class _SkipCompressed(Extension):
    """Empties compressed frames, which Zeek cannot read either. A client may mix them with plain ones."""

    seen = False

    def decode(self, frame: Frame, *, max_size: int | None = None) -> Frame:
        self.seen |= frame.rsv1
        return Frame(frame.opcode, b"", frame.fin) if frame.rsv1 else frame

    def encode(self, frame: Frame) -> Frame:
        return frame


class Rosbridge(Reader):
    def __init__(self, tap: Tap, control: Control, route: Route) -> None:
        self._tap, self._control, self._route = tap, control, route
        self._buffer = bytearray()  # the handshake, and then each message
        self._socket: Protocol | None = None
        self._compression = _SkipCompressed()
        self._foreign = 0
        self._held: Table[tuple[Role, str], str] = Table(MAX_TOPICS)  # the type, by role and name
        self._meters: Table[str, Meter] = Table(MAX_TOPICS)

    def read(self, route: Route, data: bytes) -> None:
        if route.forth != self._route.forth:
            return
        if self._socket is None:
            self._buffer += data
            handshake, ended, data = bytes(self._buffer).partition(b"\r\n\r\n")
            self.done = b"websocket" not in handshake.lower() if ended else len(handshake) > _MAX_HANDSHAKE
            if self.done or not ended:
                return
            self._socket = self._listen()
        self._socket.receive_data(data)
        self._socket.data_to_send()  # its answers go nowhere
        for frame in self._socket.events_received():
            if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                self._buffer += frame.data
                if frame.fin and self._buffer:
                    self._read_operation(self._buffer)
                    self._buffer.clear()
        if self._compression.seen and (self._held or route.flow.destination_port == PORT):
            self._tap.blind(route.flow, "rosbridge", "compressed")

    def lose(self, route: Route, size: int) -> None:
        if route.forth == self._route.forth and self._socket:  # most segments start with a frame
            self._socket = self._listen()

    def close(self) -> None:
        for role, name in list(self._held):
            self._set_role(role, name, "", present=False)

    def _listen(self) -> Protocol:
        self._buffer.clear()
        socket = Protocol(Side.SERVER, max_size=MAX_OPERATION)
        socket.extensions = [self._compression]
        return socket

    def _read_operation(self, message: bytearray) -> None:
        op, name, type = _operation(message)
        role = _ROLES.get(op.removeprefix("un"))
        if not name or not (role or op in ("publish", "call_service")):
            self._foreign += 1
            self.done = self._foreign >= _MAX_FOREIGN and not self._held
            return
        name = "/" + name.removeprefix("/")  # rosbridge resolves a relative name from the root
        self._set_role("participant", "", "", present=True)
        if role:
            self._set_role(role, name, type, present=op in _ROLES)
        elif op == "call_service":
            self._control.service_call(name, **self._tap.seen(self._route.flow, "rosbridge"))
        else:
            self._count(name, len(message))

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
