"""What each command costs a user, start-up included: wall time, CPU time and peak memory.

python -m benchmarks.commands [demo] [drives] [images] [events] [servers]

It needs 3 GB in TMPDIR, and for `servers` the OpenSearch that `make test` installs.
CORROBOT_PYTHON names the interpreter of an installation to measure instead of this one.
"""

import asyncio
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
from msgspec.structs import replace

from benchmarks.analyst import robot_day
from benchmarks.detector.tables import show
from benchmarks.inputs import header, make
from corrobot.collectors.bags import BagWriter
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.records import SECOND, Cloud, Scan
from corrobot.collectors.zeek import LogWriter
from corrobot.detector.findings import Evidence
from corrobot.terminal import counted
from tests.analyst import made_up
from tests.inputs.made import serialise, write_raw
from tests.lab.rosbridge import StandIn
from tests.lab.scenarios import Run
from tests.lab.simulation import Simulation
from tests.search_server import free_port, own_namespace, running_opensearch
from tests.service import rig

START = 1_700_000_000 * SECOND
IMAGE = "sensor_msgs/msg/Image"
POINTS = 28_800  # in a cloud, as from a 16-ring scanner at 10 Hz


def cost(*arguments, until=lambda said: False, env=None):
    """Run a command to its end, or `until` what it has said is enough."""
    command = [os.environ.get("CORROBOT_PYTHON", sys.executable), "-m", "corrobot", *map(str, arguments)]
    with TemporaryFile() as output:
        began, wall, peak = time.perf_counter(), 0.0, 0
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=output, env=os.environ | (env or {})
        )
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            # The kernel's own figure would include this process's memory, from before the child's exec.
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
            if not wall and until(os.pread(output.fileno(), 1 << 20, 0).decode()):
                wall = time.perf_counter() - began
                os.kill(child.pid, signal.SIGTERM)
            time.sleep(0.01)
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        assert wall or child.returncode == 0, (arguments, os.pread(output.fileno(), 1 << 20, 0))
    wall, cpu = wall or time.perf_counter() - began, ended[2].ru_utime + ended[2].ru_stime
    return f"{wall:.1f} s ({cpu:.1f}), {peak / 1024:.0f} MB"


def columns(title, costs):
    """`costs` has, for each input, the cost of each command."""
    commands = next(iter(costs.values()))
    show(title, ["Command", *costs], [[name, *(each[name] for each in costs.values())] for name in commands])


def demo(folder):
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    costs = {
        "`--help`": cost("train", "--help"),
        "`demo`, the first time": cost("demo", "--out", folder, env=cache),
        "`demo`": cost("demo", "--out", folder, env=cache),
        "`setup --export`": cost("setup", "--export", folder),
    }
    columns("Without input", {"Cost": costs})


def drive(lidar, minutes):
    """The lab's clouds are sparse, so their points are repeated with noise."""
    noise = np.random.default_rng(0).normal(0, 0.005, (POINTS, 3)).astype(np.float32)
    for record in Simulation(Run(lidar=lidar, seed=minutes, seconds=60 * minutes), START).records():
        if isinstance(record, Cloud):
            repeated = np.linspace(0, len(record.points) - 1, POINTS).astype(int)
            record = replace(record, points=record.points[repeated] + noise)
        yield record


def save_drive(folder, lidar, minutes):
    folder.mkdir()
    with BagWriter(folder / "robot.mcap") as bag, LogWriter(folder / "zeek") as logs:
        for record in drive(lidar, minutes):
            bag.write(record)
        for second in range(START, START + 60 * minutes * SECOND, SECOND):
            for piece in rig.slices(second):
                logs.write(piece)
    return folder


def drives(folder):
    cost("demo", "--out", folder)  # compiles
    costs, model = {}, folder / "demo.model"
    for lidar, minutes in ("2d", 1), ("2d", 10), ("2d", 100), ("3d", 1), ("3d", 10):
        with TemporaryDirectory(dir=folder) as scratch:
            run = save_drive(Path(scratch, "run"), lidar, minutes)
            drill = "--drill=frozen_scan", "--strength=1"
            costs[f"{lidar[0]}-D, {minutes} min"] = {
                "`inspect`": cost("inspect", run),
                "`train`": cost("train", run, "--model", model, "--force"),
                "`detect`": cost("detect", run, "--model", model),
                "`evaluate`, one drill": cost("evaluate", run, "--model", model, *drill),
            }
    columns("A drive, with its Zeek logs", costs)


