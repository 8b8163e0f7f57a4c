"""The robot with no ROS and no network, as fast as it will go. Delays and losses are modelled."""

import zlib
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from pathlib import Path
from random import Random

from msgspec.structs import replace

from corrobot.collectors.records import SECOND, Cloud, Command, Scan, Telemetry
from tests.lab import forgeries
from tests.lab.navigator import Navigator
from tests.lab.robot import STEP, Robot, injected_command, raised_speed
from tests.lab.scenarios import Run, write_labels


class Simulation:
    """`Simulation(Run("hard_day", seconds=600)).records()` is what the recorder gets, in order of time."""

    def __init__(self, run: Run, start: int | None = None):
        """`start` is in nanoseconds since the epoch. By default, runs are scattered over years."""
        self.run = run
        self.start = (
            (1_600_000_000 + zlib.crc32(repr(run).encode()) // 30) * SECOND if start is None else start
        )
        self.labels = run.labels(self.start / SECOND)

    def records(self) -> Iterator[Telemetry]:
        """Repeatable. While it runs, `robot` holds the truth."""
        run = self.run
        robot = self.robot = Robot(run, self.start)
        navigator, link = Navigator(run.seed), _Link(robot)
        yield robot.mount(self.start)
        while robot.elapsed < run.seconds:
            for true, forged in robot.step():
                link.send(true, forged)
            now = self.start + round(robot.elapsed * SECOND)
            navigator.parked = robot.parked
            navigator.max_speed = raised_speed(run) if robot.happening == "parameter_changed" else 1.0
            if robot.happening == "injected_command":
                link.send(Command(now - SECOND // 100, "/cmd_vel", *injected_command(run)))
            for recorded, received in link.arrivals(now):
                if recorded is not None:
                    yield recorded
                if isinstance(received, Command):
                    robot.base.command(received.speed, received.turn_rate)
                elif (
                    received
                    and "navigator" not in robot.nodes_down
                    and (command := navigator.receive(received))
                ):
                    link.send(command)

    def save(self, folder: Path):
        from corrobot.collectors.bags import BagWriter

        folder.mkdir(parents=True, exist_ok=True)
        with BagWriter(folder / "robot.mcap") as bag:
            for record in self.records():
                bag.write(record)
        write_labels(folder, self.labels)


class _Link:
    """Carries each topic in order, a few milliseconds late, and much later on a bad day."""

    def __init__(self, robot):
        self._robot, self._random = robot, Random(f"link {robot.run.seed}")
        self._under_way, self._order, self._latest = [], count(), {}

    def send(self, true, forged=None):
        run = self._robot.run
        sent = true.time + round((0.0008 + self._random.expovariate(1 / 0.0012)) * SECOND)
        delay = self._extra_delay(true) if self._robot.happening else 0.0
        if run.layout == "navigator-only" and run.attack and run.attack.route == "middle":
            self._post(sent, "recorder", true)
            if delay is not None:
                self._post(sent + round(delay * SECOND), "navigator", forged or true)
        elif delay is not None:
            self._post(sent + round(delay * SECOND), "both", forged or true)

    def _post(self, time, taker, record):
        key = record.topic, taker
        time = self._latest[key] = max(time, self._latest.get(key, 0) + 20_000)
        heappush(self._under_way, (time, next(self._order), taker, record))

    def _extra_delay(self, record):
        """In seconds; None if it is lost."""
        robot, random = self._robot, self._random
        if robot.happening == "cpu_stall":
            return max(0.0, robot.episode.end - robot.elapsed + STEP)
        if robot.happening == "bad_wifi":
            luck = random.random()
            return (
                None if luck < 0.04 else random.uniform(0.1, 0.5) if luck < 0.08 else random.expovariate(50)
            )
        if isinstance(record, Scan | Cloud):
            if robot.happening == "delayed_scan":
                return forgeries.delay(robot.run)
            if robot.happening == "node_killed" or (
                robot.happening == "dropped_scan"
                and forgeries.is_dropping(robot.run, robot.elapsed - robot.episode.start)
            ):
                return None
        return 0.0

    def arrivals(self, until):
        """The recorder's copy and the robot's; either may be None."""
        while self._under_way and self._under_way[0][0] < until:
            time, _, taker, record = heappop(self._under_way)
            record = replace(record, time=time)
            yield None if taker == "navigator" else record, None if taker == "recorder" else record
