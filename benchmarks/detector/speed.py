"""CPU time on one core, side by side with PyOD's AutoEncoder."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from msgspec.structs import replace

from benchmarks.commands import cost, save_drive
from benchmarks.detector.recordings import FOLDER, Part, model_of
from benchmarks.detector.tables import show
from corrobot.collectors.records import Cloud, Scan
from corrobot.detector import Detector, warm_up
from corrobot.detector.learning.training import Settings
from tests.lab.scenarios import Run
from tests.lab.simulation import Simulation

ROUNDS = 5


def _step(model, records, pause=0.0):
    """Microseconds for each scan, with its odometry. A pause lets the caches go cold, as they do live."""
    detector, spent, scans = Detector("robot", model), 0, 0
    for record in records:
        is_scan = isinstance(record, Scan | Cloud)
        if pause and is_scan:
            time.sleep(pause)
        start = time.thread_time_ns()
        detector.feed(record)
        spent += time.thread_time_ns() - start
        scans += is_scan
    return spent / scans / 1000


def _peer_step(peer, windows, pause=0.0):
    spent = 0
    for window in windows:
        if pause:
            time.sleep(pause)
        start = time.thread_time_ns()
        peer.decision_function(window[None])
        spent += time.thread_time_ns() - start
    return spent / len(windows) / 1000


def _dense(record, random):
    """The lab's cloud with its points repeated and jittered, up to 30,000."""
    if not isinstance(record, Cloud):
        return record
    points = record.points[np.sort(random.integers(0, len(record.points), 30_000))]
    return replace(record, points=points + random.normal(0, 0.005, points.shape).astype(np.float32))


def _commands(folder):
    model = folder / "intel.model"
    yield "`train` on the Intel lab's 45 min", cost("train", FOLDER / "intel-lab.mcap", "--model", model)
    for minutes in (10, 100):
        run = save_drive(folder / str(minutes), "2d", minutes)
        yield f"`detect` on {minutes} simulated min", cost("detect", run / "robot.mcap", "--model", model)


def speed():
    from pyod.models.auto_encoder import AutoEncoder

    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    windows = random.normal(size=(300, 100))
    peer = AutoEncoder(verbose=0, epoch_num=1).fit(windows)
    part = Part("freiburg-079.mcap", 1)
    compact, graph = model_of(part), model_of(part, Settings(architecture="graph", steps=10))
    scans = part.records()[:2000]
    clouds = [_dense(record, random) for record in Simulation(Run(lidar="3d", seconds=20)).records()]
    warm_up(compact)
    cases = {
        "360 beams, compact": (lambda: _step(compact, scans), 0.0),
        "360 beams, compact, 5 ms apart": (lambda: _step(compact, scans[:600], 0.005), 0.005),
        "360 beams, graph with W = 10": (lambda: _step(graph, scans[:600]), 0.0),
        "30,000 points, compact": (lambda: _step(compact, clouds), 0.0),
    }
    rows = []
    for name, (ours, pause) in cases.items():
        own, theirs = np.median([(ours(), _peer_step(peer, windows, pause)) for _ in range(ROUNDS)], axis=0)
        rows.append([name, f"{own:.0f} µs", f"{theirs:.0f} µs", f"{theirs / own:.2f}"])
    show("One step", ["scan", "cues, model and incident", "PyOD scoring one window", "times as fast"], rows)
    with TemporaryDirectory() as folder:
        show("Whole commands", ["command", "wall time (CPU), peak memory"], list(_commands(Path(folder))))
