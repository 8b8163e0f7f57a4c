"""ROS 1 nodes that are shut down, or whose names are taken."""

from corrobot.collectors.pcap.tap import Meter, Tap
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import ControlCall, Flow, GraphChange, NoticeKind

_RUNNING = 2 * SECOND  # a node that has published within this time is running


def notice_takeover(tap: Tap, flow: Flow, protocol: str, node: str, victim: str, domain: int | None) -> None:
    message = f"{flow.source} has taken the name of a node that was running on {victim}"
    tap.notice(NoticeKind.NODE_TAKEN_OVER, flow, protocol, message, node=node, victim=victim, domain=domain)


def _key(change: GraphChange) -> tuple[str, int, str]:
    """Names are unique under one master only."""
    return change.flow.destination, change.flow.destination_port, change.node


class Nodes:
    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._registrations: Table[tuple[str, int, str], GraphChange] = Table()
        self._replacements: Table[tuple[str, str], GraphChange] = Table()  # the latest, by master and node
        self._publishing: Table[tuple[str, str], int] = Table()  # by host and node

    def examine(self, meter: Meter) -> None:
        if meter.protocol == "tcpros" and meter.node:
            self._publishing.put((meter.route.flow.source, meter.node), meter.last)

    def is_registered(self, change: GraphChange) -> bool:
        return _key(change) in self._registrations

    def register(self, change: GraphChange) -> None:
        known, master = self._registrations.get(_key(change)), change.flow.destination
        if known and known.endpoint == change.endpoint:
            return
        holder = known.flow.source if known else master  # no tap sees a node on the master's host register
        self._registrations.put(_key(change), change)
        self._replacements.put((master, change.node), change)
        self._replacements.put((master, ""), change)  # an older master does not say which node it ends
        published = self._publishing.get((holder, change.node))
        if holder != change.flow.source and published and change.time - published < _RUNNING:
            self._takeover(change.flow, change.node, holder)

    def is_master(self, host: str) -> bool:
        return (host, "") in self._replacements

    def shut_down(self, call: ControlCall) -> None:
        flow = call.flow
        message = f"{flow.source} told a node on {flow.destination} to shut down"
        names = {"node": call.node, "victim": flow.destination}
        self._tap.notice(NoticeKind.SHUTDOWN_CALL, flow, call.protocol, message, **names)

    def replace(self, call: ControlCall) -> None:
        """Judge the master's shutdown of a node, on behalf of a new one with the same name."""
        host = call.flow.destination
        latest = self._replacements.get((call.flow.source, call.topic))
        if latest is None:
            self._takeover(call.flow, call.topic, host)
        elif latest.flow.source != host:
            if call.topic or abs(call.time - latest.time) < _RUNNING:  # the master may try for minutes
                self._takeover(latest.flow, latest.node, host)
        elif f":{call.flow.destination_port}/" in latest.endpoint + "/":
            # It ends the latest that was seen, so the newcomer is on the master's own host.
            self._takeover(call.flow, latest.node, host)

    def _takeover(self, flow: Flow, node: str, victim: str) -> None:
        notice_takeover(self._tap, flow, "xmlrpc", node, victim, None)
