"""Live records: Zeek's WebSocket for speed, its logs for completeness, or both."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec
from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from corrobot.collectors.table import Table
from corrobot.collectors.traffic import BlindSpot, Traffic
from corrobot.collectors.zeek.lines import MAX_LINE, LineParser
from corrobot.collectors.zeek.rows import Row, WriterNames, to_record
from corrobot.collectors.zeek.tail import Tail
from corrobot.collectors.zeek.writer import LOG_NAMES

TOPIC = "corrobot.rows"
ENDPOINT = "/v1/messages/json"
POLL_SECONDS = 0.1
RETRY_SECONDS = (0.25, 5.0)  # first and longest
PING_SECONDS = 5.0
MAX_REMEMBERED = 200_000  # row ids: several minutes of a hundred robots
ROWS_AT_A_TIME = 200  # before other tasks get a turn

Source = Literal["socket", "logs"]
OnRecord = Callable[[Traffic], object]
OnState = Callable[[Source, bool, str], object]

log = logging.getLogger(__name__)


async def follow(url: str | None, logs: Path | None, on_record: OnRecord, on_state: OnState) -> None:
    """Hand each new record to `on_record` once, with its arrival as `time`, until cancelled.

    `on_state(source, up, detail)` is called when a source first works or fails, and at each change.
    """
    intake = _Intake(on_record, on_state)
    async with asyncio.TaskGroup() as tasks:
        if logs:
            tasks.create_task(_follow_logs(logs, intake))
        if url:
            tasks.create_task(_follow_socket(url, intake))


class _Intake:
    """Where the two sources meet."""

    def __init__(self, on_record: OnRecord, on_state: OnState) -> None:
        self._on_record = on_record
        self._on_state = on_state
        self._up: dict[Source, bool] = {}
        self._taken: Table[str, None] = Table(MAX_REMEMBERED)
        self._names = WriterNames()
        self._refused = 0

    def state(self, source: Source, up: bool, detail: str) -> None:
        if self._up.get(source) != up:
            self._up[source] = up
            self._on_state(source, up, detail)

    def take(self, row: Row) -> None:
        if row.ruid in self._taken:
            return
        self._taken.put(row.ruid, None)
        try:
            record = to_record(row, arrival=time.time_ns())
        except ValueError as error:
            self.refuse(str(error))
            return
        if isinstance(record, BlindSpot):
            log.warning(
                "Zeek cannot read traffic from %r: %s %r", record.flow.source, record.reason, record.detail
            )
        else:
            self._on_record(self._names.restore(record))

    def refuse(self, reason: str) -> None:
        self._refused += 1
        if self._refused.bit_count() == 1:  # ever more rarely
            log.warning("Refused a row from Zeek (%d so far): %r", self._refused, reason[:200])


async def _follow_logs(folder: Path, intake: _Intake) -> None:
    tails = [Tail(folder / name) for name in (*LOG_NAMES.values(), "ros_blind.log")]
    try:
        while True:
            try:
                for tail in tails:
                    for number, row in enumerate(tail.rows(), 1):
                        intake.take(row)
                        if number % ROWS_AT_A_TIME == 0:
                            await asyncio.sleep(0)
                    if tail.damaged:
                        tail.damaged = 0
                        intake.refuse("a damaged line in a log")
                os.scandir(folder).close()
                intake.state("logs", True, str(folder))
            except OSError as error:
                intake.state("logs", False, f"{error.filename or folder}: {error.strerror}")
            await asyncio.sleep(POLL_SECONDS)
    finally:
        for tail in tails:
            tail.close()


class _Value(msgspec.Struct):
    """A value in Broker's JSON form. An event is [1, 1, [name, arguments, metadata]]."""

    data: "list[_Value] | str | int | None" = None


class _Greeting(msgspec.Struct):
    type: str


_decode_event = msgspec.json.Decoder(_Value).decode


def _row_of(frame: bytes) -> Row | None:
    match _decode_event(frame):
        case _Value([_, _, _Value([_Value("ROS::row"), _Value([_Value(str(line))]), *_])]):
            return LineParser().parse(line.encode())
    return None


async def _follow_socket(url: str, intake: _Intake) -> None:
    address = url if url.endswith(ENDPOINT) else url.rstrip("/") + ENDPOINT
    pause = RETRY_SECONDS[0]
    while True:
        try:
            async with connect(
                address,
                proxy=None,
                compression=None,
                max_size=4 * MAX_LINE,
                ping_interval=PING_SECONDS,
                ping_timeout=2 * PING_SECONDS,
                close_timeout=1,
            ) as socket:
                await socket.send(msgspec.json.encode([TOPIC]), text=True)
                greeting = await asyncio.wait_for(socket.recv(decode=False), 2 * PING_SECONDS)
                if msgspec.json.decode(greeting, type=_Greeting).type != "ack":
                    raise ConnectionError("Zeek refused the subscription")
                intake.state("socket", True, "subscribed")
                pause = RETRY_SECONDS[0]
                while True:
                    for _ in range(ROWS_AT_A_TIME):
                        _take_frame(await socket.recv(decode=False), intake)
                    await asyncio.sleep(0)
        except (OSError, WebSocketException, msgspec.DecodeError, RecursionError) as error:
            detail = str(error) or type(error).__name__
        intake.state("socket", False, detail)
        await asyncio.sleep(pause)
        pause = min(2 * pause, RETRY_SECONDS[1])


def _take_frame(frame: bytes, intake: _Intake) -> None:
    try:
        row = _row_of(frame)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        intake.refuse(str(error))
        return
    if row:
        intake.take(row)
