"""Made-up RTPS, for what no real stack does: floods, lies and malformed data."""

import socket
import struct

PARTICIPANT = bytes.fromhex("000001c1")


def message(prefix, *submessages):
    return b"RTPS\2\3\1\x0f" + prefix + b"".join(submessages)


def submessage(kind, body, flags=0, order="<"):
    return struct.pack(f"{order}BBH", kind, flags | (order == "<"), len(body)) + body


def data(writer, number, payload, flags=4, order="<"):
    return submessage(0x15, struct.pack(f"{order}HH4x4siI", 0, 16, writer, 0, number) + payload, flags, order)


def parameters(*pairs, order="<"):
    padded = [(key, value + bytes(-len(value) % 4)) for key, value in (*pairs, (1, b""))]
    return b"".join(struct.pack(f"{order}HH", key, len(value)) + value for key, value in padded)


def text(value):
    return struct.pack("<I", len(value) + 1) + value + b"\0"


def participant(prefix, *addresses):
    locators = [(0x32, struct.pack("<iI12x4s", 1, 7410, socket.inet_aton(address))) for address in addresses]
    body = parameters((0x50, prefix + PARTICIPANT), *locators)
    return data(bytes.fromhex("000100c2"), 1, b"\0\3\0\0" + body)


def publication(guid, topic):
    body = parameters((0x5A, guid), (5, text(topic)), (7, text(b"std_msgs::msg::dds_::String_")))
    return data(bytes.fromhex("000003c2"), 1, b"\0\3\0\0" + body)


def disposal(guid):
    writer = "000100c2" if guid.endswith(PARTICIPANT) else "000003c2"
    return data(bytes.fromhex(writer), 99, parameters((0x70, guid), (0x71, b"\0\0\0\3")), flags=2)
