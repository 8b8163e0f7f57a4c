"""Small recordings of a made-up robot, written by rosbags in each container."""

import numpy as np
from msgspec.structs import asdict
from rosbags import rosbag1, rosbag2

from corrobot.collectors.bags import BagWriter
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.bags.writer import to_message
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND, Cloud, Command, Imu, Joints, Odometry, Scan, Transform

START = 1_800_000_000 * SECOND
CONTAINERS = ["mcap", "mcap-zstd", "db3", "db3-message", "db3-file", "bag", "bag-lz4", "bag-bz2"]


def drive(steps=20, start=START, prefix="", beams=90):
    random = np.random.default_rng(1)
    records = [
        Transform(start, f"{prefix}/tf_static", "base", "laser", (0.2, 0.0, 0.1), (0.0, 0.0, 0.0, 1.0))
    ]
    for step in range(steps):
        time = start + step * SECOND // 10
        ranges, points = random.random(beams, np.float32), random.random((7, 3), np.float32)
        records += [
            Scan(time + 1, time, f"{prefix}/scan", "laser", -1.5, 2**-10, 0.125, 30.0, ranges),
            Cloud(time + 2, time, f"{prefix}/points", "lidar", points),
            Odometry(time + 3, time, f"{prefix}/odom", "odom", "base", step / 8, 2.0, 0.0, 0.5, -0.25),
            Imu(time + 4, time, f"{prefix}/imu", -0.25),
            Joints(time + 5, time, f"{prefix}/joints", ("left", "right"), (1.0, 1.5)),
            Command(time + 6, f"{prefix}/cmd_vel", 0.5, -0.25),
        ]
    return records


def serialise(record):
    message = to_message(record, stamped=False)
    data = typestore("cdr").serialize_cdr(message, message.__msgtype__)
    return record.topic, message.__msgtype__, record.time, bytes(data)


def write_raw(path, rows, container):
    """Write rows of (topic, type, time, CDR), and return the one file that holds them."""
    kind, _, compression = container.partition("-")
    store = typestore("ros1" if kind == "bag" else "cdr")
    if kind == "bag":
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 8192
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.replace("zstd", "storage").upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, type, time, data in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type, typestore=store)
            writer.write(
                connections[topic], time, typestore("cdr").cdr_to_ros1(data, type) if kind == "bag" else data
            )
    return path if kind == "bag" else next(file for file in path.iterdir() if file.suffix != ".yaml")


def write(path, records, container=None):
    if container:
        return write_raw(path, map(serialise, records), container)
    path.parent.mkdir(parents=True, exist_ok=True)
    with BagWriter(path) as writer:
        for record in records:
            writer.write(record)
    return path


def plain(records):
    """Records in a form that == can compare."""
    return [
        (type(r), {k: v.tobytes() if isinstance(v, np.ndarray) else v for k, v in asdict(r).items()})
        for r in records
    ]


def one_run(*paths):
    (run,) = open_runs(paths)
    return run