def images(folder):
    """Five minutes of 2-D, with a VGA picture after each scan."""
    cost("demo", "--out", folder)
    pixels = np.frombuffer(os.urandom(640 * 480), np.uint8)
    picture = bytes(
        typestore("cdr").serialize_cdr(make(IMAGE, header(), 480, 640, "mono8", 0, 640, pixels), IMAGE)
    )
    plain, full = [], []
    for record in drive("2d", 5):
        plain.append(serialise(record))
        full += [plain[-1], *[("/camera", IMAGE, record.time, picture)] * isinstance(record, Scan)]
    costs = {"Without images": {}, f"With {(len(full) - len(plain)) * len(picture) / 1e6:.0f} MB of them": {}}
    for container in "mcap", "db3", "bag":
        for rows, column in zip((plain, full), costs.values(), strict=True):
            with TemporaryDirectory(dir=folder) as scratch:
                bag = write_raw(Path(scratch, "bag"), rows, container)
                column[f"`detect`, .{container}"] = cost("detect", bag, "--model", folder / "demo.model")
    columns("Camera images", costs)


def events(folder):
    encoder = made_up.encoder()
    day = b"".join(encoder.encode(finding).body + b"\n" for finding in robot_day("amr-0", random.Random(1)))
    cue = Evidence("speed_lasting", "motion", "wheels against LiDAR", "%", 20.0, 5.0, 2.0)
    last = encoder.encode(made_up.incident(id="last", evidence=(cue,))).body + b"\n"
    costs = {}
    for days in 1, 40, 400:
        with (folder / "events").open("wb") as file:
            file.writelines(day.replace(b'"amr-0"', b'"amr-%d"' % number) for number in range(days))
            file.write(last)
        costs[f"{counted(days, 'robot-day')}, {days * len(day) / 1e6:.0f} MB"] = {
            "`report`": cost("report", folder / "events", "--out", folder / "report.html"),
            "`mark`": cost("mark", "last", "--events", folder / "events", "--marks", folder / f"marks{days}"),
        }
    columns("Events", costs)


@contextmanager
def bridge():
    """The URL of a stand-in for rosbridge, on which a robot drives."""
    stand_in, records, ready, ended = StandIn(), rig.drive(5), threading.Event(), threading.Event()

    async def play():
        async with stand_in.serve():
            while not ended.is_set():
                for record in records:
                    stand_in.publish(record)
                    ready.set()
                    await asyncio.sleep(1 / 30)

    thread = threading.Thread(target=asyncio.run, args=(play(),))
    thread.start()
    try:
        ready.wait()
        yield stand_in.url
    finally:
        ended.set()
        thread.join()


def servers(folder):
    given, costs, model = os.environ.get("CORROBOT_TEST_OPENSEARCH"), {}, rig.train_model(folder, 60)
    with ExitStack() as stack:
        address = stack.enter_context(nullcontext(given) if given else running_opensearch(free_port()))
        server, url = (
            stack.enter_context(own_namespace(address, opensearch=True)),
            stack.enter_context(bridge()),
        )
        for count in 1, 10, 100:
            robots = [{"name": f"r{n}", "rosbridge": url, "model": str(model)} for n in range(count)]
            config = rig.write_config(folder / "site.yaml", robots=robots, output={"elasticsearch": server})

            def connected(said, count=count):
                return said.count("connected to") >= count

            costs[counted(count, "robot")] = {
                "`setup`": cost("setup", "-c", config),
                "`check`": cost("check", "-c", config),
                "`record`, until connected": cost(
                    "record", "-c", config, "--out", folder / str(count), until=connected
                ),
                "`watch`, until connected": cost("watch", "-c", config, until=connected),
            }
    columns("A fleet", costs)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (demo, drives, images, events, servers)}
    if unknown := set(sys.argv[1:]) - sections.keys():
        sys.exit(f"there is no section {min(unknown)}; the sections are {', '.join(sections)}")
    for name in sys.argv[1:] or sections:
        with TemporaryDirectory(prefix="corrobot-") as scratch:
            sections[name](Path(scratch))
