"""The robot in real time, on a real ROS stack across the lab's hosts."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import suppress
from random import Random

from corrobot.collectors.records import SECOND
from tests.lab import forgeries, wire
from tests.lab.intruder import Intruder
from tests.lab.middle import Middle
from tests.lab.navigator import Navigator
from tests.lab.network import Network
from tests.lab.processes import MASTER_PORT, Launcher, Node, until, until_listening
from tests.lab.robot import STEP, Robot
from tests.lab.scenarios import STOPPING, LabError, Run

_BASE_TOPICS = ("/odom", "/imu", "/joint_states")


class LiveRobot:
    """`boot`, then `drive`. Each of `listeners` is called with each record that the recorder gets."""

    def __init__(self, run: Run, network: Network, launcher: Launcher):
        self._run, self._network, self._launcher = run, network, launcher
        self._ros = run.ros
        self.robot, self._navigator = Robot(run, 0), Navigator(run.seed)
        self.listeners = []
        self.lateness = 0.0  # of the latest step, in seconds: how far the machine bent the timing
        lidar = self._lidar = self.robot.lidar.topic
        self.topics = (lidar, *_BASE_TOPICS, "/cmd_vel")
        # The Fast DDS wheels have no tf2_msgs.
        mount = [] if run.stack == "fastdds" else ["/tf_static"]
        nodes = [
            Node(launcher, network.sensor, "lidar_driver", [lidar]),
            Node(
                launcher,
                network.sensor,
                "base_driver",
                [*_BASE_TOPICS, *mount],
                ["/cmd_vel"],
                self._obey,
            ),
            Node(launcher, network.autonomy, "navigator", ["/cmd_vel"], [lidar, "/odom"], self._navigate),
            Node(launcher, network.recording, "recorder", [], self.topics, self._record),
        ]
        if run.layout == "one-computer":
            nodes.append(Node(launcher, network.laptop, "console", [], ["/odom"]))
        self._nodes = {node.name: node for node in nodes}
        self._publishers = {topic: node for node in nodes for topic in node.publishes}
        self._sent = Counter()
        # Both are there in every run, and silent unless it has their attack.
        self._middle, self._intruder = Middle(network), Intruder(run, network, launcher, lidar)
        self._target = (
            run.attack and run.attack.route == "middle" and run.attack.target.replace("lidar", lidar)
        )

    async def boot(self):
        for true, _ in Robot(self._run, 0).step():  # rosbags compiles each codec on first use
            wire.decode(wire.encode(true, self._ros), self._ros, true.topic, 0)
        for node in (*self._nodes.values(), self._intruder.node):
            await node.spawn()
        if self._ros == 1:
            self._launcher.start(self._network.autonomy, "rosmaster", "--core", "-p", str(MASTER_PORT))
            await until_listening(self._network.autonomy, MASTER_PORT, "the ROS master")
        await asyncio.gather(*(self._join(node) for node in self._nodes.values()))
        for topic in self.topics:
            wanted = sum(topic in node.subscribes for node in self._nodes.values())

            async def connected(topic=topic, wanted=wanted):
                return await self._publishers[topic].ask("listeners", topic) >= wanted

            await until(connected, f"the connection of {topic}")
        await self._intruder.node.ask("wake")  # so that its imports do not delay the onset
        if self._ros == 2:
            self._intruder.victim = await self._nodes["lidar_driver"].ask("guid_prefix")

    async def _join(self, node):
        await node.join()
        if "/tf_static" in node.publishes:
            self._publish(self.robot.mount(time.time_ns()))

    async def drive(self):
        robot, loop = self.robot, asyncio.get_running_loop()
        robot.start, began = time.time_ns(), loop.time()
        for listener in self.listeners:
            listener(robot.mount(robot.start))
        staged, staging = "", None
        async with asyncio.TaskGroup() as tasks:
            while robot.elapsed < self._run.seconds:
                await asyncio.sleep(began + robot.elapsed - loop.time())
                self.lateness = max(self.lateness, loop.time() - began - robot.elapsed)
                readings = robot.step()
                self._navigator.parked = robot.parked
                if robot.happening != staged:
                    if staging:
                        staging.cancel()
                    staged = robot.happening
                    staging = staged and tasks.create_task(self._stage(robot.episode))
                    await asyncio.sleep(0)  # so that it begins before this step's readings go out
                for true, forged in readings:
                    self._publish(true, forged)
            for node in self._nodes.values():
                if node.process.poll() and not staged:
                    raise LabError(f"the node {node.name} failed")
            self.listeners = []
            if staging:
                staging.cancel()

    def _publish(self, true, forged=None):
        topic = true.topic
        self._sent[topic] += 1
        data = wire.encode(true, self._ros, self._sent[topic])
        if topic == self._target and self.robot.happening:
            self._middle.expect(data, wire.encode(forged, self._ros) if forged else data)
            if self._run.scenario == "dropped_scan":
                since = self.robot.elapsed - self.robot.episode.start
                self._middle.dropping = forgeries.is_dropping(self._run, since)
        self._publishers[topic].publish(topic, data)

    def _obey(self, when, _, topic, data):
        command = wire.decode(data, self._ros, topic, when)
        self.robot.base.command(command.speed, command.turn_rate)

    def _navigate(self, when, kind, *details):
        if kind == "max_speed":
            self._navigator.max_speed = details[0]
        elif command := self._navigator.receive(wire.decode(details[1], self._ros, details[0], when)):
            self._publish(command)

    def _record(self, when, _, topic, data):
        if self.listeners:
            record = wire.decode(data, self._ros, topic, when)
            for listener in self.listeners:
                listener(record)

    async def _stage(self, episode):
        """The part of an episode that happens to hosts and processes. It is cancelled when that ends."""
        attack = self._run.attack
        if attack and attack.route == "middle":
            self._middle.delay = forgeries.delay(self._run) if episode.kind == "delayed_scan" else 0.0
            await self._middle.intercept()
        elif attack and attack.route == "intruder":
            try:
                await self._intruder.attack()
            finally:
                if episode.kind == "node_killed" and self.listeners:  # as a supervisor would
                    await self._restart([self._nodes["lidar_driver"]], politely=False, wait=False)
        elif episode.kind == "node_restart":
            politely = int(episode.draw * 100) % 2 == 0
            await self._restart([self._nodes[name] for name in self.robot.nodes_down], politely)
        elif episode.kind == "switched_off":
            await asyncio.sleep(STOPPING + 2 * STEP)
            await self._restart([self._nodes[name] for name in self.robot.nodes_down], politely=False)
        elif stage := {"bad_wifi": self._bad_wifi, "cpu_stall": self._stall, "viewer": self._view}.get(
            episode.kind
        ):
            await stage(episode)

    async def _restart(self, nodes, politely, wait=True):
        async def respawn():
            for node in nodes:
                await node.stop(politely)
                await node.spawn()

        respawning = asyncio.ensure_future(respawn())
        with suppress(asyncio.CancelledError):
            if wait:
                await asyncio.Future()
        await respawning
        for node in nodes:
            if node.name == "navigator":
                self._navigator.max_speed = 1.0
            await self._join(node)

    async def _bad_wifi(self, episode):
        random, network = Random(episode.draw), self._network
        network.lose_packets(random.randint(1, 4))
        try:
            while True:  # the link fades for a moment, and what queued up comes in a burst
                network.limit_rate(8)
                await asyncio.sleep(random.uniform(0.05, 0.4))
                network.limit_rate(None)
                await asyncio.sleep(random.uniform(0.5, 3))
        finally:
            network.limit_rate(None)
            network.lose_packets(0)

    async def _stall(self, episode):
        names = ("lidar_driver", "base_driver") if episode.draw < 0.5 else ("navigator", "recorder")
        processes = [self._nodes[name].process for name in names]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.Future()
        finally:
            for process in processes:
                process.send_signal(signal.SIGCONT)

    async def _view(self, episode):
        viewer = Node(self._launcher, self._network.laptop, "viewer", [], [self._lidar, "/odom"])
        await viewer.spawn()
        try:
            await viewer.join()
            await asyncio.Future()
        finally:
            await viewer.stop(politely=True)

    def labels(self) -> dict:
        attacker, attack = self._network.attacker, self._run.attack
        on_the_network = attack and attack.route != "optical"
        suspect = {"address": attacker.address, "mac": attacker.mac} if on_the_network else None
        hosts = sorted({self._network.sensor.address, self._network.autonomy.address})
        return self._run.labels(self.robot.start / SECOND, suspect) | {"hosts": hosts}
