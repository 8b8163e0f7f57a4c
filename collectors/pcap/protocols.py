"""Finds each protocol by its bytes, on any port, and hands it to its reader."""

import re
from collections.abc import Iterable, Iterator

from corrobot.collectors.pcap import rosbridge
from corrobot.collectors.pcap.control import Control
from corrobot.collectors.pcap.framing import number
from corrobot.collectors.pcap.notices.namesakes import Namesakes
from corrobot.collectors.pcap.notices.protected import AllowList
from corrobot.collectors.pcap.notices.second_source import Sources
from corrobot.collectors.pcap.packets import Packet, Route
from corrobot.collectors.pcap.participants import Participants
from corrobot.collectors.pcap.rtps import Rtps
from corrobot.collectors.pcap.tap import Tap
from corrobot.collectors.pcap.tcp import Reader, Tcp
from corrobot.collectors.pcap.tcpros import HEADER_START, Publishers, Tcpros
from corrobot.collectors.pcap.xmlrpc import XmlRpc
from corrobot.collectors.records import SECOND
from corrobot.collectors.table import Table
from corrobot.collectors.traffic import BlindSpot, Traffic

_UDP_HEADER = 8
_ZENOH_SCOUTING_PORT = 7446
_ZENOH_SCOUT = re.compile(rb"[\x01\x81][\x08\x09]")
_ZENOH_INIT = re.compile(rb".\0[\x01\x41\x81\xc1][\x08\x09].", re.DOTALL)
_UDPROS = re.compile(rb"....\0.\x01\0..\0\0", re.DOTALL)
_TLS_HELLO = re.compile(rb"\x16\x03[\0-\x04]..\x01", re.DOTALL)


class Protocols:
    def __init__(self, allow_list: AllowList) -> None:
        self.late = 0  # packets stamped more than a second before one that they follow
        self._tap = Tap()
        self._control = Control(self._tap, allow_list)
        self._publishers: Publishers = Table()
        participants = Participants(self._tap, self._control)
        sources = Sources(self._tap, participants.own_addresses)
        namesakes = Namesakes(self._tap, sources.running_since, participants.nodes_on)
        self._tap.examiners += participants.examine, self._control.examine, sources.examine, namesakes.examine
        self._rtps, self._tcp = Rtps(self._tap, participants), Tcp(self._choose)

    def read(self, packets: Iterable[Packet]) -> Iterator[Traffic]:
        tap, rtps, tcp = self._tap, self._rtps.read, self._tcp.read
        for time, route, data in packets:
            if time > tap.now:
                if time >= tap.due:
                    yield from tap.advance(time)
                tap.now = time
            elif time < tap.now - SECOND:
                self.late += 1
            if route.tcp:
                tcp(route, data)
            elif data.startswith(b"RTPS", _UDP_HEADER):
                rtps(route, data, _UDP_HEADER)
            else:
                self._name_datagram(route, data)
        self._tcp.finish()
        yield from tap.advance(tap.now + 10 * SECOND)

    def blind_spots(self) -> list[BlindSpot]:
        return list(self._tap.blind_spots.values())

    def _name_datagram(self, route: Route, data: bytes) -> None:
        if route.flow.destination_port == _ZENOH_SCOUTING_PORT and _ZENOH_SCOUT.match(data, _UDP_HEADER):
            self._tap.blind(route.flow, "zenoh", "not_decoded")
        elif _UDPROS.match(data, _UDP_HEADER) and number(data, 16) + 20 == len(data):
            self._tap.blind(route.flow, "udpros", "not_decoded")

    def _choose(self, route: Route, data: bytes, from_start: bool, reader: Reader | None) -> Reader | None:
        flow, tap = route.flow, self._tap
        if reader and not reader.tentative:
            return reader
        if data.startswith(b"POST "):
            return XmlRpc(tap, self._control, route)
        if data.startswith(b"GET ") or (not from_start and rosbridge.is_under_way(data)):
            return rosbridge.Rosbridge(tap, self._control, route, data)
        if reader:
            return reader
        if flow.destination_port == rosbridge.PORT and _TLS_HELLO.match(data):
            tap.blind(flow, "rosbridge", "encrypted")
        elif _ZENOH_INIT.match(data) and data[0] + 2 == len(data):
            tap.blind(flow, "zenoh", "not_decoded")
        elif data.startswith(b"RTCP"):
            tap.blind(flow, "rtps_tcp", "not_decoded")
        # A connection whose beginning the tap has missed shows only in its framing.
        elif HEADER_START.match(data) or (
            not from_start and min(flow.source_port, flow.destination_port) >= 1024
        ):
            return Tcpros(tap, self._control, self._publishers)
        return None
