"""A live run from start to end: the network, the capture, the robot, and the ways in for `corrobot watch`."""

import asyncio
import os
import queue
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

from corrobot.collectors.bags import BagWriter
from tests.lab.live import LiveRobot
from tests.lab.network import TAP_INTERFACE, Network
from tests.lab.processes import PYTHONS, ROOT, URGENT, Launcher, connect, set_priority, until, until_listening
from tests.lab.rosbridge import StandIn
from tests.lab.scenarios import LabError, Run, write_labels

ROSBRIDGE_PORT = 9090
# Each holds the commands, separated by semicolons, that run the real rosbridge_suite on ROSBRIDGE_PORT.
REAL_ROSBRIDGE = {"ros1": "CORROBOT_ROSBRIDGE_ROS1", "fastdds": "CORROBOT_ROSBRIDGE_ROS2"}
_PROGRAMS = ("ip", "tc", "nft", "ethtool", "tcpdump", "setpriv")


def conduct(
    run: Run, out: Path, *, keep: bool, rosbridge_port: int | None = None, tap_port: int | None = None
):
    """Takes over the calling process: it moves into the lab's network for good.

    With `keep`, it leaves wire.pcap and robot.mcap. The two ports are opened on this machine's loopback, and
    lead in to rosbridge and to the same port on the tap's loopback. SIGINT or SIGTERM ends the run early.
    """
    needed = [*_PROGRAMS, PYTHONS[run.stack], *(["rosmaster"] if run.stack == "ros1" else [])]
    if missing := [program for program in needed if not shutil.which(program)]:
        raise LabError(f"{', '.join(missing)} is missing; `make lab` installs it")
    if (out / "robot.mcap").exists():
        raise LabError(f"{out} holds a run already")
    # A shell's background job starts with SIGINT ignored, and SIGTERM ends the run by raising it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    out.mkdir(parents=True, exist_ok=True)
    doors = [
        port is not None and socket.create_server(("127.0.0.1", port)) for port in (rosbridge_port, tap_port)
    ]
    network = Network(run.layout)
    network.tap.move_in()
    with (
        tempfile.TemporaryDirectory(prefix="corrobot-lab-") as scratch,
        (out / "lab.log").open("w") as log,
        Launcher(network, run.stack, scratch, log) as launcher,
        _host_links(network, out / "hosts"),
    ):
        asyncio.run(_conduct(run, out, network, launcher, keep, *doors))


async def _conduct(run, out, network, launcher, keep, bridge_door, tap_door):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
    async with AsyncExitStack() as stack:
        live = LiveRobot(run, network, launcher)
        if keep:
            stack.callback(_end_capture, await _start_capture(network, launcher, out / "wire.pcap"))
            live.listeners.append(stack.enter_context(_recording(out / "robot.mcap")))
        if tap_door:
            await _forward(tap_door, network.tap, "127.0.0.1", tap_door.getsockname()[1])
        await live.boot()
        if bridge_door:
            await _start_rosbridge(stack, run, live, network, launcher)
            # From the laptop, so that the session crosses the tap as a real one would.
            await _forward(bridge_door, network.laptop, network.recording.address, ROSBRIDGE_PORT)
        with suppress(PermissionError):
            for thread in Path("/proc/self/task").iterdir():  # a slow one would hold Python's lock
                os.setpriority(os.PRIO_PROCESS, int(thread.name), URGENT)
        stack.callback(os.setpriority, os.PRIO_PROCESS, 0, max(0, os.nice(0)))
        launcher.niceness = URGENT + 5  # a restart must be prompt, but is still a burst of work
        driving = asyncio.ensure_future(live.drive())
        await asyncio.sleep(0)
        write_labels(out, live.labels())
        if not keep or bridge_door:
            print(
                f"driving; rosbridge at ws://127.0.0.1:{bridge_door.getsockname()[1]}"
                if bridge_door
                else "driving",
                flush=True,
            )
        await driving
        await asyncio.sleep(1.1)  # the kernel hands tcpdump its packets once a second
        write_labels(out, live.labels() | {"lateness": round(live.lateness, 3)})


@contextmanager
def _recording(path):
    """Writes on a thread of its own: a busy disk must not hold up the robot."""
    records = queue.SimpleQueue()

    def write_all():
        for record in iter(records.get, None):
            bag.write(record)

    with BagWriter(path) as bag, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(write_all)
        try:
            yield records.put
        finally:
            records.put(None)
            writing.result()


@contextmanager
def _host_links(network, folder):
    """For `nsenter --net=DIR/hosts/tap`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in ("tap", "sensor", "autonomy", "laptop"):
        (folder / name).symlink_to(getattr(network, name).path)
    try:
        yield
    finally:
        shutil.rmtree(folder)


async def _start_capture(network, launcher, path):
    # Without -Z root it would change user, and then no longer die with the lab.
    options = "-i", TAP_INTERFACE, "-Z", "root", "-B", "16384", "-U", "-w", str(path.resolve())
    capture = launcher.start(network.tap, "tcpdump", *options)

    async def capturing():
        return path.exists()

    set_priority(capture.pid, URGENT)
    await until(capturing, "the start of tcpdump")
    return capture


def _end_capture(capture):
    capture.terminate()
    capture.wait()


async def _start_rosbridge(stack, run, live, network, launcher):
    host = network.recording
    if commands := os.environ.get(REAL_ROSBRIDGE.get(run.stack, "")):
        for command in commands.split(";"):
            launcher.start(host, *shlex.split(command))
        await until_listening(host, ROSBRIDGE_PORT, "rosbridge")
        return
    bridge = StandIn(run.ros)
    for topic in live.topics:
        bridge.advertise(topic)
    with host.entered():
        listener = socket.create_server((host.address, ROSBRIDGE_PORT))
    await stack.enter_async_context(bridge.serve(sock=listener))
    live.listeners.append(bridge.publish)


async def _forward(door, source, address, port):
    """Connections come in through the door. None can go out through it."""

    async def carry(reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        writer.close()

    async def attend(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            inner_reader, inner_writer = await connect(source, address, port)
            await asyncio.gather(carry(reader, inner_writer), carry(inner_reader, writer))
        writer.close()

    await asyncio.start_server(attend, sock=door)


def write_zeek_logs(run_folder: Path):
    """Replaces zeek/ with what the package makes of wire.pcap."""
    with tempfile.TemporaryDirectory(dir=run_folder) as scratch:
        logs = Path(scratch) / "zeek"
        logs.mkdir()
        command = "zeek", "-b", "-C", "-r", (run_folder / "wire.pcap").resolve(), ROOT / "zeek_scripts"
        if subprocess.run(command, cwd=logs, stdout=sys.stderr).returncode:
            raise LabError(f"Zeek failed on {run_folder / 'wire.pcap'}")
        shutil.rmtree(run_folder / "zeek", ignore_errors=True)
        logs.rename(run_folder / "zeek")
