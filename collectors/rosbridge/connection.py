"""One WebSocket to a bridge.

It drives `websockets`' protocol directly, for two reasons: a frame is handled without a switch of
tasks, and a flood is metered on the wire, where pings and empty frames count too.
"""

import asyncio
import itertools
import ssl
import time
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidStatus, InvalidURI, PayloadTooBig, ProtocolError
from websockets.frames import Frame as SocketFrame
from websockets.frames import Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import Refused
from corrobot.collectors.rosbridge import frames

OPEN_TIMEOUT = 10.0  # seconds, like all times here
PING_AFTER = 2.0
DEAD_AFTER = 15.0  # healthy Wi-Fi has gaps of 10 s
MAX_FRAME_RATE = 2000  # a second
CPU_SHARE = 0.05  # of a core, to decode one bridge's frames; more where max_mbit is above 100
BURST = 2.0  # how long an unused allowance is saved
FLOOD_AFTER = 5.0  # how long a bridge may stay above its allowance

_READ = memoryview(bytearray(32_768))  # one robot's turn; shared, since each read is consumed at once


class Closed(InputError):
    """The connection could not be made, or has ended. The message says why."""


class Address(Struct, frozen=True):
    url: str
    tls: ssl.SSLContext | None = None
    headers: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        """Without the path and query, which may hold a token."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"


def tls_context(
    ca_file: str | None = None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    def refuse_to_prompt() -> NoReturn:
        raise InputError(f"{key_file or cert_file}: the key is encrypted; store it without a passphrase")

    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"ca_file {ca_file} cannot be used: {error.strerror}") from None
    if cert_file:
        try:
            context.load_cert_chain(cert_file, key_file, refuse_to_prompt)
        except OSError as error:
            raise InputError(f"cert_file {cert_file} or its key cannot be used: {error.strerror}") from None
    return context


def _explain(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); check the name and tls.ca_file"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); check wss:// against ws://, and tls.cert_file"
    if isinstance(error, InvalidStatus):
        return f"it answered HTTP {error.response.status_code}; check the path, headers and tls.cert_file"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused; is rosbridge running there?"
    if isinstance(error, TimeoutError):
        return "no answer"
    return str(error or "")[:200] or "the bridge closed the connection"


class Connection(asyncio.BufferedProtocol):
    """`on_publish` gets each `publish` frame and its size; `on_refused` the cause of each refusal."""

    def __init__(
        self,
        max_mbit: float,
        on_publish: Callable[[frames.Frame, int], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_publish, self._on_refused = on_publish, on_refused
        # Throttling keeps an honest bridge under the cap. This stops one that ignores the throttle.
        self._seconds_per_byte = 8 / (2 * max_mbit * 1e6)
        self._cpu_share = CPU_SHARE * max(1, max_mbit / 100)
        self._paid_until = 0.0
        self._flooding_since: float | None = None
        self._transport: asyncio.Transport | None = None
        self._opened: asyncio.Future[None] = self._loop.create_future()
        self._ended = asyncio.Event()
        self._parts = bytearray()
        self._binary = False
        self._fragments = frames.Fragments()
        self._calls: dict[str | int | None, asyncio.Future[dict[str, list[str]] | None]] = {}
        self._call_ids = itertools.count()
        self.heard = self._loop.time()
        self.bytes = 0
        self.answers = self.late_answers = 0  # to calls, failures included
        self.local: tuple[str, int] = ("", 0)
        self.cause = ""  # why it ended

    async def open(self, address: Address) -> None:
        try:
            uri = parse_uri(address.url)
        except (InvalidURI, ValueError):
            raise Closed("its URL is not valid") from None
        self._socket = ClientProtocol(uri, max_size=frames.MAX_FRAME)
        request = self._socket.connect()
        for name, value in address.headers:
            request.headers[name] = value
        tls = (address.tls or tls_context()) if uri.secure else None
        try:
            async with asyncio.timeout(OPEN_TIMEOUT):
                await self._loop.create_connection(lambda: self, uri.host, uri.port, ssl=tls)
                if not self.cause:
                    self._socket.send_request(request)
                    self._flush()
                await asyncio.shield(self._opened)
        except (OSError, UnicodeError) as error:
            self.close(_explain(error))
        if self.cause:
            raise Closed(self.cause)

    def close(self, cause: str = "closed") -> None:
        if self.cause:
            return
        self.cause = cause
        self._ended.set()
        waiters: list[asyncio.Future[Any]] = [self._opened, *self._calls.values()]
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
        if self._transport:
            if self._socket.state is State.OPEN:
                self._socket.send_close(1001)
                self._flush()
            self._transport.abort()

    async def keep_alive(self, seconds: float) -> None:
        """Wait that long, then see that the other end is still there. Raises Closed when it is not."""
        try:
            async with asyncio.timeout(seconds):
                await self._ended.wait()
        except TimeoutError:
            quiet = self._loop.time() - self.heard
            if quiet > DEAD_AFTER:
                self.close(f"nothing came for {DEAD_AFTER:g} s, not even the answer to a ping")
            elif quiet > PING_AFTER and not self.cause:
                self._socket.send_ping(b"")
                self._flush()
        if self.cause:
            raise Closed(self.cause)

    def subscribe(self, topic: str, type: str | None, *, cbor: bool = False, throttle: float = 0) -> None:
        # The fragment size overrides the bridge's max_message_size, above which it drops CBOR silently.
        # ROS 1 refuses the /msg/ form of a type, and a queue would make throttled data old.
        self._send(
            op="subscribe",
            id=f"corrobot:{topic}",
            topic=topic,
            compression="cbor" if cbor else "none",
            throttle_rate=round(throttle * 1000),
            queue_length=0,
            fragment_size=frames.MAX_FRAME,
            **({"type": type.replace("/msg/", "/")} if type else {}),
        )

    def unsubscribe(self, topic: str) -> None:
        self._send(op="unsubscribe", id=f"corrobot:{topic}", topic=topic)

    async def ask_rosapi(self, question: str, timeout: float = 5.0) -> dict[str, list[str]] | None:
        """The lists in rosapi's answer. None if it is absent, or the bridge does not allow the call."""
        id = f"corrobot:{next(self._call_ids)}"
        self._calls[id] = self._loop.create_future()
        self._send(op="call_service", id=id, service=f"/rosapi/{question}")
        try:
            return None if self.cause else await asyncio.wait_for(self._calls[id], timeout)
        except TimeoutError:
            return None
        finally:
            del self._calls[id]

    def _send(self, **message: Any) -> None:
        if not self.cause:
            self._socket.send_text(msgspec.json.encode(message))
            self._flush()

    def _flush(self) -> None:
        assert self._transport
        if data := b"".join(self._socket.data_to_send()):
            self._transport.write(data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self.local = transport.get_extra_info("sockname")[:2]

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.close(_explain(exc))

    def pause_writing(self) -> None:
        self._loop.call_soon(self.close, "the bridge reads nothing")

    def get_buffer(self, sizehint: int) -> memoryview:
        return _READ

    def buffer_updated(self, nbytes: int) -> None:
        if self.cause:
            return
        socket, began = self._socket, time.thread_time()
        self.heard = self._loop.time()
        self.bytes += nbytes
        socket.receive_data(_READ[:nbytes].tobytes())
        events = socket.events_received()
        for event in events:
            if isinstance(event, SocketFrame):
                self._on_socket_frame(event)
            elif not self._opened.done():
                self._opened.set_result(None)
        if socket.state is State.OPEN:
            self._flush()
        elif error := socket.handshake_exc or socket.parser_exc:
            if isinstance(error, PayloadTooBig | ProtocolError):
                self._on_refused(str(error))
            self.close(_explain(error))
        elif socket.state is not State.CONNECTING:
            self.close(_explain(None))
        # One read never costs a whole burst, since it may have met a garbage collection.
        work = min((time.thread_time() - began) / self._cpu_share, BURST / 2)
        self._meter(max(nbytes * self._seconds_per_byte, len(events) / MAX_FRAME_RATE, work))

    def _meter(self, cost: float) -> None:
        """Each read costs time; reading stops while the bridge is more than BURST in debt."""
        now = self.heard
        self._paid_until = max(self._paid_until, now) + cost
        debt = self._paid_until - now
        if debt < BURST / 2:
            self._flooding_since = None
        elif debt > BURST and self._transport and not self.cause:
            self._flooding_since = self._flooding_since or now
            if now - self._flooding_since > FLOOD_AFTER:
                # Reading on slowly would make its data ever older, and fill the robot's memory.
                self.close(
                    f"it floods: over twice max_mbit, {MAX_FRAME_RATE} frames a second, or its share of CPU"
                )
            else:
                self._transport.pause_reading()
                self._loop.call_later(debt - BURST, self._resume)

    def _resume(self) -> None:
        if self._transport and not self.cause:
            self._transport.resume_reading()

    def _on_socket_frame(self, frame: SocketFrame) -> None:
        if frame.opcode is Opcode.TEXT or frame.opcode is Opcode.BINARY:
            self._binary = frame.opcode is Opcode.BINARY
        elif frame.opcode is not Opcode.CONT:
            return
        payload = frame.data
        if self._parts or not frame.fin:
            self._parts += payload
            if not frame.fin:
                return
            payload, self._parts = self._parts, bytearray()
        try:
            self._on_payload(bytes(payload))
        except Refused as error:
            self._on_refused(str(error))

    def _on_payload(self, payload: bytes) -> None:
        frame = frames.parse(payload, self._binary)
        if frame.op == "fragment":
            whole = self._fragments.add(frame)
            if whole is None:
                return
            payload, frame = whole, frames.parse(whole, False)
        if frame.op == "publish":
            self._on_publish(frame, len(payload))
        elif frame.op == "service_response":
            if (call := self._calls.get(frame.id)) and not call.done():
                self.answers += 1
                call.set_result(frames.answer(frame))
            else:
                self.late_answers += 1
        elif frame.op != "status":
            raise Refused(f"its op is {frame.op[:40]!r}")
