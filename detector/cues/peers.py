"""Who belongs on a robot's network.

Addresses differ between robots that share a model, and leases change. So a host that takes a silent
publisher's place is adopted, and one that speaks beside it is a stranger.
"""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import StreamSlice
from corrobot.detector.profile import NetworkProfile, TopicProfile

MOST_HOSTS = 256
SETTLING = 5 * SECOND  # after a publisher is adopted, for its own listeners to show
SUCCESSION = 30 * SECOND  # of silence, before another host may take over a topic
_EVERY_NODE = {"ros_discovery_info", "rosout", "parameter_events", "statistics"}  # sends or takes these


def is_group(address: str) -> bool:
    first = address.partition(".")[0]
    return address.startswith("ff") or address.endswith(".255") or (first.isdigit() and int(first) >= 224)


def is_command(piece: StreamSlice) -> bool:
    return "cmd_vel" in piece.topic or piece.type.endswith(
        ("/Twist", "/TwistStamped", "/AckermannDriveStamped")
    )


def _tail(topic: str) -> str:
    """The name without its first namespace."""
    return topic[topic.find("/", 1) :] if topic.count("/") > 1 else topic


class Peers:
    def __init__(self, profile: NetworkProfile, own: Collection[str]) -> None:
        self._profile = profile
        self._own = [ipaddress.ip_network(entry, strict=False) for entry in own]
        self._known = set(profile.hosts)
        self._roles = {address: address for address in profile.hosts}  # whom each stands in for; * is anyone
        self._macs = {mac: address for address, macs in profile.hosts.items() for mac in macs}
        # A MAC behind several addresses is a router's, and says nothing about the host.
        for address, macs in profile.hosts.items():
            self._macs.update({mac: "" for mac in macs if self._macs[mac] != address})
        self._heard: dict[str, int] = {}  # when each trained host, or its stand-in, last published
        self._adopted: dict[str, StreamSlice] = {}  # with which each trained host's stand-in began
        self._tails = {_tail(name): name for name in profile.topics}
        self._flowed: set[str] = set()
        self._start = 0

    def knows(self, address: str, mac: str) -> bool:
        if address in self._known or is_group(address):
            return True
        if self._macs.get(mac):
            self._adopt(address, self._macs[mac], "")
            return True
        return self._is_own(address)

    def _is_own(self, address: str) -> bool:
        with suppress(ValueError):
            return any(ipaddress.ip_address(address) in network for network in self._own)
        return False

    def _adopt(self, address: str, role: str, mac: str) -> None:
        if len(self._known) < len(self._profile.hosts) + MOST_HOSTS:
            self._known.add(address)
            self._roles[address] = role
            if mac:
                self._macs.setdefault(mac, role)

    def role(self, address: str, mac: str) -> str:
        return self._macs.get(mac) or self._roles.get(address, "")

    def topic(self, piece: StreamSlice) -> TopicProfile | None:
        """What training saw of a topic: under its own name, or in the namespace of an absent robot."""
        topics = self._profile.topics
        self._start = self._start or piece.seen
        if piece.topic in topics:
            self._flowed.add(piece.topic)
            return topics[piece.topic]
        twin = self._tails.get(_tail(piece.topic)) or self._tails.get(piece.topic)
        return (
            topics[twin] if twin and twin not in self._flowed and piece.seen - self._start > SECOND else None
        )

    def stranger_in(self, piece: StreamSlice) -> Literal["publisher", "listener", "both"] | None:
        flow, topic = piece.flow, self.topic(piece)
        if piece.topic.rpartition("/")[2] in _EVERY_NODE:
            return None
        listener_known = self.knows(flow.destination, flow.destination_mac)
        if topic is None:
            commands = is_command(piece) and listener_known and not is_group(flow.destination)
            return "publisher" if commands and not self.knows(flow.source, flow.source_mac) else None
        if self._may_publish(piece, topic):
            return None if self.knows(flow.destination, flow.destination_mac) else "listener"
        return "publisher" if listener_known else "both"

    def _may_publish(self, piece: StreamSlice, topic: TopicProfile) -> bool:
        flow = piece.flow
        roles = (self._roles.get(flow.source, ""), self._macs.get(flow.source_mac, ""))
        role = next((role for role in roles if role in topic.publishers), "")
        # A host that sends only now and then, like a laptop, leaves no place to take when it is quiet.
        if not role and ((topic.steady and not is_command(piece)) or self._is_own(flow.source)):
            vacant = [
                host for host in topic.publishers if abs(piece.time - self._heard.get(host, 0)) > SUCCESSION
            ]
            if vacant and len(vacant) == len(topic.publishers):
                role = vacant[0]
                self._adopt(flow.source, role, flow.source_mac)
                self._adopted[role] = piece
        if not role:
            return self._roles.get(flow.source) == "*"
        self._heard[role] = piece.time
        if not (first := self._adopted.get(role)):
            return True
        if flow.source == role and (flow.destination, piece.topic) == (first.flow.destination, first.topic):
            self._dismiss(role)  # the real one is there after all
        elif piece.time - first.time < SETTLING and flow.destination not in self._known:
            self._adopt(flow.destination, "*", "")
        return True

    def _dismiss(self, role: str) -> None:
        flow = self._adopted.pop(role).flow
        if flow.source in self._profile.hosts:
            self._roles[flow.source] = flow.source
        else:
            self._known.discard(flow.source)
            self._roles.pop(flow.source, None)
            self._macs.pop(flow.source_mac, None)

    def may_set(self, address: str, mac: str) -> bool:
        role = self.role(address, mac)
        return role in self._profile.setters or (role == "*" and bool(self._profile.setters))
