"""One host that maps another's graph. Consoles poll, so the same question asked again counts once."""

from corrobot.collectors.pcap.tap import Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import ControlCall, NoticeKind

# The calls that list what exists. Nodes need none of them to work.
_SURVEYS = {
    *("getBusInfo", "getBusStats", "getMasterUri", "getParamNames", "getPublications", "getPublishedTopics"),
    *("getSubscriptions", "getSystemState", "getTopicTypes", "lookupNode", "list_parameters"),
    *("get_param_names", "node_details", "nodes", "publishers", "services", "subscribers", "topics"),
}
_THRESHOLD = 6  # different questions from one host to another
_WINDOW = 60 * SECOND


class Enumeration:
    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._surveys: Table[tuple[str, str], tuple[int, set[tuple[str, str, int]]]] = Table()

    def examine(self, call: ControlCall) -> None:
        if call.effect != "read" or call.method not in _SURVEYS:
            return
        flow, now = call.flow, self._tap.now
        since, questions = self._surveys.get((flow.source, flow.destination), (0, set()))
        if now - since > _WINDOW or not questions:
            _, questions = self._surveys.put((flow.source, flow.destination), (now, set()))
        if len(questions) < _THRESHOLD:  # each ROS 1 node has a port of its own
            questions.add((call.method, call.topic, flow.destination_port * (call.protocol == "xmlrpc")))
        if len(questions) >= _THRESHOLD:
            message = f"{flow.source} is listing the nodes, topics or parameters of {flow.destination}"
            self._tap.notice(NoticeKind.ENUMERATION, flow, call.protocol, message, victim=flow.destination)
