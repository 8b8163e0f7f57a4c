"""What the service's tests and its benchmark share: a simulated drive, its frames, and a running command."""

import json
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import cbor2
import msgspec
import numpy as np
import yaml
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from corrobot.collectors.records import SECOND, Odometry, Scan
from corrobot.collectors.traffic import Flow, StreamSlice
from corrobot.collectors.zeek.rows import to_row
from tests.lab.scenarios import Run
from tests.lab.simulation import Simulation

PATIENCE = 120  # seconds for anything that should happen at once
# Each second, a tap sees these go from the robot's first host to its second: topic, messages, size.
STREAMS = (
    ("/scan", 10, 1500),
    ("/odom", 20, 720),
    ("/imu", 10, 320),
    ("/joint_states", 10, 130),
    ("/tf", 20, 90),
)


def until(condition, what=""):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what or condition}"
        time.sleep(0.02)
    return result


def drive(seconds, seed=0):
    """A simulated robot's 360-beam scans at 10 Hz and odometry at 20 Hz."""
    records = Simulation(Run("normal", seconds=seconds, seed=seed)).records()
    return [record for record in records if isinstance(record, Scan | Odometry)]


def blinded(scan):
    ranges = scan.ranges.copy()
    ranges[120:240] = np.inf
    return replace(scan, ranges=ranges)


def slices(second, robot=0):
    """What Zeek says of the second that began at `second`, in nanoseconds."""
    net = f"10.{100 + robot // 250}.{robot % 250}"
    return [
        StreamSlice(
            time=second + SECOND,
            seen=second,
            flow=Flow(source=f"{net}.1", destination=f"{net}.2", source_port=7411, transport="udp"),
            protocol="rtps",
            topic=topic,
            duration=1.0,
            writer=f"{robot:024x}{number:08x}",
            messages=messages,
            bytes=messages * size,
            spacing_mean=1 / messages,
            spacing_max=1.1 / messages,
            delay_mean=0.002,
            delay_max=0.004,
        )
        for number, (topic, messages, size) in enumerate(STREAMS)
    ]


def subnet(robot):
    return f"10.{100 + robot // 250}.{robot % 250}.0/24"


def train_model(folder, seconds=300):
    """A model of `drive` and `slices`."""
    from corrobot import api
    from corrobot.collectors.bags import BagWriter
    from corrobot.collectors.zeek import LogWriter

    records = drive(seconds, seed=1)
    (folder / "baseline").mkdir()
    with BagWriter(folder / "baseline/robot.mcap") as bag, LogWriter(folder / "baseline/zeek") as logs:
        for record in records:
            bag.write(record)
        for second in range(records[0].time // SECOND, records[-1].time // SECOND):
            for piece in slices(second * SECOND):
                logs.write(piece)
    api.train([folder / "baseline"]).save(folder / "robot.model")
    return folder / "robot.model"


def message(record):
    """A scan or odometry as rosbridge has it on ROS 2, before encoding."""
    sec, nanosec = divmod(record.stamp, SECOND)
    header = {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": record.frame}
    if isinstance(record, Scan):
        fields = {
            name: getattr(record, name) for name in ("angle_min", "angle_increment", "range_min", "range_max")
        }
        fields |= {"angle_max": 3.1, "time_increment": 0.0, "scan_time": 0.1}
        fields |= {
            "ranges": cbor2.CBORTag(85, record.ranges.tobytes()),
            "intensities": cbor2.CBORTag(85, b""),
        }
    else:
        turn = {"x": 0.0, "y": 0.0, "z": float(np.sin(record.yaw / 2)), "w": float(np.cos(record.yaw / 2))}
        pose = {"position": {"x": float(record.x), "y": float(record.y), "z": 0.0}, "orientation": turn}
        twist = {
            "linear": {"x": float(record.speed), "y": 0.0, "z": 0.0},
            "angular": {"x": 0.0, "y": 0.0, "z": float(record.turn_rate)},
        }
        fields = {
            "child_frame_id": record.child_frame,
            "pose": {"pose": pose, "covariance": [0.0] * 36},
            "twist": {"twist": twist, "covariance": [0.0] * 36},
        }
    return {"op": "publish", "topic": record.topic, "msg": {"header": header, **fields}}


def frame(record):
    """Bytes of CBOR for a scan, and text for odometry."""
    return cbor2.dumps(message(record)) if isinstance(record, Scan) else json.dumps(message(record))


def zeek_frame(record, identity):
    line = msgspec.json.encode(to_row(record, identity)).decode()
    event = {"data": [{"data": "ROS::row"}, {"data": [{"data": line}]}]}
    return msgspec.json.encode({"data": [{"data": 1}, {"data": 1}, event]}).decode()


def write_config(path, **config):
    path.write_text(yaml.safe_dump(msgspec.to_builtins({"monitoring": {"port": 0}} | config)))
    return path


class Command:
    """A running `corrobot`, with its log in a file."""

    def __init__(self, process, log):
        self.process, self._log = process, log

    def log(self):
        return self._log.read_text()

    def wait_for(self, text, times=1):
        def logged():
            ended = self.process.poll() is not None
            found = self.log().count(text) >= times
            assert found or not ended, self.log()
            return found

        until(logged, f"{text!r} in {self._log}")

    def get(self, path):
        self.wait_for("/metrics are on")
        port = self.log().split("/metrics are on 127.0.0.1 port ")[1].split()[0]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def health(self):
        return json.loads(self.get("/health")[1])

    def metrics(self, robot=None):
        """Each metric's sum over its labels, or its value for one robot."""
        totals = {}
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                if robot is None or sample.labels.get("robot") == robot:
                    name = sample.name.removeprefix("corrobot_")
                    totals[name] = totals.get(name, 0) + sample.value
        return totals

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)


@contextmanager
def running(log, *arguments, prefix=(), **options):
    with log.open("w") as file:
        command = [*prefix, sys.executable, "-m", "corrobot", *map(str, arguments)]
        process = subprocess.Popen(command, stderr=file, stdin=subprocess.DEVNULL, **options)
    try:
        yield Command(process, log)
    finally:
        process.kill()
        process.wait()
