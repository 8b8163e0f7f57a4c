"""Parses what DDS discovery and ROS 2 say of participants, endpoints and nodes."""

import re
import struct
from collections.abc import Iterator
from ipaddress import ip_address

from msgspec import Struct, field

from corrobot.collectors.pcap.tap import printable
from corrobot.collectors.traffic import Flow, Role

PARTICIPANT = b"\0\0\1\xc1"  # the last four bytes of a participant's own GUID
MAX_PARAMETERS = 256

# The built-in writers of discovery, plain and signed, and what each announces.
ANNOUNCERS: dict[bytes, Role] = {
    b"\x00\x01\x00\xc2": "participant",
    b"\xff\x01\x01\xc2": "participant",
    b"\x00\x00\x03\xc2": "publisher",
    b"\xff\x00\x03\xc2": "publisher",
    b"\x00\x00\x04\xc2": "subscriber",
    b"\xff\x00\x04\xc2": "subscriber",
}

# Parameter ids, from section 9.6 of DDSI-RTPS.
_SENTINEL, _TOPIC, _TYPE, _DOMAIN, _DATA_LOCATOR, _DISCOVERY_LOCATOR = 0x01, 0x05, 0x07, 0x0F, 0x31, 0x32
_PARTICIPANT_GUID, _ENDPOINT_GUID, _KEY_HASH, _STATUS = 0x50, 0x5A, 0x70, 0x71
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250
_PARAMETER = struct.Struct(">HH").unpack_from, struct.Struct("<HH").unpack_from
_NUMBER = struct.Struct(">I").unpack_from, struct.Struct("<I").unpack_from


class Announcement(Struct):
    time: int
    flow: Flow
    sender: bytes  # a GUID prefix
    role: Role
    guid: bytes = b""  # of what it is about
    present: bool = True
    topic: str = ""  # in DDS's spelling
    type: str = ""
    domain: int | None = None
    addresses: list[str] = field(default_factory=list)


def is_request(topic: str) -> bool:
    return topic.startswith("rq/") and topic.endswith("Request")


def is_reply(topic: str) -> bool:
    return topic.startswith("rr/") and topic.endswith("Reply")


def ros_topic(topic: str) -> str:
    if is_request(topic) or is_reply(topic):
        return topic[2 : -7 if is_request(topic) else -5]
    return topic[2:] if topic.startswith("rt/") else topic


def ros_type(type: str) -> str:
    if "::dds_::" in type and type.endswith("_"):
        return type[:-1].replace("::dds_::", "/").replace("::", "/")
    return type


def is_sealed(payload: bytes) -> bool:
    """Under DDS-Security a payload starts with the kind of cipher, and not with its encoding."""
    return payload[:4] in (b"\0\0\0\2", b"\0\0\0\4") and len(payload) >= 44 and payload[20] < 4


def parameters(data: bytes, at: int, little: bool) -> Iterator[tuple[int, int, int]]:
    """Each id with where its value starts and ends, the sentinel last; without one, struct.error."""
    for _ in range(MAX_PARAMETERS):
        id, size = _PARAMETER[little](data, at)
        if id == _SENTINEL:
            yield id, at + 4, at + 4
            return
        yield id, at + 4, at + 4 + size
        at += 4 + size
    raise struct.error


def _string(data: bytes, at: int, little: bool) -> tuple[str, int]:
    (size,) = _NUMBER[little](data, at)
    return printable(data[at + 4 : at + 4 + size].rstrip(b"\0")), at + (size + 7) // 4 * 4


def _guess_domain(announcement: Announcement, port: int) -> None:
    if announcement.domain is None and _FIRST_PORT <= port < 32768:
        announcement.domain = (port - _FIRST_PORT) // _PORTS_PER_DOMAIN


def _read(announcement: Announcement, data: bytes, at: int, little: bool) -> None:
    own_guid = _PARTICIPANT_GUID if announcement.role == "participant" else _ENDPOINT_GUID
    for id, start, end in parameters(data, at, little):
        value = data[start:end]
        if id == _TOPIC:
            announcement.topic = _string(value, 0, little)[0]
        elif id == _TYPE:
            announcement.type = _string(value, 0, little)[0]
        elif id in (_KEY_HASH, own_guid):
            announcement.guid = value
        elif id == _STATUS:
            announcement.present = not _NUMBER[False](value)[0] & 3
        elif id == _DOMAIN:
            (announcement.domain,) = _NUMBER[little](value)
        elif id in (_DATA_LOCATOR, _DISCOVERY_LOCATOR) and len(value) == 24:
            family, port = struct.unpack_from("<II" if little else ">II", value)
            if family in (1, 2):
                announcement.addresses.append(str(ip_address(value[20 if family == 1 else 8 :])))
                if id == _DISCOVERY_LOCATOR:
                    _guess_domain(announcement, port)


def parse_announcement(
    time: int, flow: Flow, announcer: bytes, qos: bytes, little: bool, payload: bytes
) -> Announcement | None:
    announcement = Announcement(time, flow, announcer[:12], ANNOUNCERS[announcer[12:]])
    if is_sealed(payload):
        return None
    try:
        if qos:
            _read(announcement, qos, 0, little)
        if payload or announcement.present:
            _read(announcement, payload, 4, payload[1:2] in (b"\1", b"\3", b"\x0b"))
    except struct.error:
        if announcement.present:
            return None
    if announcement.role == "participant" and (flow.destination_port - _FIRST_PORT) % _PORTS_PER_DOMAIN == 0:
        _guess_domain(announcement, flow.destination_port)
    return announcement if len(announcement.guid) == 16 else None


def parse_nodes(data: bytes) -> dict[str, list[bytes]]:
    """The entity ids of each node in an rmw_dds_common/msg/ParticipantEntitiesInfo."""
    little = data[1:2] == b"\1"
    gid = 24 if data[20:28] == bytes(8) else 16  # 24 bytes until ROS 2 Iron, the last eight of them zeros
    nodes: dict[str, list[bytes]] = {}
    try:
        at = 8 + gid
        for _ in range(_NUMBER[little](data, at - 4)[0]):
            space, at = _string(data, at, little)
            name, at = _string(data, at, little)
            entities = nodes[printable(f"{space.rstrip('/')}/{name}".encode())] = []
            for _ in "readers", "writers":
                start, at = at + 4, at + 4 + gid * _NUMBER[little](data, at)[0]
                if at > len(data):
                    return {}
                entities += (data[i + 12 : i + 16] for i in range(start, at, gid))
    except struct.error:
        return {}
    return nodes


def parameter_name(request: bytes) -> str:
    """The first parameter that a request names. Its value is never read."""
    little = request[1:2] == b"\1"
    for at in 4, 20:  # Cyclone puts 16 bytes of its own first
        if len(request) > at + 8 and 0 < _NUMBER[little](request, at)[0] < 0x10000:
            size = _NUMBER[little](request, at + 4)[0]
            if re.fullmatch(rb"[!-~]+\0", request[at + 8 : at + 8 + size]):
                return _string(request, at + 4, little)[0]
    return ""
