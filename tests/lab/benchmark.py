"""The benchmark set: which runs it has, and recording those that are missing."""

import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import count, cycle, product
from pathlib import Path

from tests.lab.scenarios import ATTACKS, LAYOUTS, LIDARS, STACKS, WORLDS, LabError, Run

# No world is in two splits. Within one, normal and attacked runs draw on the same seeds.
SEEDS = {"train": range(1000, 1024), "tune": range(2000, 2012), "test": range(3000, 3036)}
_GRADED = [name for name, attack in ATTACKS.items() if attack.route != "intruder"]
_LATEST = 1.0  # seconds
_STAGGER = 1.5  # seconds between starts, since starting costs as much as half a minute of driving


def planned_runs() -> list[tuple[str, Run]]:
    """Splits and runs, in an order that makes a partial set useful."""
    planned, seeds = [], {}
    for split, parity in product(SEEDS, (0, 1)):
        seeds[split, WORLDS[parity]] = cycle(SEEDS[split][parity::2])

    def add(split, scenario, stack, lidar, world, seconds=30, **more):
        seed = next(seeds[split, world])
        if (scenario, more.get("layout")) != ("spoofed_imu", "navigator-only"):  # which takes no IMU
            planned.append((split, Run(scenario, world, lidar, seed, seconds, stack=stack, **more)))

    def add_attacks(split, names, turn, lidars=LIDARS, **more):
        """Over twelve turns, each attack meets each stack with each LiDAR in each world."""
        settings = [(stack, lidar, world) for world, lidar, stack in product(WORLDS, lidars, STACKS)]
        for index, name in enumerate(names):
            add(split, name, *settings[(index + 5 * turn) % len(settings)], **more)

    def add_drives(split, scenario, lidars, seconds):
        for lidar, stack, world in product(lidars, STACKS, WORLDS):
            add(split, scenario, stack, lidar, world, seconds)

    add_drives("train", "hard_day", LIDARS, 300)
    add_drives("train", "normal", LIDARS, 90)
    add_drives("tune", "hard_day", ["2d"], 300)
    add_drives("tune", "hard_day", ["3d"], 150)
    for turn in range(3):
        add_attacks("tune", ATTACKS, turn)
    add_attacks("tune", _GRADED, 0, ["2d"], strength=0.4)
    drives = [("hard_day", "2d", 300), ("hard_day", "3d", 300), ("hard_day", "2d", 300)]
    drives += [("normal", "2d", 300), ("normal", "3d", 150), ("hard_day", "2d", 480)]
    for turn in range(12):
        add_attacks("test", [*ATTACKS, "normal"], turn)
        if turn < len(drives):
            scenario, lidar, seconds = drives[turn]
            add_drives("test", scenario, [lidar], seconds)
    for stack in STACKS:
        add("test", "aisles", stack, "2d", "indoor", 120)
    for layout, stack in product(LAYOUTS[1:], STACKS):
        add("train", "hard_day", stack, "2d", "indoor", 300, layout=layout)
        add("train", "normal", stack, "2d", "outdoor", 90, layout=layout)
        add("test", "hard_day", stack, "2d", "outdoor", 200, layout=layout)
    for turn, strength in enumerate((0.5, 0.25, 0.5, 0.25)):
        add_attacks("test", _GRADED, turn, ["2d"], strength=strength)
    for turn in range(2):
        middle = [name for name, attack in ATTACKS.items() if attack.route == "middle"]
        add_attacks("test", middle, turn, ["2d"], layout="navigator-only")
        add_attacks(
            "test", [name for name in ATTACKS if name not in middle], turn, ["2d"], layout="one-computer"
        )
    return planned


def folder_name(run: Run) -> str:
    weak = f"-x{run.strength:g}" if run.strength != 1 else ""
    return (
        f"{run.layout}-{run.stack}-{run.lidar}-{run.scenario}-{run.world}-{run.seed}-{run.seconds:g}s{weak}"
    )


def _is_sound(folder):
    """A run that the machine held up has a stall in it that no label names."""
    labels = folder / "labels.json"
    return labels.exists() and json.loads(labels.read_text())["lateness"] <= _LATEST


def record_missing(root: Path, labs: int, planned: list[tuple[str, Run]]):
    """A run's folder appears only when it is whole."""
    missing = [(root / split / folder_name(run), run) for split, run in planned]
    missing = [(folder, run) for folder, run in missing if not _is_sound(folder)]
    gate, done = threading.Lock(), count(1)

    def record(folder, run):
        with gate:
            time.sleep(_STAGGER)
        draft = root / ".unfinished" / folder.name
        shutil.rmtree(draft, ignore_errors=True)
        options = [
            f"--{key}={value}"
            for key, value in asdict(run).items()
            if key != "scenario" and value is not None
        ]
        lab = "setpriv", "--pdeathsig", "TERM", sys.executable, "-m", "tests.lab"
        failed = subprocess.run([*lab, "record", run.scenario, *options, f"--out={draft}"]).returncode
        failed = failed or not _is_sound(draft)
        if not failed:
            folder.parent.mkdir(exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        print(f"{next(done)}/{len(missing)} {'FAILED' if failed else 'recorded'} {folder}", flush=True)
        return bool(failed)

    pool = ThreadPoolExecutor(labs)
    try:
        failures = sum(job.result() for job in [pool.submit(record, *one) for one in missing])
    finally:
        pool.shutdown(cancel_futures=True)
    if failures:
        raise LabError(f"{failures} runs failed or ran late; see {root / '.unfinished'}. Run again to retry")
