"""Zeek on interfaces, alone and as a cluster, in a network namespace into which captures are replayed."""

import asyncio
import os
import socket
import subprocess
import time
from collections import Counter

import pytest

from corrobot.collectors.traffic import Notice, StreamSlice
from corrobot.collectors.zeek import read_logs
from tests.lab.network import Namespace
from tests.zeek.logs import ATTACKER_MAC, PACKAGE
from tests.zeek.test_follow import following, until

URL = "ws://127.0.0.1:27759"
CLUSTER = """
redef Cluster::manager_is_logger = F;
redef Cluster::nodes = {
    ["logger"] = [$node_type=Cluster::LOGGER, $ip=127.0.0.1, $p=27760/tcp],
    ["manager"] = [$node_type=Cluster::MANAGER, $ip=127.0.0.1, $p=27761/tcp],
    ["worker-0"] = [$node_type=Cluster::WORKER, $ip=127.0.0.1, $p=27762/tcp, $manager="manager"],
    ["worker-1"] = [$node_type=Cluster::WORKER, $ip=127.0.0.1, $p=27763/tcp, $manager="manager"],
};
"""
READY = """
redef Log::default_rotation_interval = 0sec;
event Cluster::node_up(name: string, id: string) { close(open(Cluster::node + "." + name)); }
"""
BACKENDS = {"broker": "frameworks/cluster/backend/broker", "zeromq": "frameworks/cluster/backend/zeromq"}


class Sensor:
    def __init__(self, folder):
        self.folder, self.namespace, self.processes = folder, Namespace(), []
        script = "link set lo up\n" + "".join(
            f"link add in{n} type veth peer name tap{n}\nlink set in{n} up\nlink set tap{n} up\n"
            for n in (0, 1)
        )
        self.namespace.run("ip", "-batch", "-", script=script)

    def start(self, *arguments, node=""):
        command = "zeek", "-b", "-C", *arguments, str(PACKAGE), str(PACKAGE / "feed.zeek")
        with (self.folder / "stderr").open("a") as errors:
            environment = os.environ | {"CLUSTER_NODE": node, "ZEEK_DEFAULT_LISTEN_ADDRESS": "127.0.0.1"}
            self.processes.append(
                self.namespace.start(*command, cwd=self.folder, stderr=errors, env=environment)
            )

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()

    async def replay(self, traffic, interface_of=lambda packet: 0, speed=3):
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
            start = time.monotonic()
            for packet in traffic:
                await asyncio.sleep(start + (packet.time - traffic[0].time) / speed - time.monotonic())
                wire.sendto(packet.frame, (f"in{interface_of(packet)}", 0))

    def play(self, scenario):
        """The client and the replay share this thread, and so the namespace."""
        with self.namespace.entered():
            asyncio.run(scenario)
        lines = (self.folder / "stderr").read_text().splitlines()
        # Nodes start and stop in any order, and Broker complains each time that it finds a peer away.
        assert [line for line in lines if "error" in line and "Broker::PEER_" not in line] == []


@pytest.fixture
def sensor(real_zeek, tmp_path):
    if os.geteuid():
        pytest.skip("running Zeek in a network namespace needs root")
    made = Sensor(tmp_path)
    yield made
    made.stop()


def scans(records):
    return sum(r.published for r in records if isinstance(r, StreamSlice) and r.topic == "/scan")


def from_first_rtps(traffic):
    return traffic[next(at for at, packet in enumerate(traffic) if b"RTPS" in packet.frame) :]


def test_a_lone_zeek_feeds_promptly_and_its_restart_heals(sensor, capture):
    traffic = from_first_rtps(capture("cyclone_parameter_changed"))
    half = len(traffic) // 2

    async def scenario():
        async with following(URL, sensor.folder) as (records, states):
            for part, connections in (traffic[:half], 1), (traffic[half:], 2):
                sensor.start("-i", "tap0")
                await until(lambda n=connections: states.count(("socket", True)) == n)
                await sensor.replay(part)
                # The last slice must come although no further packet does.
                sent = time.time_ns()
                await until(lambda sent=sent: records and max(r.seen for r in records) > sent - 1.1e9)
                await asyncio.sleep(1.2)
                if connections == 2:
                    await until(lambda: scans(records) >= 79)
                sensor.stop()
            assert scans(records) <= 81
            assert not any(isinstance(record, Notice) for record in records)

    sensor.play(scenario())


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_cluster_names_streams_whose_discovery_reached_the_other_worker(sensor, capture, backend):
    (sensor.folder / "cluster-layout.zeek").write_text(CLUSTER)
    (sensor.folder / "ready.zeek").write_text(READY)
    traffic = from_first_rtps(capture("fastdds_false_obstacle"))
    ports = {}

    def worker(packet):
        """Fast DDS sends discovery to even ports and data to odd ones. Later fragments follow the first."""
        if packet.payload_at == 42:
            ports[packet.frame[18:20], packet.source] = packet.frame[37] % 2
        return ports.get((packet.frame[18:20], packet.source), 0)

    async def scenario():
        for node in "logger", "manager":
            sensor.start(BACKENDS[backend], "ready.zeek", node=node)
        for number in 0, 1:
            sensor.start("-i", f"tap{number}", BACKENDS[backend], "ready.zeek", node=f"worker-{number}")
        async with following(URL, None) as (records, states):
            greetings = ("manager.logger", "logger.manager", "worker-0.manager", "worker-1.manager")
            await until(
                lambda: ("socket", True) in states and all((sensor.folder / g).exists() for g in greetings)
            )
            await sensor.replay(traffic, worker)
            await until(
                lambda: scans(records) == 80 and len(list(read_logs([sensor.folder]))) == len(records)
            )
        assert {r.node for r in records if isinstance(r, StreamSlice) and r.topic == "/scan"} == {
            "/lidar_driver"
        }
        assert {
            (r.kind, r.flow.source_mac) for r in records if isinstance(r, Notice) and r.topic == "/scan"
        } >= {("altered_message", ATTACKER_MAC)}

        def names(some):
            return Counter((type(r), r.topic, r.node, r.flow) for r in some)

        assert names(records) == names(read_logs([sensor.folder]))

    sensor.play(scenario())
