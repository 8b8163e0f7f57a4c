"""rosbridge's frames, in JSON and CBOR, to records. A robot may be hostile, so everything has a limit."""

import io
import json
from collections.abc import Callable
from typing import Any, NoReturn

import cbor2
import msgspec
import numpy as np
from msgspec import Raw, Struct

from corrobot.collectors.messages import POINT_CLOUD, Refused, to_records
from corrobot.collectors.records import Telemetry
from corrobot.collectors.rosbridge.types import BY_NAME

MAX_FRAME = 16_000_000  # bytes of a point cloud
MAX_SMALL_FRAME = 512_000  # bytes of anything else
MAX_CBOR_DEPTH = 12
RATIONED_ABOVE = 64_000  # bytes of CBOR; a larger frame must be long strings and a few fields
MAX_CBOR_READS = 5000
MAX_FRAGMENTS = 4096

_FAULTS = (msgspec.MsgspecError, cbor2.CBORDecodeError, RecursionError, ValueError)


class Frame(Struct, gc=False):
    op: str
    topic: str = ""
    id: str | int | None = None
    result: bool = False
    data: str = ""
    num: int = 0
    total: float = 0  # a float in Python 3 servers, and not always whole


class _Text(Frame):
    msg: Raw = Raw(b"null")
    values: Raw = Raw(b"null")


class _Parsed(Frame):
    msg: Any = None
    values: Any = None


class _Tags(dict[int, Callable[..., Any]]):
    """rosbridge uses tags for arrays alone. Others, such as regular expressions, can be slow to decode."""

    def __missing__(self, tag: int) -> NoReturn:
        raise Refused(f"it has the CBOR tag {tag}")


class _Rationed(io.BytesIO):
    """Stops a large frame of tiny items, which would take seconds and a gigabyte to decode."""

    reads = 0

    def seekable(self) -> bool:
        return False  # or the decoder reads ahead

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_CBOR_READS:
            raise Refused("it has too many items")
        return super().read(size)


_CBOR: dict[str, Any] = {
    "max_depth": MAX_CBOR_DEPTH,
    "strict_hashable_types": True,
    "semantic_decoders": _Tags(
        {
            85: lambda data, _: np.frombuffer(data, "<f4").copy(),
            86: lambda data, _: np.frombuffer(data, "<f8"),
        }
    ),
}
_TEXT = msgspec.json.Decoder(_Text)
_MESSAGES = {name: msgspec.json.Decoder(kind) for name, kind in BY_NAME.items()}


def _refusal(error: Exception) -> Refused:
    if isinstance(error, RecursionError):
        return Refused("it is nested too deeply")
    return Refused(str(error.__cause__ or error)[:200])


def parse(payload: bytes, binary: bool) -> Frame:
    try:
        if binary:
            rationed = len(payload) > RATIONED_ABOVE
            tree = cbor2.load(_Rationed(payload), **_CBOR) if rationed else cbor2.loads(payload, **_CBOR)
            return msgspec.convert(tree, _Parsed)
        try:
            return _TEXT.decode(payload)
        except msgspec.DecodeError:
            if len(payload) > MAX_SMALL_FRAME or not (b"NaN" in payload or b"Infinity" in payload):
                raise
            # Some versions write NaN and Infinity, which JSON does not have.
            return msgspec.convert(json.loads(payload), _Parsed)
    except _FAULTS as error:
        raise _refusal(error) from None


def records(frame: Frame, size: int, type: str, topic: str, time: int) -> list[Telemetry]:
    """What a `publish` frame of `size` bytes holds, as records of `topic`."""
    if size > MAX_SMALL_FRAME and type != POINT_CLOUD:
        raise Refused(f"it has {size:,} bytes, and the limit is {MAX_SMALL_FRAME:,}")
    try:
        if isinstance(frame, _Text):
            message = _MESSAGES[type].decode(frame.msg)
        else:
            assert isinstance(frame, _Parsed)
            message = msgspec.convert(frame.msg, BY_NAME[type])
    except _FAULTS as error:
        raise _refusal(error) from None
    return to_records(type, message, topic, time)


def answer(frame: Frame) -> dict[str, list[str]] | None:
    """The lists of names in a rosapi answer, or None if the call failed."""
    if not frame.result or not isinstance(frame, _Text) or len(frame.values) > MAX_SMALL_FRAME:
        return None
    try:
        return msgspec.json.decode(frame.values, type=dict[str, list[str]])
    except _FAULTS:
        return None


class Fragments:
    """Joins the pieces of a JSON message. Several topics' threads may send pieces at once."""

    def __init__(self) -> None:
        self._pieces: dict[str | int | None, list[bytes]] = {}
        self._size = self._count = 0

    def add(self, frame: Frame) -> bytes | None:
        """The whole message, once this is its last piece."""
        if frame.num == 0:
            self._forget(frame.id)
        piece = frame.data.encode(errors="replace")
        pieces = self._pieces.setdefault(frame.id, [])
        pieces.append(piece)
        self._size += len(piece) + len(str(frame.id))
        self._count += 1
        if self._size > MAX_FRAME or self._count > MAX_FRAGMENTS:
            self._pieces, self._size, self._count = {}, 0, 0
            raise Refused(f"its fragments pass {MAX_FRAME:,} bytes or {MAX_FRAGMENTS} pieces")
        if frame.num != len(pieces) - 1:
            self._forget(frame.id)
            raise Refused("a fragment is out of order")
        return b"".join(self._forget(frame.id)) if len(pieces) + 1 > frame.total else None

    def _forget(self, id: str | int | None) -> list[bytes]:
        pieces = self._pieces.pop(id, [])
        self._size -= sum(len(piece) + len(str(id)) for piece in pieces)
        self._count -= len(pieces)
        return pieces
