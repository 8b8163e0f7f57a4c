"""Made-up WebSocket sessions, as the exchanges of `packets.connection`."""

import json

from websockets.frames import Frame, Opcode

UPGRADE = b"Upgrade: websocket\r\nConnection: Upgrade\r\n"
KEY, ACCEPT = b"dGhlIHNhbXBsZSBub25jZQ==", b"s3pPLMBiTxaQ9kYGzzhZRbK+xOo="  # the example in RFC 6455
HANDSHAKE = [
    (True, b"GET / HTTP/1.1\r\nHost: r\r\n%sSec-WebSocket-Key: %s\r\n\r\n" % (UPGRADE, KEY)),
    (False, b"HTTP/1.1 101 Switching Protocols\r\n%sSec-WebSocket-Accept: %s\r\n\r\n" % (UPGRADE, ACCEPT)),
]


def frame(message, from_client=True):
    return from_client, Frame(Opcode.TEXT, json.dumps(message).encode()).serialize(mask=from_client)


def session(messages, answered=False):
    senders = (True, False) if answered else (True,)
    return HANDSHAKE + [frame(message, from_client) for message in messages for from_client in senders]
