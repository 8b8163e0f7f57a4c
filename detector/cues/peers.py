"""Who belongs on a robot's network.

Addresses differ between robots that share a model, and leases change. So a host that takes a silent
publisher's place is adopted, and one that speaks beside it is a stranger.
"""

import ipaddress
from collections.abc import Collection
from contextlib import suppress

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import StreamSlice
from corrobot.detector.profile import NetworkProfile

MOST_HOSTS = 256
SETTLING = 5 * SECOND  # after a publisher is adopted, for its own listeners to show
SUCCESSION = 30 * SECOND  # of silence, before another host may take over a topic


def is_group(address: str) -> bool:
    first = address.partition(".")[0]
    return address.startswith("ff") or address.endswith(".255") or (first.isdigit() and int(first) >= 224)


def is_command(piece: StreamSlice) -> bool:
    return "cmd_vel" in piece.topic or piece.type.endswith(
        ("/Twist", "/TwistStamped", "/AckermannDriveStamped")
    )


class Peers:
    def __init__(self, profile: NetworkProfile, own: Collection[str]) -> None:
        self._profile = profile
        self._own = []
        self._own_macs = {entry.lower().replace("-", ":") for entry in own}
        for entry in own:
            with suppress(ValueError):  # a host name or a MAC
                self._own.append(ipaddress.ip_network(entry, strict=False))
        self._known = set(profile.hosts)
        self._roles = {address: address for address in profile.hosts}  # whom each host stands in for
        self._macs = {mac: address for address, macs in profile.hosts.items() for mac in macs}
        # A MAC behind several addresses is a router's, and says nothing about the host.
        for address, macs in profile.hosts.items():
            self._macs.update({mac: "" for mac in macs if self._macs[mac] != address})
        self._heard: dict[str, int] = {}  # when each trained host, or its stand-in, last published
        self._adopted: dict[str, int] = {}

    def knows(self, address: str, mac: str) -> bool:
        if address in self._known or is_group(address) or mac in self._own_macs:
            return True
        if self._macs.get(mac):
            self._adopt(address, self._macs[mac], "")
            return True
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

    def may_publish(self, piece: StreamSlice) -> bool:
        flow = piece.flow
        topic = self._profile.topics.get(piece.topic)
        if topic is None:
            return self.knows(flow.source, flow.source_mac) or not is_command(piece)
        roles = (self._roles.get(flow.source, ""), self._macs.get(flow.source_mac, ""))
        role = next((role for role in roles if role in topic.publishers), "")
        if not role and not is_command(piece):
            vacant = [host for host in topic.publishers if piece.seen - self._heard.get(host, 0) > SUCCESSION]
            if len(vacant) == len(topic.publishers):
                role = vacant[0]
                self._adopt(flow.source, role, flow.source_mac)
                self._adopted[role] = piece.seen
        if role:
            self._heard[role] = piece.seen
            if piece.seen - self._adopted.get(role, 0) < SETTLING and flow.destination not in self._known:
                self._adopt(flow.destination, "", flow.destination_mac)
                self._roles[flow.destination] = "*"
        return bool(role) or self._roles.get(flow.source) == "*"

    def may_set(self, address: str, mac: str) -> bool:
        role = self.role(address, mac)
        return role in self._profile.setters or (role == "*" and bool(self._profile.setters))
