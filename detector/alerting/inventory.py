"""Who talks to whom: each link when first seen, and then once an hour."""

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import StreamSlice
from corrobot.detector.cues.peers import is_group
from corrobot.detector.findings import Link
from corrobot.detector.profile import NetworkProfile

HOUR = 3600 * SECOND
MOST_LINKS = 1024


class Inventory:
    def __init__(self, robot: str, profile: NetworkProfile | None) -> None:
        self._robot, self._profile = robot, profile
        self._links: dict[tuple[str, str, str], list[int]] = {}  # first seen, last told, messages since
        self._swept = 0

    def take(self, piece: StreamSlice) -> Link | None:
        flow, time = piece.flow, piece.time
        key = (piece.topic, flow.source, flow.destination)
        if time - self._swept > HOUR:
            self._swept = time
            self._links = {key: link for key, link in self._links.items() if time - link[1] < 24 * HOUR}
        if link := self._links.get(key):
            link[2] += piece.messages
            if time - link[1] < HOUR:
                return None
            rate = link[2] * SECOND / (time - link[1])
        elif len(self._links) < MOST_LINKS:
            link, rate = [time, time, 0], piece.messages / piece.duration
        else:
            return None
        self._links[key] = [link[0], time, 0]
        return Link(
            time=time,
            robot=self._robot,
            flow=flow,
            protocol=piece.protocol,
            topic=piece.topic,
            type=piece.type,
            node=piece.node,
            messages_per_second=rate,
            first_seen=link[0],
            new=self._is_new(piece),
        )

    def _is_new(self, piece: StreamSlice) -> bool:
        if not self._profile or not piece.topic:
            return False
        topic, flow = self._profile.topics.get(piece.topic), piece.flow
        listener_known = flow.destination in self._profile.hosts or is_group(flow.destination)
        return not (topic and flow.source in topic.publishers and listener_known)
