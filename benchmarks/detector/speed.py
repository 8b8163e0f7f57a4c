"""CPU time on one core, side by side with PyOD's AutoEncoder."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from benchmarks.detector.recordings import FOLDER, Part, model_of
from benchmarks.detector.tables import show
from corrobot.collectors.bags import BagWriter
from corrobot.collectors.records import SECOND, Cloud, Scan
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


def command(*arguments):
    """Wall seconds, CPU seconds and peak megabytes of one command."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "corrobot", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    peak = 0
    # The kernel's own figure would include this process's memory, from before the child's exec.
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        peak = next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), peak)
        time.sleep(0.01)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    assert child.returncode == 0, arguments
    return (
        f"{time.perf_counter() - start:.1f} s",
        f"{ended[2].ru_utime + ended[2].ru_stime:.1f} s",
        f"{peak / 1024:.0f} MB",
    )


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


def commands():
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model"
        rows.append(
            [
                "train",
                "intel-lab.mcap, 45 min",
                *command("train", FOLDER / "intel-lab.mcap", "--model", model),
            ]
        )
        for lidar, length in (("2d", 300), ("2d", 3000), ("3d", 60), ("3d", 600)):
            bag, label = folder / f"{lidar}-{length}.mcap", f"{lidar[0]}-D, {length // 60} min"
            with BagWriter(bag) as writer:
                for record in Simulation(
                    Run(lidar=lidar, seed=length, seconds=length), 1_700_000_000 * SECOND
                ).records():
                    writer.write(record)
            rows.append(["inspect", label, *command("inspect", bag)])
            rows.append(["train", label, *command("train", bag, "--model", model, "--force")])
            rows.append(["detect", label, *command("detect", bag, "--model", model)])
            rows.append(
                [
                    "evaluate, one drill",
                    label,
                    *command("evaluate", bag, "--model", model, "--drill=frozen_scan", "--strength=1"),
                ]
            )
        rows.append(["demo", "", *command("demo", "--out", folder)])
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")
        rows.append(["demo", "first run, compiling", *command("demo", "--out", folder)])
        del os.environ["NUMBA_CACHE_DIR"]
        rows.append(["--help", "", *command("--help")])
    show(
        "Whole commands",
        ["command", "input", "wall", "CPU", "peak memory"],
        sorted(rows, key=lambda row: row[0]),
    )
