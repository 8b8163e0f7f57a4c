"""Short runs on the real stacks. CORROBOT_LAB_ALL=1 runs every scenario on every stack."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.lab import effects
from tests.lab.benchmark import folder_name, record_missing
from tests.lab.scenarios import ATTACKS, HARDSHIPS, PLAIN, STACKS, Run

LAB = sys.executable, "-m", "tests.lab"
STAGED = ("node_restart", "switched_off", "bad_wifi", "cpu_stall", "viewer")
INTRUDERS = [name for name, attack in ATTACKS.items() if attack.route == "intruder"]


def cases():
    """An intruder's attack is different on each stack. The other scenarios take the stacks in turn."""
    everything = bool(os.environ.get("CORROBOT_LAB_ALL"))
    for turn, name in enumerate(
        [*ATTACKS, *(HARDSHIPS if everything else STAGED), *(PLAIN if everything else ["normal"])]
    ):
        for stack in STACKS if everything or name in INTRUDERS else [STACKS[turn % 3]]:
            yield name, stack, "2d", "main"
    for stack in STACKS:
        yield "frozen_scan", stack, "3d", "main"
    yield "flooding", "ros1", "2d", "navigator-only"
    yield "injected_command", "cyclone", "2d", "one-computer"


@pytest.fixture(scope="module")
def recordings(request, tmp_path_factory):
    """Records the selected cases, several at once."""

    def record(out, scenario, stack, lidar, layout):
        seconds = 16 if scenario in ("node_restart", "switched_off", "viewer") else 8
        timing = (
            "--seconds",
            str(seconds),
            "--onset",
            "2",
            "--duration",
            "12" if scenario == "viewer" else "5",
        )
        options = "--stack", stack, "--lidar", lidar, "--layout", layout, "--out", out
        done = subprocess.run([*LAB, "record", scenario, *timing, *options], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + (out / "lab.log").read_text()
        return out

    selected = [
        item.callspec.params["case"] for item in request.session.items if "recordings" in item.fixturenames
    ]
    with ThreadPoolExecutor(6) as pool:
        return {case: pool.submit(record, tmp_path_factory.mktemp(case[0]), *case) for case in selected}


@pytest.mark.parametrize("case", list(cases()), ids="-".join)
def test_the_scenario_takes_effect(recordings, case):
    out = recordings[case].result()
    effects.check(out)
    assert (out / "zeek" / "ros_graph.log").exists() == bool(shutil.which("zeek"))
    if case[3] == "one-computer":
        assert not any(
            b"laser" in frame and b"base_link" not in frame for _, frame in effects.Recording(out).frames
        )


def processes_in(namespaces):
    found = []
    for link in Path("/proc").glob("[0-9]*/ns/net"):
        with suppress(OSError):
            if link.stat().st_ino in namespaces:
                found.append(link)
    return found


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_it_has_no_way_out_and_leaves_nothing_behind(tmp_path, ending):
    command = *LAB, "record", "false_obstacle", "--seconds=120", "--onset=0", "--rosbridge-port=0"
    interfaces = sorted(Path("/sys/class/net").iterdir())
    lab = subprocess.Popen(  # with SIGINT ignored, as a shell starts a background job
        [*command, "--out", tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )
    try:
        assert lab.stdout.readline().startswith(b"driving")
        namespaces = {host.stat().st_ino for host in (tmp_path / "hosts").iterdir()}
        assert Path("/proc/self/ns/net").stat().st_ino not in namespaces
        assert len(processes_in(namespaces)) >= 7
        for host in (tmp_path / "hosts").iterdir():
            routes = json.loads(subprocess.check_output(["nsenter", f"--net={host}", "ip", "-json", "route"]))
            assert {route["dst"] for route in routes} <= {"10.77.0.0/24", "224.0.0.0/4"}
        assert sorted(Path("/sys/class/net").iterdir()) == interfaces
        os.killpg(lab.pid, ending)
        _, complaint = lab.communicate(timeout=60)
    finally:
        lab.kill()
    deadline = time.monotonic() + 30
    while processes_in(namespaces) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not processes_in(namespaces)
    assert not complaint
    if ending != signal.SIGKILL:
        assert not (tmp_path / "hosts").exists()
        assert (tmp_path / "robot.mcap").read_bytes().endswith(b"MCAP0\r\n")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["record", "nonsense"], "no scenario"),
        (["record", "phantom", "--layout=one-computer"], "needs a network"),
        (["simulate", "normal", "--seconds=nan"], "seconds must be"),
        (["simulate", "flooding", "--onset=99"], "onset"),
    ],
)
def test_a_bad_request_gets_a_message(tmp_path, arguments, complaint):
    done = subprocess.run([*LAB, *arguments, "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_the_benchmark_records_only_what_is_missing_or_ran_late(tmp_path):
    runs = sound, late, _ = [Run(seed=seed, seconds=0.01, stack="cyclone") for seed in (1, 2, 3)]
    for run, lateness in ((sound, 0.1), (late, 5)):
        (folder := tmp_path / "test" / folder_name(run)).mkdir(parents=True)
        (folder / "labels.json").write_text(json.dumps({"lateness": lateness}))
    record_missing(tmp_path, 2, [("test", run) for run in runs])
    recorded = [(tmp_path / "test" / folder_name(run) / "wire.pcap").exists() for run in runs]
    assert recorded == [False, True, True]
