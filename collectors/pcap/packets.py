"""Whole UDP datagrams and TCP segments, from the frames that tshark has dissected.

tshark says where each frame lies, and the bytes are read from there. Printing them as a field would
triple its time.
"""

import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from msgspec import Struct

from corrobot.collectors.pcap import tshark
from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow

PCAPNG_MAGIC = b"\n\r\r\n"
MAX_FRAGMENTED = 1024  # datagrams being put together
FRAGMENT_EXPIRY = 30 * SECOND

_TCP, _UDP, _IPV6_FRAGMENT = 6, 17, 44
_IPV6_OPTIONS = (0, 43, 60)
_INITIAL_HOP_LIMITS = (1, 32, 64, 128, 255)
_IPV4 = struct.Struct(">BxHHHBB").unpack_from
_IPV6 = struct.Struct(">4xHBB").unpack_from


class Route(Struct, frozen=True):
    """How a packet travelled."""

    flow: Flow
    routed: bool  # whether its hop limit shows that a router passed it on
    path: str  # its source address, source MAC and destination address, as a key
    tcp: bool
    fragmented: bool
    forth: bytes  # its addresses and ports, as a key
    back: bytes  # the same of an answer


Packet = tuple[int, Route, bytes]  # its time, and its bytes from the UDP or TCP header on


@lru_cache(4096)
def _markers(fields: bytes) -> tuple[bytes, bytes]:
    """The two addresses as an IPv4 and as an IPv6 header hold them, by which it is found in the frame."""
    addresses = [
        ip_address(text).packed if text else b"" for text in fields.decode().rstrip("\r\n").split("\t")[3:]
    ]
    return addresses[0] + addresses[1], addresses[2] + addresses[3]


@lru_cache(16384)
def _route(fields: bytes, marker: bytes, ports: bytes, protocol: int, hops: int, fragmented: bool) -> Route:
    source_mac, destination_mac, cooked_mac = fields.decode().split("\t")[:3]
    sender, receiver = marker[: len(marker) // 2], marker[len(marker) // 2 :]
    source, destination = str(ip_address(sender)), str(ip_address(receiver))
    flow = Flow(
        source=source,
        destination=destination,
        source_port=int.from_bytes(ports[:2], "big"),
        destination_port=int.from_bytes(ports[2:], "big"),
        source_mac=source_mac or cooked_mac,
        destination_mac=destination_mac,
        transport="tcp" if protocol == _TCP else "udp",
    )
    back = receiver + sender + ports[2:] + ports[:2]
    path = f"{source} {flow.source_mac} {destination}"
    return Route(
        flow, hops not in _INITIAL_HOP_LIMITS, path, protocol == _TCP, fragmented, marker + ports, back
    )


def reverse(route: Route) -> Route:
    """How an answer travels, if it comes straight back."""
    flow, half = route.flow, len(route.back) - 4
    fields = f"{flow.destination_mac}\t{flow.source_mac}\t".encode()
    return _route(fields, route.back[:half], route.back[half:], _TCP if route.tcp else _UDP, 64, False)


def _ipv6(frame: bytes, at: int) -> tuple[int, int, int, int, int, int]:
    """The protocol, hop limit, start and end of the payload, and the fragment's id and place as in IPv4."""
    length, protocol, hops = _IPV6(frame, at)
    start, id, place = at + 40, 0, 0
    while protocol in _IPV6_OPTIONS:
        protocol, start = frame[start], start + 8 + 8 * frame[start + 1]
    if protocol == _IPV6_FRAGMENT:
        protocol, place, id = struct.unpack_from(">BxHI", frame, start)
        start, place = start + 8, place >> 3 | (place & 1) << 13
    return protocol, hops, start, at + 40 + length if length else len(frame), id, place


class _Pieces(Struct):
    time: int
    parts: dict[int, bytes]  # by offset
    have: int = 0
    size: int = -1


def packets(path: Path, notes: list[str]) -> Iterator[Packet]:
    fragmented: dict[tuple[bytes, int], _Pieces] = {}
    clipped = 0
    with path.open("rb") as file:
        skip, descriptor = 28 if file.read(4) == PCAPNG_MAGIC else 16, file.fileno()  # a frame's own header
        for line in tshark.frames(path, notes):
            try:
                stamp, offset, length, fields = line.split(b"\t", 3)
                four, six = _markers(fields)
                if not (four or six):
                    continue
                frame = os.pread(descriptor, int(length), int(offset) + skip)
                if not six or (four and frame.find(four) > frame.find(six)):  # the inner one of a tunnel
                    marker = four
                    at = frame.index(marker, 12) - 12
                    first, size, id, place, hops, protocol = _IPV4(frame, at)
                    # With segmentation offloading, the size may be left at 0.
                    start, end = at + (first & 15) * 4, at + size if size else len(frame)
                else:
                    marker = six
                    protocol, hops, start, end, id, place = _ipv6(frame, frame.index(marker, 8) - 8)
                time = tshark.nanoseconds(stamp)
            except (ValueError, IndexError, struct.error):
                continue
            if protocol != _UDP and protocol != _TCP:
                continue
            if end > len(frame):
                clipped += 1
                continue
            data = frame[start:end]
            if place & 0x3FFF:
                pieces = fragmented.get((fields, id))
                if pieces is None or time - pieces.time > FRAGMENT_EXPIRY:
                    if len(fragmented) >= MAX_FRAGMENTED:
                        del fragmented[next(iter(fragmented))]
                    pieces = fragmented[fields, id] = _Pieces(time, {})
                if (at := (place & 0x1FFF) * 8) not in pieces.parts and pieces.have < 1 << 16:
                    pieces.parts[at] = data
                    pieces.have += len(data)
                if not place & 0x2000:
                    pieces.size = at + len(data)
                if pieces.have != pieces.size:
                    continue
                data = b"".join([pieces.parts[at] for at in sorted(pieces.parts)])
                del fragmented[fields, id]
            if len(data) >= (8 if protocol == _UDP else 20):
                yield time, _route(fields, marker, data[:4], protocol, hops, place & 0x3FFF > 0), data
    if clipped:
        notes.append(
            f"{clipped} packets were captured only in part, and left out; capture with `tcpdump -s 0`"
        )
