"""A ROS 2 node's name, taken by another host while the node runs.

Names need not be unique, and a fleet's robots share them. So a namesake is suspect only when it joins a
settled node in sending one topic to one host, and nothing shows that it is another robot.
"""

from collections.abc import Callable
from ipaddress import ip_address

from msgspec import Struct

from corrobot.collectors.pcap.notices.nodes import notice_takeover
from corrobot.collectors.pcap.notices.second_source import TOGETHER
from corrobot.collectors.pcap.tap import Meter, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import Flow

_COMMON_TOPICS = {"/diagnostics", "/parameter_events", "/rosout", "ros_discovery_info"}
_SETTLED = 5 * SECOND
_OVERLAP = 3 * SECOND


class _Speaker(Struct):
    flow: Flow
    participant: str
    since: int
    last: int


class _Voice(Struct):
    """One node's topic to one host."""

    holder: _Speaker
    rival: _Speaker | None = None
    of_fleet: bool = False


def _is_same(a: _Speaker, b: _Speaker) -> bool:
    return a.flow.source == b.flow.source or a.participant == b.participant


class Namesakes:
    def __init__(
        self, tap: Tap, running_since: Callable[[Meter], int], nodes_on: Callable[[str], set[str]]
    ) -> None:
        self._tap, self._running_since, self._nodes_on = tap, running_since, nodes_on
        self._voices: Table[tuple[int | None, str, str, str], _Voice] = Table()

    def examine(self, meter: Meter) -> None:
        if meter.protocol != "rtps" or not (meter.node and meter.topic and meter.messages):
            return
        flow = meter.route.flow
        key = meter.domain, meter.node, meter.topic, flow.destination
        # One group's address is the same on every robot's own network.
        if key not in self._voices and (
            meter.topic in _COMMON_TOPICS or ip_address(flow.destination).is_multicast
        ):
            return
        speaker = _Speaker(flow, meter.writer[:24], self._running_since(meter), meter.last)
        voice = self._voices.put(key, self._voices.get(key) or _Voice(speaker))
        if _is_same(voice.holder, speaker) or speaker.last - voice.holder.last > TOGETHER:
            voice.holder = speaker
        elif not voice.of_fleet:
            self._judge(voice, speaker, meter)

    def _judge(self, voice: _Voice, speaker: _Speaker, meter: Meter) -> None:
        elder, younger = sorted((voice.holder, speaker), key=lambda each: each.since)
        if elder.last - younger.since < _OVERLAP:
            return
        rival, voice.rival = voice.rival, speaker
        voice.of_fleet = (
            younger.since - elder.since < _SETTLED
            or bool(rival and not _is_same(rival, speaker) and speaker.last - rival.last <= TOGETHER)
            or len(self._nodes_on(elder.flow.source) & self._nodes_on(younger.flow.source)) > 1
        )
        if not voice.of_fleet:
            notice_takeover(self._tap, younger.flow, "rtps", meter.node, elder.flow.source, meter.domain)
