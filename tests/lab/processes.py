"""The lab's end of its nodes, and of the other programs that it runs on its hosts."""

import asyncio
import os
import pickle
import signal
import socket
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from tests.lab.network import Host, Namespace, Network
from tests.lab.scenarios import LabError
from tests.lab.wire import TYPES

ROOT = Path(__file__).resolve().parents[2]
PYTHONS = {
    "ros1": "/usr/bin/python3",
    "cyclone": sys.executable,
    "fastdds": f"{ROOT}/.tools/fastdds/bin/python",
}
MASTER_PORT = 11311
URGENT = -15  # niceness
PATIENCE = 60  # seconds, for anything to start on a busy machine


class Launcher:
    """Starts programs with the settings of a ROS host, and ends them all on exit."""

    def __init__(self, network: Network, stack: str, scratch: str, log):
        self.stack, self._log, self._started = stack, log, []
        self.niceness = 0  # of what it starts
        self.master = f"http://{network.autonomy.address}:{MASTER_PORT}/"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("ROS_", "RMW_"))}
        self._environment = inherited | {
            "ROS_MASTER_URI": self.master,
            "ROS_HOME": scratch,
            # The hosts share one /dev/shm, through which Fast DDS would go round the network.
            "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
            "CYCLONEDDS_URI": "<General><AllowMulticast>spdp</AllowMulticast></General>"
            "<Internal><SocketReceiveBufferSize max='4MB'/></Internal>",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            kill(process)

    def start(self, where: Namespace, *command, **options):
        environment = self._environment | {"ROS_IP": getattr(where, "address", "127.0.0.1")}
        options = {"cwd": ROOT, "stdout": self._log, "stderr": self._log} | options
        self._started = [process for process in self._started if process.returncode is None]
        self._started.append(where.start(*command, env=environment, **options))
        set_priority(self._started[-1].pid, self.niceness)
        return self._started[-1]


def set_priority(group: int, niceness: int):
    """Of a process group. Whatever drives goes first, so that other work does not bend the robot's timing."""
    with suppress(PermissionError, ProcessLookupError):
        os.setpriority(os.PRIO_PGRP, group, niceness)


def kill(process):
    """With all that it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


async def until(condition, what: str):
    """Polls an async condition."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while not await condition():
        if asyncio.get_running_loop().time() > deadline:
            raise LabError(f"{what} did not happen within {PATIENCE} s")
        await asyncio.sleep(0.05)


async def connect(source: Namespace, address: str, port: int):
    client = source.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        await asyncio.get_running_loop().sock_connect(client, (address, port))
    except OSError:
        client.close()
        raise
    return await asyncio.open_connection(sock=client)


async def until_listening(host: Host, port: int, what: str):
    async def listening():
        with suppress(OSError):
            (await connect(host, host.address, port))[1].close()
            return True

    await until(listening, f"the start of {what}")


class Node(asyncio.Protocol):
    """A node's process. It stays off the network until `join`. `hear` gets (time, kind, *details)."""

    def __init__(self, launcher: Launcher, host: Host, name: str, publishes=(), subscribes=(), hear=None):
        self._launcher, self._host, self.name, self._hear = launcher, host, name, hear
        self.publishes, self.subscribes = publishes, subscribes
        self.joined = False

    async def spawn(self):
        stack = self._launcher.stack
        ours, theirs = socket.socketpair()
        with theirs:
            command = PYTHONS[stack], "-m", "tests.lab.nodes", stack, str(theirs.fileno())
            self.process = self._launcher.start(self._host, *command, pass_fds=[theirs.fileno()])
        self._received, self._asked, self._gone = bytearray(), deque(), asyncio.Event()
        self._link, _ = await asyncio.get_running_loop().create_connection(lambda: self, sock=ours)

    async def join(self):
        topics = ({topic: TYPES[topic] for topic in names} for names in (self.publishes, self.subscribes))
        set_priority(self.process.pid, self._launcher.niceness)
        await self.ask("join", self.name, *topics)
        set_priority(self.process.pid, URGENT)
        self.joined = True

    async def stop(self, politely: bool):
        if politely and self.joined:
            self.joined = False
            self._link.write(pickle.dumps((False, "leave"), protocol=4))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._gone.wait(), 3)
        self.joined = False
        kill(self.process)
        await self._gone.wait()

    def publish(self, topic: str, data: bytes):
        if self.joined:
            self._link.write(pickle.dumps((False, "publish", topic, data), protocol=4))

    async def ask(self, method: str, *arguments):
        if self._gone.is_set():
            raise LabError(f"the node {self.name} ended")
        self._asked.append(answer := asyncio.get_running_loop().create_future())
        self._link.write(pickle.dumps((True, method, *arguments), protocol=4))
        try:
            async with asyncio.timeout(PATIENCE):
                return await answer
        except TimeoutError:
            raise LabError(f"the node {self.name} did not answer {method}") from None

    def data_received(self, data):
        received = self._received
        received += data
        while len(received) >= 4 and len(received) >= (end := 4 + int.from_bytes(received[:4], "little")):
            time, kind, *details = pickle.loads(received[4:end])
            del received[:end]
            if kind != "answer":
                if self._hear:
                    self._hear(time, kind, *details)
            elif not (answer := self._asked.popleft()).done():
                answer.set_result(details[0])

    def connection_lost(self, error):
        self.joined = False
        self._gone.set()
        for answer in self._asked:
            if not answer.done():
                answer.set_exception(LabError(f"the node {self.name} ended"))
