"""How fast bags and captures are read, beside the usual tools, by CPU time.

python -m benchmarks.inputs [bags] [images] [captures]
"""

import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections import deque
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from mcap_ros2.reader import read_ros2_messages
from pyshark import FileCapture
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader

from benchmarks.zeek import FIELDS, repeated
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.messages import POINT_CLOUD, TF, TYPES
from corrobot.collectors.pcap import tshark
from tests.zeek import packets

SHARED = Path(__file__).resolve().parents[2] / "shared"
ROUNDS = 5
TCP_FIELDS = (*FIELDS[:5], "tcp.srcport", "tcp.dstport", "tcp.seq", "tcp.len", "xml.cdata")


def cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(*jobs: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """The least CPU time of each job, taking turns."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for i, job in enumerate(jobs):
            start = cpu()
            job()
            best[i] = min(best[i], cpu() - start)
    return best


def sensors(path: Path) -> set[str]:
    return {topic.name for topic in open_runs([path])[0].topics if topic.type in TYPES - {TF}}


def read_ours(path: Path, topics: set[str] | None = None) -> None:
    deque(open_runs([path])[0].records(topics), maxlen=0)


def read_rosbags(path: Path, topics: set[str]) -> None:
    with AnyReader([path], default_typestore=typestore("cdr")) as reader:
        for connection, _, data in reader.messages([c for c in reader.connections if c.topic in topics]):
            reader.deserialize(data, connection.msgtype)


def read_mcap(path: Path, topics: set[str]) -> None:
    deque(read_ros2_messages(path, topics), maxlen=0)


def compare(name: str, path: Path) -> None:
    topics = sensors(path)
    ours, theirs = race(lambda: read_ours(path, topics), lambda: read_rosbags(path, topics))
    line = f"{name:32} {ours * 1000:7.1f} ms   rosbags {theirs / ours:4.1f}x"
    if path.suffix == ".mcap":
        line += f"   mcap {race(lambda: read_mcap(path, topics), rounds=1)[0] / ours:5.1f}x"
    print(line)


def copy_with(target: Path, type: str | None, payload: object, limit: int = 6000) -> Path:
    """The start of intel-lab.mcap, with one more message after each scan, in the container of that suffix."""
    old, store = target.suffix == ".bag", typestore("cdr")
    plugin = rosbag2.StoragePlugin.MCAP if target.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = rosbag1.Writer(target) if old else rosbag2.Writer(target, version=9, storage_plugin=plugin)
    with AnyReader([SHARED / "recordings/intel-lab.mcap"]) as reader, writer:
        connections = {}

        def write(topic: str, type: str, at: int, data: bytes) -> None:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, type, typestore=typestore("ros1") if old else store
                )
            writer.write(connections[topic], at, store.cdr_to_ros1(data, type) if old else data)

        extra = store.serialize_cdr(payload, type) if type else None
        for _, (connection, at, data) in zip(range(limit), reader.messages(), strict=False):
            if connection.msgtype != TF:
                write(connection.topic, connection.msgtype, at, data)
            if type and connection.topic == "/scan":
                write("/extra", type, at, extra)
    return target if old else next(target.glob(f"*{target.suffix}"))


def make(type: str, *fields: object) -> object:
    return typestore("cdr").types[type](*fields)


def header() -> object:
    return make("std_msgs/msg/Header", make("builtin_interfaces/msg/Time", 0, 0), "sensor")


def bags() -> None:
    for path in sorted((SHARED / "recordings").iterdir()):
        compare(path.name, path)
    fields = [make("sensor_msgs/msg/PointField", name, 4 * i, 7, 1) for i, name in enumerate("xyzi")]
    data = np.random.default_rng(0).random(16 * 1800 * 4, np.float32).view(np.uint8)
    cloud = make(POINT_CLOUD, header(), 16, 1800, fields, False, 16, 16 * 1800, data, True)
    for suffix in (".mcap", ".bag", ".db3"):
        with TemporaryDirectory() as folder:
            path = copy_with(Path(folder, "clouds" + suffix), POINT_CLOUD, cloud, limit=600)
            compare(f"300 clouds of 28,800 in {suffix}", path)


def images() -> None:
    pixels = np.frombuffer(os.urandom(640 * 480), np.uint8)
    image = make("sensor_msgs/msg/Image", header(), 480, 640, "mono8", 0, 640, pixels)
    for suffix in (".mcap", ".bag", ".db3"):
        with TemporaryDirectory() as folder:
            plain = copy_with(Path(folder, "plain" + suffix), None, None)
            full = copy_with(Path(folder, "full" + suffix), "sensor_msgs/msg/Image", image)
            without, loaded, theirs = race(
                lambda plain=plain: read_ours(plain),
                lambda full=full: read_ours(full),
                lambda full=full: read_rosbags(full, {"/scan", "/odom"}),
            )
            tracemalloc.start()
            read_ours(full)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"10 minutes in {suffix:5}: {without * 1000:4.0f} ms;"
                f" with {full.stat().st_size >> 20} MiB of images {loaded * 1000:4.0f} ms"
                f" and {peak / 2**20:.1f} MiB of heap; rosbags {theirs * 1000:4.0f} ms"
            )


def captures() -> None:
    """Against tshark printing the fields that the records are made of, and printing addresses only."""
    with TemporaryDirectory() as folder:
        for name in "ros2_cyclone", "ros2_fastdds3_kilted":
            for clouds, times in (False, 100), (True, 30):
                traffic = repeated(SHARED / f"captures/{name}.pcap", clouds, times)
                path = packets.write(Path(folder, "x"), traffic)
                compare_capture(f"{name}, {'clouds' if clouds else 'small'}", path)
                if name == "ros2_cyclone":
                    dissectors(path)
        traffic = packets.read(SHARED / "captures/ros1_tcpros.pcap")
        later = (packet.later(60 * turn) for turn in range(15) for packet in traffic)
        compare_capture("ros1_tcpros", packets.write(Path(folder, "x"), later), "tcp", TCP_FIELDS)
    compare_capture("ros2_cyclone, as it is", SHARED / "captures/ros2_cyclone.pcap")


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


def print_fields(path: Path, only: str, *fields: str) -> None:
    options = (word for field in fields for word in ("-e", field))
    run(tshark.program(), "-n", "-r", path, "-Y", only, "-T", "fields", *options)


def dissectors(path: Path) -> None:
    """What it would cost to leave RTPS to tshark, and discovery to pyshark's packet objects."""
    discovery = "rtps.sm.id == 0x15 && rtps.sm.wrEntityId in {0x100c2, 0x3c2, 0x4c2}"

    def objects() -> None:
        with FileCapture(path, display_filter=discovery, keep_packets=False) as found:
            deque(found, maxlen=0)

    fields, contents, rare = race(
        lambda: print_fields(path, "rtps", *FIELDS),
        lambda: print_fields(path, "rtps", *FIELDS, "udp.payload"),
        objects,
        rounds=1,
    )
    print(f"{'':30} tshark with contents {contents / fields:.1f}; pyshark on discovery {rare / fields:.1f}")


def compare_capture(name: str, path: Path, only: str = "rtps", fields: tuple[str, ...] = FIELDS) -> None:
    ours, theirs, bare = race(
        lambda: read_ours(path),
        lambda: print_fields(path, only, *fields),
        lambda: run(*tshark.command(path)),
        rounds=3,
    )
    print(
        f"{name:30} {path.stat().st_size >> 20:4} MiB {ours:5.2f} s   of tshark's time:"
        f" {ours / theirs:.2f} with the same fields, {ours / bare:.2f} with addresses only"
    )


if __name__ == "__main__":
    if not SHARED.is_dir():
        sys.exit("skipped: ../shared is absent")
    for part in sys.argv[1:] or ("bags", "images", "captures"):
        {"bags": bags, "images": images, "captures": captures}[part]()
