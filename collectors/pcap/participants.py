"""What discovery has told of each DDS participant: it names streams, makes the graph and doubts disposals."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from corrobot.collectors.pcap.announcements import (
    PARTICIPANT,
    Announcement,
    is_reply,
    is_request,
    parameter_name,
    ros_topic,
    ros_type,
)
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.notices.second_source import ADDRESS_PAUSE
from corrobot.collectors.pcap.tap import Meter, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import MAX_ENTRIES, Table
from corrobot.collectors.traffic import Flow, GraphChange, NoticeKind, Role

MAX_ENDPOINTS = 200_000
MAX_PER_PARTICIPANT = 256  # addresses, nodes, or disposals in doubt
_NAME_WAIT = SECOND // 4  # a node's name follows the announcement of its endpoints within this time
_LINGER = SECOND  # messages that were under way may arrive this long after a true disposal
_DOUBT = 60 * SECOND
_REQUEST_ROLES: dict[Role, Role] = {"publisher": "client", "subscriber": "service"}


class _Participant(Struct):
    prefix: bytes
    flow: Flow
    heard: int
    present: bool = False
    domain: int | None = None
    addresses: set[str] = field(default_factory=set)  # those it announced
    places: set[tuple[str, str]] = field(default_factory=set)  # the addresses and MACs it was heard from
    nodes: set[str] = field(default_factory=set)
    entities: dict[bytes, None] = field(default_factory=dict)  # of its present endpoints, in order
    doubts: dict[bytes, Announcement] = field(default_factory=dict)  # disposals, by GUID


def _at_home(flow: Flow, home: str) -> Flow:
    """What a discovery server passes on belongs to the participant's own host."""
    return replace(flow, source=home, source_port=0, source_mac="")


