"""Read, write and make up packets. Checksums are left wrong: Zeek is run with -C."""

import lzma
import socket
import struct
from pathlib import Path
from typing import NamedTuple

ETHERNET = 1
UDP, TCP = 17, 6


class Packet(NamedTuple):
    """An Ethernet frame. The properties are for IPv4."""

    time: float
    frame: bytes

    @property
    def protocol(self):
        return self.frame[23] if self.frame[12:14] == b"\x08\x00" else None

    @property
    def source(self):
        return socket.inet_ntoa(self.frame[26:30])

    @property
    def payload_at(self):
        if self.protocol is None or int.from_bytes(self.frame[20:22]) & 0x1FFF:
            return 34
        return 42 if self.protocol == UDP else 34 + (self.frame[46] >> 4) * 4

    @property
    def payload(self):
        return self.frame[self.payload_at :]

    def put(self, at, data):
        return self._replace(frame=self.frame[:at] + data + self.frame[at + len(data) :])

    def sent_from(self, address=None, mac=None, ttl=None):
        packet = self.put(26, socket.inet_aton(address)) if address else self
        packet = packet.put(6, bytes.fromhex(mac.replace(":", ""))) if mac else packet
        return packet.put(22, bytes([ttl])) if ttl else packet

    def carrying(self, payload):
        """With another payload, and the lengths to match."""
        at = self.payload_at
        packet = Packet(self.time, self.frame[:at] + payload).put(16, (at - 14 + len(payload)).to_bytes(2))
        return packet.put(38, (8 + len(payload)).to_bytes(2)) if at == 42 else packet

    def later(self, seconds):
        return self._replace(time=self.time + seconds)


def read(path: Path) -> list[Packet]:
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    tick = {b"\xd4\xc3\xb2\xa1": 1e-6, b"\x4d\x3c\xb2\xa1": 1e-9}[data[:4]]
    packets, at = [], 24
    while at + 16 <= len(data):
        seconds, ticks, size, _ = struct.unpack_from("<4I", data, at)
        packets.append(Packet(seconds + ticks * tick, data[at + 16 : at + 16 + size]))
        at += 16 + size
    return packets


def write(path: Path, packets) -> Path:
    with path.open("wb") as file:
        file.write(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 262144, ETHERNET))
        for time, frame in packets:
            file.write(struct.pack("<4I", *divmod(round(time * 1e6), 10**6), len(frame), len(frame)) + frame)
    return path


def _ip(time, source, destination, protocol, segment):
    ends = socket.inet_aton(source), socket.inet_aton(destination)
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 20 + len(segment), 0, 64, protocol, 0, *ends)
    return Packet(time, b"\2\0" + ends[1] + b"\2\0" + ends[0] + b"\x08\x00" + header + segment)


def datagram(time, source, destination, payload):
    """`source` and `destination` are (address, port)."""
    header = struct.pack("!4H", source[1], destination[1], 8 + len(payload), 0)
    return _ip(time, source[0], destination[0], UDP, header + payload)


def connection(time, client, server, exchanges, step=0.001, segment=1448, handshake=True):
    """A TCP connection. Each exchange is (whether the client sends, bytes)."""
    sent = {True: 1000, False: 5000}

    def send(from_client, flags, payload=b""):
        nonlocal time
        time += step
        source, destination = (client, server) if from_client else (server, client)
        numbers = sent[from_client] % 2**32, sent[not from_client] % 2**32
        header = struct.pack("!HHIIBBHI", source[1], destination[1], *numbers, 0x50, flags, 65535, 0)
        sent[from_client] += len(payload) + bool(flags & 3)
        return _ip(time, source[0], destination[0], TCP, header + payload)

    if handshake:
        yield from (send(True, 0x02), send(False, 0x12), send(True, 0x10))
    for from_client, data in exchanges:
        for number, at in enumerate(range(0, len(data), segment)):
            yield send(from_client, 0x18, data[at : at + segment])
            if number % 2 or at + segment >= len(data):
                yield send(not from_client, 0x10)
    yield from (send(True, 0x11), send(False, 0x11), send(True, 0x10))
