"""Notices one writer's messages from a second host or MAC.

A source that follows another is a robot that roams, or a router that fails over. Only two at the same
time are suspect, or a detour through a router where there was none.
"""

from collections.abc import Callable, Collection

from msgspec import Struct

from corrobot.collectors.pcap.tap import Meter, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import Flow, NoticeKind

MAX_PATHS = 64  # of one writer
ADDRESS_PAUSE = 10 * SECOND  # leaves room for a hand-over of an address and back
_MAC_PAUSE = SECOND // 2
_HANDOVER = SECOND  # packets that were under way may arrive this late
TOGETHER = 5 * SECOND
_EXPIRY = 600 * SECOND


class _Source(Struct):
    flow: Flow
    routed: bool
    first: int
    since: int  # when the current run of messages began
    last: int
    copied: bool = False  # whether it has carried a message that was seen elsewhere before


def _is_second_host(elder: _Source, younger: _Source, own: Collection[str]) -> bool:
    if elder.last < younger.first + _HANDOVER or abs(elder.last - younger.last) > TOGETHER:
        return False
    if own:
        return elder.flow.source not in own or younger.flow.source not in own
    # With two interfaces, a host sends to two networks, or sends everything twice.
    return elder.flow.destination == younger.flow.destination and not (elder.copied or younger.copied)


def _is_second_mac(elder: _Source, younger: _Source, all: Collection[_Source]) -> bool:
    to = elder.flow.destination
    if younger.flow.destination != to or elder.routed or elder.last - younger.last >= TOGETHER:
        return False
    if not younger.routed:
        return elder.last >= younger.since + _HANDOVER and younger.last >= elder.since + _HANDOVER
    usual = any(s.routed and s.flow.destination == to and s.first < elder.first + _HANDOVER for s in all)
    return not usual and younger.last - elder.last < _EXPIRY


class Sources:
    def __init__(self, tap: Tap, own_addresses: Callable[[Meter], Collection[str]]) -> None:
        self._tap, self._own_addresses = tap, own_addresses
        self._writers: Table[str, dict[str, _Source]] = Table()

    def running_since(self, meter: Meter) -> int:
        """When the stream of a slice that has been examined began to run without a long pause."""
        source = self._writers[meter.writer].get(meter.route.path)
        return source.first if source else meter.first

    def examine(self, meter: Meter) -> None:
        route, first = meter.route, meter.first
        all = self._writers.put(meter.writer, self._writers.get(meter.writer, {}))
        source = all.get(route.path) or _Source(route.flow, route.routed, first, first, first)
        if len(all) < MAX_PATHS:
            all[route.path] = source
        if first - source.last > ADDRESS_PAUSE:
            source.first = first
        if first - source.last > _MAC_PAUSE:
            source.since = first
        elif meter.spacing_max > _MAC_PAUSE:
            source.since = meter.last
        source.flow, source.routed, source.last = route.flow, route.routed, max(first, meter.last)
        source.copied |= meter.published < meter.messages
        for other in all.values():
            elder, younger = (other, source) if other.first <= source.first else (source, other)
            old, new = elder.flow, younger.flow
            if old.source != new.source and _is_second_host(elder, younger, self._own_addresses(meter)):
                message = f"{new.source} sends as a writer that belongs to {old.source}"
            elif (
                old.source == new.source
                and old.source_mac != new.source_mac
                and _is_second_mac(elder, younger, all.values())
            ):
                message = f"A stream from {old.source} ({old.source_mac}) also comes from {new.source_mac}"
            else:
                continue
            names = {"topic": meter.topic, "node": meter.node, "domain": meter.domain}
            self._tap.notice(
                NoticeKind.SECOND_SOURCE, new, meter.protocol, message, victim=old.source, **names
            )