class Participants:
    def __init__(self, tap: Tap, control: Control) -> None:
        self._tap, self._control = tap, control
        self._participants: Table[bytes, _Participant] = Table()
        self._endpoints: Table[bytes, Announcement] = Table(MAX_ENDPOINTS)
        self._owners: Table[bytes, str] = Table(MAX_ENDPOINTS)  # the node of each GUID
        self._relays: Table[str, None] = Table()
        self._census: defaultdict[str, set[str]] = defaultdict(set)
        self._census_time = 0

    def names(self, guid: bytes) -> dict[str, Any]:
        endpoint, p = self._endpoints.get(guid), self._participants.get(guid[:12])
        only_node = next(iter(p.nodes)) if p and len(p.nodes) == 1 else ""
        topic = ros_topic(endpoint.topic) if endpoint else ""
        return {"topic": topic, "node": self._owners.get(guid, only_node), "domain": p.domain if p else None}

    def own_addresses(self, meter: Meter) -> Collection[str]:
        p = self._participants.get(bytes.fromhex(meter.writer[:24])) if meter.protocol == "rtps" else None
        return p.addresses if p else ()

    def nodes_on(self, host: str) -> set[str]:
        if self._census_time != self._tap.now:
            self._census_time = self._tap.now
            self._census.clear()
            room = MAX_ENTRIES
            for p in self._participants.values():
                for address in p.addresses if p.present and p.nodes and room > 0 else ():
                    self._census[address] |= p.nodes
                    room -= len(p.nodes)
        return self._census[host]

    def may_be_client(self, guid: bytes) -> bool:
        return guid not in self._endpoints or is_request(self._endpoints[guid].topic)

    def examine(self, meter: Meter) -> None:
        if meter.protocol != "rtps" or (guid := bytes.fromhex(meter.writer))[:12] not in self._participants:
            return
        p, flow = self._participant(guid[:12], meter.route.flow), meter.route.flow
        names = self.names(guid)
        meter.topic, meter.node, meter.domain = names.pop("topic"), names["node"], names["domain"]
        if endpoint := self._endpoints.get(guid):
            self._endpoints.move_to_end(guid)
            meter.type = ros_type(endpoint.type)
            for request in meter.requests if is_request(endpoint.topic) else ():
                seen = self._tap.seen(flow, "rtps", meter.last)
                self._control.service_call(meter.topic, parameter_name(request), **seen, **names)
        elif reader := self._endpoints.get(meter.reader):  # the writer's one announcement was lost
            meter.topic, meter.type = ros_topic(reader.topic), ros_type(reader.type)
        if meter.messages:
            self._hear(p, flow, meter.last, guid)

    def name_nodes(self, prefix: bytes, flow: Flow, nodes: dict[str, list[bytes]]) -> None:
        p = self._participant(prefix, flow)
        for name, entities in nodes.items():
            if name not in p.nodes and len(p.nodes) < MAX_PER_PARTICIPANT:
                p.nodes.add(name)
                self._report(
                    p, Announcement(self._tap.now, flow, prefix, "participant", prefix + PARTICIPANT), name
                )
            for entity in entities:
                self._owners.put(prefix + entity, self._owners.get(prefix + entity, name))

    def announce(self, a: Announcement) -> None:
        prefix, flow = a.guid[:12], a.flow
        if not a.present:
            if prefix in self._participants:
                self._dispose(self._participants[prefix], a)
            return
        p, relayed = self._participant(prefix, flow), a.sender != prefix
        if a.role == "participant":
            self._add_participant(p, a, relayed)
        elif a.guid[12:] not in p.entities and len(p.entities) < MAX_ENDPOINTS:
            p.entities[a.guid[12:]] = None
            self._endpoints.put(a.guid, a)
            a.flow = _at_home(flow, p.flow.source) if relayed else flow
            if not self._control.floods.of_endpoints(flow, "rtps"):
                self._report_soon(p, a)
        if relayed:
            self._relays.put(flow.source, None)
        else:
            self._hear(p, flow, a.time, b"")

    def _participant(self, prefix: bytes, flow: Flow) -> _Participant:
        if self._participants.overflowed or self._endpoints.overflowed:
            self._tap.blind(flow, "rtps", "limit")
        known = self._participants.get(prefix)
        return self._participants.put(prefix, known or _Participant(prefix, flow, self._tap.now))

    def _add_participant(self, p: _Participant, a: Announcement, relayed: bool) -> None:
        # Only the participant may add to its addresses, or anyone could pass for it.
        if not p.addresses or a.flow.source in p.addresses or relayed or a.time - p.heard > ADDRESS_PAUSE:
            if len(p.addresses) < MAX_PER_PARTICIPANT:
                p.addresses.update(a.addresses, [] if relayed else [a.flow.source])
            p.domain = p.domain if a.domain is None else a.domain
        if not p.present:
            p.flow = a.flow = _at_home(a.flow, a.addresses[0]) if relayed and a.addresses else a.flow
            p.present = True
            if not self._control.floods.of_participants(
                a.flow, "rtps", "" if relayed else str(a.flow.source_port)
            ):
                self._report(p, a, "")

    def _dispose(self, p: _Participant, a: Announcement) -> None:
        """The names stay, for the last slices and in case the disposal is forged."""
        # A discovery server disposes of those that it has lost touch with.
        if a.flow.source not in self._relays or a.sender == p.prefix:
            place = a.flow.source, a.flow.source_mac
            stranger = p.addresses and a.flow.source not in p.addresses and place not in p.places
            if stranger and a.time - p.heard < _LINGER:
                self._forged(p, a)
            elif len(p.doubts) < MAX_PER_PARTICIPANT:
                p.doubts[a.guid] = a
        for entity in list(p.entities) if a.role == "participant" else p.entities.keys() & {a.guid[12:]}:
            del p.entities[entity]
            if endpoint := self._endpoints.get(p.prefix + entity):
                self._report_soon(p, replace(endpoint, time=a.time, present=False))
        if a.role == "participant" and p.present:
            p.present = False
            self._report_soon(p, replace(a, flow=p.flow, topic="", type=""))

    def _hear(self, p: _Participant, flow: Flow, time: int, writer: bytes) -> None:
        """A robot that has roamed also says goodbye from a new place. In a forgery, the owner stays."""
        if len(p.places) < MAX_PER_PARTICIPANT:
            p.places.add((flow.source, flow.source_mac))
        for guid, a in list(p.doubts.items()):
            still_writes = guid == writer and guid in self._endpoints and guid[12:] not in p.entities
            if time - a.time > _DOUBT:
                del p.doubts[guid]
            elif time - a.time > _LINGER and (
                still_writes or (a.flow.source, a.flow.source_mac) not in p.places
            ):
                self._forged(p, p.doubts.pop(guid))
        if not p.addresses or flow.source in p.addresses:
            p.heard = max(p.heard, time)

    def _forged(self, p: _Participant, a: Announcement) -> None:
        message = f"A {a.role} on {p.flow.source} was announced as gone, and not by its owner"
        names = self.names(a.guid)
        self._tap.notice(NoticeKind.FORGED_DISPOSAL, a.flow, "rtps", message, victim=p.flow.source, **names)

    def _report_soon(self, p: _Participant, a: Announcement) -> None:
        self._tap.schedule(self._tap.now + _NAME_WAIT, lambda: self._report(p, a, self.names(a.guid)["node"]))

    def _report(self, p: _Participant, a: Announcement, node: str) -> None:
        if is_reply(a.topic):  # a service has two topics, and the request's stands for both
            return
        change = GraphChange(
            **self._tap.seen(a.flow, "rtps", a.time),
            topic=ros_topic(a.topic),
            node=node,
            domain=p.domain,
            role=_REQUEST_ROLES.get(a.role, a.role) if is_request(a.topic) else a.role,
            present=a.present,
            type=ros_type(a.type),
            endpoint=a.guid.hex(),
        )
        self._control.change(change)
