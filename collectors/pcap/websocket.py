"""The messages of a WebSocket client, also where the tap has missed the handshake or a segment."""

import re
from collections.abc import Iterator

from websockets.extensions import Extension
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.protocol import Protocol, Side
from websockets.utils import apply_mask

MAX_MESSAGE = 64 << 20  # bytes
_MAX_HANDSHAKE = 1 << 16
_MASKED_TEXT = re.compile(rb"[\x01\x81](?:[\x80-\xfd]|\xfe..|\xff.{8})(....)(.{1,8})", re.DOTALL)


def begins_object(data: bytes) -> bool:
    """Whether a segment begins with a client's frame that begins a JSON object."""
    frame = _MASKED_TEXT.match(data)
    return bool(frame and re.match(rb'\{\s*"', apply_mask(frame[2], frame[1])))


class _MarkCompressed(Extension):
    """Gives a compressed message as an empty binary one, since Zeek cannot read it either."""

    def decode(self, frame: Frame, *, max_size: int | None = None) -> Frame:
        return Frame(Opcode.BINARY, b"", frame.fin) if frame.rsv1 else frame

    def encode(self, frame: Frame) -> Frame:
        return frame


class Client:
    def __init__(self, in_handshake: bool) -> None:
        self.is_plain_http = False
        self._in_handshake = in_handshake
        self._buffer = bytearray()  # the handshake, and then each message
        self._compressed = False
        self._socket: Protocol | None = None  # while it is known where a frame begins

    def read(self, data: bytes) -> Iterator[bytes | None]:
        """The messages that end in this segment, with None for a compressed one."""
        if self._in_handshake:
            self._buffer += data
            request, ended, data = bytes(self._buffer).partition(b"\r\n\r\n")
            self.is_plain_http = (
                b"websocket" not in request.lower() if ended else len(request) > _MAX_HANDSHAKE
            )
            if self.is_plain_http or not ended:
                return
        elif not self._socket and not begins_object(data):
            return
        if not (socket := self._socket):
            socket = Protocol(Side.SERVER, max_size=MAX_MESSAGE)
            socket.extensions = [_MarkCompressed()]
            self._in_handshake = False
            self._buffer.clear()
        socket.receive_data(data)
        socket.data_to_send()  # its answers go nowhere
        self._socket = None if socket.parser_exc else socket
        for frame in socket.events_received():
            if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                if frame.opcode is not Opcode.CONT:
                    self._compressed = frame.opcode is Opcode.BINARY and not frame.data
                self._buffer += frame.data
                if frame.fin:
                    yield None if self._compressed else bytes(self._buffer)
                    self._buffer.clear()
