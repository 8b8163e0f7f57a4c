"""Made-up WebSocket sessions, as the exchanges of `packets.connection`."""

import json

from websockets.frames import Frame, Opcode

UPGRADE = b"Upgrade: websocket\r\nConnection: Upgrade\r\n"
HANDSHAKE = [
    (True, b"GET / HTTP/1.1\r\nHost: r\r\n%sSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n" % UPGRADE),
    (False, b"HTTP/1.1 101 Switching Protocols\r\n%s\r\n" % UPGRADE),
]


def frame(message, from_client=True):
    return from_client, Frame(Opcode.TEXT, json.dumps(message).encode()).serialize(mask=from_client)


def session(messages, answered=False):
    senders = (True, False) if answered else (True,)
    return HANDSHAKE + [frame(message, from_client) for message in messages for from_client in senders]
