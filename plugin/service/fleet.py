"""Says which robots a piece of traffic belongs to."""

import ipaddress
import socket
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from urllib.parse import urlsplit

from corrobot.collectors.traffic import Notice, Traffic
from corrobot.config import Config, Robot
from corrobot.config.schema import MAC

Names = frozenset[str]
_NOBODY: Names = frozenset()
_MOVED_AFTER = 50  # records from a robot's MAC at other addresses, and none at the configured one


def _identified(robot: Robot) -> bool:
    return bool(robot.hosts or robot.namespace or robot.domain is not None)


def _addresses(name: str) -> set[str] | None:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError):
        return None


class Fleet:
    """A namespace counts for more than a MAC, a MAC for more than an address, and a DDS domain least."""

    def __init__(self, config: Config) -> None:
        robots = config.robots
        self._sole = robots[0].name if len(robots) == 1 and not _identified(robots[0]) else None
        self._domains = {robot.name: robot.domain for robot in robots}
        self._by_domain: dict[int | None, Names] = defaultdict(frozenset)
        self._by_namespace: dict[str, Names] = defaultdict(frozenset)
        self._by_mac: dict[str, Names] = defaultdict(frozenset)
        self._by_host_name: dict[str, Names] = defaultdict(frozenset)
        self._by_network: dict[ipaddress.IPv4Network | ipaddress.IPv6Network, Names] = defaultdict(frozenset)
        self._resolved: dict[str, set[str]] = {}
        self._elsewhere: dict[str, int] = {}
        for robot in robots:
            self._add(robot)
        self.unresolved: list[str] = []
        self.resolve()

    def _add(self, robot: Robot) -> None:
        name = {robot.name}
        if robot.domain is not None:
            self._by_domain[robot.domain] |= name
        if robot.namespace:
            self._by_namespace[robot.namespace] |= name
        hosts = robot.hosts
        if robot.rosbridge and not self._sole and not _identified(robot):
            hosts = (urlsplit(robot.rosbridge).hostname or "",)
        for host in hosts:
            if MAC.fullmatch(host):
                self._by_mac[host.lower().replace("-", ":")] |= name
                continue
            try:
                self._by_network[ipaddress.ip_network(host)] |= name
            except ValueError:
                self._by_host_name[host] |= name

    def resolve(self) -> None:
        """Look the host names up again. This blocks. A name that fails keeps its last addresses."""
        with ThreadPoolExecutor(8) as pool:
            found = dict(zip(self._by_host_name, pool.map(_addresses, self._by_host_name), strict=True))
        self.unresolved = [name for name, addresses in found.items() if addresses is None]
        self._resolved = {name: now or self._resolved.get(name, set()) for name, now in found.items()}
        self._at_address = lru_cache(maxsize=16_384)(self._look_up)

    def networks(self, robot: str) -> list[str]:
        """The addresses and subnets that are the robot's, as far as the config and DNS say."""
        given = [str(network) for network, names in self._by_network.items() if robot in names]
        named = (self._resolved[name] for name, names in self._by_host_name.items() if robot in names)
        return given + sorted(address for addresses in named for address in addresses)

    def _look_up(self, text: str) -> Names:
        named = [self._by_host_name[name] for name, found in self._resolved.items() if text in found]
        if named:
            return _NOBODY.union(*named)
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return _NOBODY
        around = [network for network in self._by_network if address in network]
        return self._by_network[max(around, key=lambda network: network.prefixlen)] if around else _NOBODY

    def _at(self, address: str, mac: str) -> Names:
        if known := self._by_mac.get(mac):
            return known
        # Whoever holds the old lease of a robot that has moved is not that robot.
        owners = self._at_address(address)
        return frozenset(name for name in owners if self._elsewhere.get(name, 0) < _MOVED_AFTER)

    def _note_lease(self, address: str, mac: str) -> None:
        for name in self._by_mac.get(mac, ()):
            self._elsewhere[name] = (
                0 if name in self._at_address(address) else self._elsewhere.get(name, 0) + 1
            )

    def _named(self, name: str) -> Names:
        if self._by_namespace:
            name = name[:256]
            while name := name.rpartition("/")[0]:
                if name in self._by_namespace:
                    return self._by_namespace[name]
        return _NOBODY

    def owners(self, record: Traffic) -> list[str]:
        """The names of the robots that the record belongs to. With none, it is for `UNASSIGNED`."""
        if self._sole:
            return [self._sole]
        flow = record.flow
        self._note_lease(flow.source, flow.source_mac)
        ends = [self._at(flow.source, flow.source_mac), self._at(flow.destination, flow.destination_mac)]
        if isinstance(record, Notice):
            ends.append(self._at(record.victim, ""))
        named = self._named(record.topic) or self._named(record.node)
        in_domain = self._by_domain.get(record.domain, _NOBODY)

        def possible(names: Names) -> Names:
            if record.domain is None:
                return names
            return frozenset(name for name in names if self._domains[name] in (None, record.domain))

        named, ends = possible(named), [possible(end) for end in ends]
        if named:
            ends = [end & named for end in ends]
        # A host that several robots share, such as a fleet's server, does not say whose traffic it is.
        certain = _NOBODY.union(*(end for end in ends if len(end) == 1))
        if len(named) == 1 or certain:
            return sorted(named if len(named) == 1 else certain)
        return list(in_domain) if len(in_domain) == 1 else []
