"""Judges graph changes and control calls on their way out: floods, enumeration, shutdowns and takeovers."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from corrobot.collectors.pcap.tap import NOTICE_INTERVAL, Meter, Table, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import ControlCall, Flow, GraphChange, NoticeKind

Effect = Literal["read", "register", "set_parameter", "shutdown", "publish", "call"]
Role = Literal["publisher", "subscriber", "service", "client", "participant"]

_SERVICE_EFFECTS: dict[str, Effect] = {
    "set_parameters": "set_parameter",
    "set_parameters_atomically": "set_parameter",
    "set_param": "set_parameter",
    "delete_param": "set_parameter",
    "describe_parameters": "read",
    "get_loggers": "read",
    "get_parameter_types": "read",
    "get_parameters": "read",
    "get_type_description": "read",
    "list_parameters": "read",
}
# The calls that list what exists. Nodes need none of them to work.
_SURVEYS = {
    *("getBusInfo", "getBusStats", "getMasterUri", "getParamNames", "getPublications", "getPublishedTopics"),
    *("getSubscriptions", "getSystemState", "getTopicTypes", "lookupNode", "list_parameters"),
    *("get_param_names", "node_details", "nodes", "publishers", "services", "subscribers", "topics"),
}
_ENUMERATION = 6  # different questions from one host to another
_ENUMERATION_WINDOW = 60 * SECOND
_FLOOD_WINDOW = 10 * SECOND
_RUNNING = 2 * SECOND  # a node that has published within this time is running


class _Newcomers(Struct):
    since: int
    count: int = 0
    flooding: bool = False
    noticed: int = 0


class Control:
    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._newcomers: Table[str, _Newcomers] = Table()
        self._surveys: Table[tuple[str, str], tuple[int, set[tuple[str, str, int]]]] = Table()
        self._registrations: Table[tuple[str, int, str], GraphChange] = Table()  # by master and node
        self._replacements: Table[tuple[str, str], GraphChange] = Table()  # by master and node
        self._publishing: Table[tuple[str, str], int] = Table()  # by host and node
        self._masters: Table[str, None] = Table()

    def examine(self, meter: Meter) -> None:
        if meter.protocol == "tcpros" and meter.node:
            self._publishing.put((meter.route.flow.source, meter.node), meter.last)

    def change(self, change: GraphChange) -> None:
        flow = change.flow
        if change.present and change.protocol != "rtps":  # discovery counts its own
            node = flow.destination, flow.destination_port, change.node
            is_new = change.protocol == "xmlrpc" and node not in self._registrations
            if is_new and self.is_participant_flood(flow, "xmlrpc", change.endpoint):
                return
            if self.is_endpoint_flood(flow, change.protocol):
                return
            if change.protocol == "xmlrpc":
                self._register(change, node)
        self._tap.emit(change)

    def service_call(self, service: str, parameter: str = "", **fields: Any) -> None:
        method = service.rpartition("/")[2]
        effect = _SERVICE_EFFECTS.get(method, "read" if service.startswith("/rosapi/") else "call")
        named = parameter if "parameter" in method and method != "list_parameters" else ""
        self.call(ControlCall(**fields, topic=named or service, method=method, effect=effect))

    def call(self, call: ControlCall) -> None:
        source, destination = call.flow.source, call.flow.destination
        if call.effect == "shutdown":
            message = f"{source} told a node on {destination} to shut down"
            self._notice(NoticeKind.SHUTDOWN_CALL, call, message, node=call.node)
        elif call.effect == "read" and call.method in _SURVEYS:
            since, questions = self._surveys.get((source, destination), (0, set()))
            if self._tap.now - since > _ENUMERATION_WINDOW or not questions:
                _, questions = self._surveys.put((source, destination), (self._tap.now, set()))
            if len(questions) < _ENUMERATION:  # each ROS 1 node has a port of its own
                questions.add(
                    (call.method, call.topic, call.flow.destination_port * (call.protocol == "xmlrpc"))
                )
            if len(questions) >= _ENUMERATION:
                message = f"{source} is listing the nodes, topics or parameters of {destination}"
                self._notice(NoticeKind.ENUMERATION, call, message)
        self._tap.emit(call)

    def replacement(self, call: ControlCall) -> None:
        """Judge a shutdown that claims to be the master's, on behalf of a new node with the same name."""
        master, host = call.flow.source, call.flow.destination
        if master not in self._masters:
            self.call(call)
            return
        latest = self._replacements.get((master, call.topic))
        if latest is None:
            self._takeover(call.flow, call.topic, host)
        elif latest.flow.source != host:
            if call.topic or abs(call.time - latest.time) < _RUNNING:  # the master may try for minutes
                self._takeover(latest.flow, latest.node, host)
        elif f":{call.flow.destination_port}/" in latest.endpoint + "/":
            # It ends the latest that was seen, so the newcomer is on the master's own host.
            self._takeover(call.flow, latest.node, host)
        self._tap.emit(replace(call, effect="register"))

    def is_participant_flood(self, flow: Flow, protocol: str, socket: str) -> bool:
        """Count a newcomer. `socket` is its port or its URI, or empty if another announced it."""
        key = f"{flow.source} {socket}"
        return (
            self._exceeds(flow.source_mac, 5000, "participants from one MAC", flow, protocol)
            or self._exceeds(flow.source, 250, "participants on one host", flow, protocol)
            or (bool(socket) and self._exceeds(key, 50, "participants from one socket", flow, protocol))
        )

    def is_endpoint_flood(self, flow: Flow, protocol: str) -> bool:
        return self._exceeds(f"{flow.source} endpoints", 10_000, "endpoints on one host", flow, protocol)

    def _exceeds(self, key: str, most: int, what: str, flow: Flow, protocol: str) -> bool:
        now = self._tap.now
        new = self._newcomers.put(key, self._newcomers.get(key) or _Newcomers(now))
        if now - new.since > _FLOOD_WINDOW:  # a flood that goes on into the next window is still one
            new.flooding = new.count > most and now - new.since < _FLOOD_WINDOW + SECOND
            new.since, new.count = now, 0
        new.count += 1
        if new.count <= most and not new.flooding:
            return False
        if now - new.noticed >= NOTICE_INTERVAL:
            new.noticed = now
            message = f"More than {most} new {what} in {_FLOOD_WINDOW // SECOND} s"
            self._tap.notice(NoticeKind.DISCOVERY_FLOOD, flow, protocol, message)
        return True

    def _register(self, change: GraphChange, node: tuple[str, int, str]) -> None:
        known, master = self._registrations.get(node), change.flow.destination
        if known and known.endpoint == change.endpoint:
            return
        holder = known.flow.source if known else master  # no tap sees a node on the master's host register
        self._masters.put(master, None)
        self._registrations.put(node, change)
        self._replacements.put((master, change.node), change)
        self._replacements.put((master, ""), change)  # an older master does not say which node it ends
        published = self._publishing.get((holder, change.node))
        if holder != change.flow.source and published and change.time - published < _RUNNING:
            self._takeover(change.flow, change.node, holder)

    def _takeover(self, flow: Flow, node: str, victim: str) -> None:
        message = f"{flow.source} has taken the name of a node that was running on {victim}"
        self._tap.notice(NoticeKind.NODE_TAKEN_OVER, flow, "xmlrpc", message, node=node, victim=victim)

    def _notice(self, kind: NoticeKind, call: ControlCall, message: str, node: str = "") -> None:
        self._tap.notice(kind, call.flow, call.protocol, message, node=node, victim=call.flow.destination)
