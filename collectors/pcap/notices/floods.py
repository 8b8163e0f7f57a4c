"""Participants, nodes or endpoints that appear faster than robots start."""

from msgspec import Struct

from corrobot.collectors.pcap.tap import NOTICE_INTERVAL, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import Flow, NoticeKind

_WINDOW = 10 * SECOND


class _Newcomers(Struct):
    since: int
    count: int = 0
    flooding: bool = False
    noticed: int = 0


class Floods:
    """Each method counts a newcomer, and tells whether it is part of a flood."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._newcomers: Table[str, _Newcomers] = Table()

    def of_participants(self, flow: Flow, protocol: str, socket: str) -> bool:
        """`socket` is its port or its URI, or empty if another announced it."""
        key = f"{flow.source} {socket}"
        return (
            self._exceeds(flow.source_mac, 5000, "participants from one MAC", flow, protocol)
            or self._exceeds(flow.source, 250, "participants on one host", flow, protocol)
            or (bool(socket) and self._exceeds(key, 50, "participants from one socket", flow, protocol))
        )

    def of_endpoints(self, flow: Flow, protocol: str) -> bool:
        return self._exceeds(f"{flow.source} endpoints", 10_000, "endpoints on one host", flow, protocol)

    def _exceeds(self, key: str, most: int, what: str, flow: Flow, protocol: str) -> bool:
        now = self._tap.now
        new = self._newcomers.put(key, self._newcomers.get(key) or _Newcomers(now))
        if now - new.since > _WINDOW:  # a flood that goes on into the next window is still one
            new.flooding = new.count > most and now - new.since < _WINDOW + SECOND
            new.since, new.count = now, 0
        new.count += 1
        if new.count <= most and not new.flooding:
            return False
        if now - new.noticed >= NOTICE_INTERVAL:
            new.noticed = now
            message = f"More than {most} new {what} in {_WINDOW // SECOND} s"
            self._tap.notice(NoticeKind.DISCOVERY_FLOOD, flow, protocol, message)
        return True
