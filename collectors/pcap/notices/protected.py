"""Publishers on protected topics from outside an allow-list."""

from ipaddress import ip_address, ip_network

from msgspec import Struct

from corrobot.collectors.pcap.tap import Tap
from corrobot.collectors.traffic import Flow, NoticeKind


class AllowList(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The Zeek package's options of the same names. Raises ValueError for what is no address or network."""

    allowed_publishers: tuple[str, ...] = ()  # while it is empty, all may publish
    protected_topics: tuple[str, ...] = ("/cmd_vel",)  # each also stands for itself in any namespace

    def __post_init__(self) -> None:
        for network in self.allowed_publishers:
            ip_network(network, strict=False)


class Protected:
    def __init__(self, tap: Tap, allow_list: AllowList) -> None:
        self._tap = tap
        self._allowed = [ip_network(network, strict=False) for network in allow_list.allowed_publishers]
        self._topics = tuple("/" + topic.removeprefix("/") for topic in allow_list.protected_topics)

    def check(self, flow: Flow, protocol: str, topic: str, node: str, domain: int | None) -> None:
        if not (self._allowed and topic.endswith(self._topics)):
            return
        if not any(ip_address(flow.source) in network for network in self._allowed):
            message = f"{flow.source} publishes on a protected topic, and is not on the allow-list"
            victim = "" if ip_address(flow.destination).is_multicast else flow.destination
            names = {"topic": topic, "node": node, "domain": domain, "victim": victim}
            self._tap.notice(NoticeKind.UNLISTED_PUBLISHER, flow, protocol, message, **names)
