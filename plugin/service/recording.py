"""Saves live records, a folder for each robot, in the forms that `train` and `detect` read."""

import asyncio
import json
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from corrobot.collectors.bags import BagWriter
from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import TWIST_STAMPED, Refused
from corrobot.collectors.records import Command, Telemetry, Topic
from corrobot.collectors.sources import MARKER
from corrobot.collectors.traffic import Sighted, Traffic
from corrobot.collectors.zeek import LogWriter
from corrobot.service.clock import Clock
from corrobot.service.log import log
from corrobot.service.plan import Plan
from corrobot.service.sources import Sources

FORMAT = 1
REPORT_EVERY = 60.0  # seconds


class Recording:
    """After the first failure to write, it keeps what it has and sets `failure`."""

    def __init__(self, folder: Path, topics: Callable[[str], Iterable[Topic]]) -> None:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; record into a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        self.messages: Counter[str] = Counter()  # by robot
        self.traffic: Counter[str] = Counter()
        self.failure = ""
        self._folder, self._topics = folder, topics
        self._bags: dict[str, BagWriter] = {}
        self._logs: dict[str, LogWriter] = {}
        self._files = ExitStack()

    def write(self, robot: str, record: Telemetry | Traffic) -> None:
        if self.failure:
            return
        try:
            if isinstance(record, Sighted):
                self._log(robot).write(record)
                self.traffic[robot] += 1
            else:
                stamped = isinstance(record, Command) and Topic(record.topic, TWIST_STAMPED) in self._topics(
                    robot
                )
                self._bag(robot).write(record, stamped)
                self.messages[robot] += 1
        except Refused:
            pass  # a stamp that a bag cannot hold
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or f"the recording in {self._folder} is cut short: {error.strerror}"

    def _home(self, robot: str) -> Path:
        """The robot's folder. Its label keeps it apart from the others, which overlap it in time."""
        home = self._folder / robot
        home.mkdir(exist_ok=True)
        (home / MARKER).write_text(json.dumps({"format": FORMAT, "robot": robot}) + "\n")
        return home

    def _log(self, robot: str) -> LogWriter:
        if robot not in self._logs:
            self._logs[robot] = self._files.enter_context(LogWriter(self._home(robot) / "zeek"))
        return self._logs[robot]

    def _bag(self, robot: str) -> BagWriter:
        if robot not in self._bags:
            self._bags[robot] = self._files.enter_context(BagWriter(self._home(robot) / "telemetry.mcap"))
        return self._bags[robot]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._files.close()
        except OSError as error:
            self._fail(error)


async def record(plan: Plan, folder: Path, seconds: float) -> Recording:
    """Record until the time is up, the disk is full, or a signal comes."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    sources = Sources(Clock(), lambda robot, record: recording.write(robot, record))
    with Recording(folder, sources.topics) as recording:
        sources.apply(plan)
        log.info("recording into %s; Ctrl-C stops", folder)
        began = reported = time.monotonic()
        while (now := time.monotonic()) - began < seconds and not (stopping.is_set() or recording.failure):
            if now - reported >= REPORT_EVERY:
                reported = now
                log.info(
                    "%d messages, %d traffic records", recording.messages.total(), recording.traffic.total()
                )
            await asyncio.sleep(0.1)
        await sources.stop()
    for name, client in sources.clients.items():
        if client.status.refused:
            log.warning(
                "%s: %d frames refused; the last: %s", name, client.status.refused, client.status.last_refusal
            )
    return recording
