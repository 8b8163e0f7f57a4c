import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from corrobot import api
from corrobot.cli import COMMANDS
from corrobot.collectors.bags import BagWriter
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND, Command, Odometry, Transform
from corrobot.commands.demo import DATA
from corrobot.marks import read_marks
from tests.detector.drives import altered, drive

COMMAND = [sys.executable, "-m", "corrobot"]
CAPTURES = Path(__file__).parents[1] / "zeek/captures"


def alerts(output):
    return [event for event in map(json.loads, output.splitlines()) if event["event"]["kind"] == "alert"]


def bag(name, records):
    with BagWriter(Path(name)) as writer:
        for record in records:
            writer.write(record)
    return name


def test_the_demo_is_quiet_on_the_clean_run_and_says_why_on_the_other(corrobot):
    code, out, _ = corrobot("demo")
    assert code == 0 and "The clean run: no alerts." in out
    assert "appeared out of nowhere" in out and "02:77:00:00:00:42" in out
    assert "appeared out of nowhere" in Path("corrobot-demo/demo.html").read_text()


def test_detect_fuses_the_lidar_and_the_wire_and_repeats_itself(corrobot):
    code, out, err = corrobot("detect", DATA / "attacked", "--model", "husky.model", "--robot", "husky-1")
    last = alerts(out)[-1]
    assert code == 0 and "using /scan (scanner), /odom (odometry)" in err
    assert last["host"]["name"] == "husky-1" and set(last["corrobot"]["share"]) == {"lidar", "network"}
    assert corrobot("detect", DATA / "attacked", "--model", "husky.model", "--robot", "husky-1")[1] == out


def test_either_half_of_the_input_works_alone_and_says_what_it_lacks(corrobot):
    _, out, err = corrobot("detect", DATA / "attacked/robot.mcap", "--model", "husky.model")
    assert alerts(out)[-1]["corrobot"]["pattern"] == "false_obstacle" and "has no network traffic" in err
    _, out, err = corrobot("detect", DATA / "attacked/zeek")
    assert alerts(out)[-1]["corrobot"]["pattern"] == "interception" and "there is no model" in err


def test_a_bag_that_ends_before_the_logs_is_no_silent_robot(corrobot):
    (run,) = open_runs([DATA / "clean/robot.mcap"])
    name = bag("tuesday.mcap", (record for record in run.records() if record.time < run.start + 20 * SECOND))
    _, out, err = corrobot("detect", name, DATA / "clean/zeek", "--model", "husky.model")
    assert alerts(out) == [] and "s of its traffic have no bag" in err
    assert {event["host"]["name"] for event in map(json.loads, out.splitlines())} == {"tuesday"}

    Path("saved").mkdir()
    shutil.copytree(DATA / "clean/zeek", "saved/zeek")
    Path(name).rename("saved/telemetry.mcap")
    Path("saved/corrobot.json").write_text('{"format": 1, "robot": "husky-1"}')
    (alert,) = alerts(corrobot("detect", "saved", "--model", "husky.model")[1])
    assert alert["corrobot"]["pattern"] == "silent_while_moving"


def test_a_model_that_does_not_fit_is_said_so(corrobot):
    corrobot("train", DATA / "clean/zeek", "--model", "wire.model")
    assert "trained without LiDAR scans" in corrobot("detect", DATA / "clean", "--model", "wire.model")[2]
    code, _, err = corrobot("detect", DATA / "clean/robot.mcap", "--model", "wire.model")
    assert code == 1 and "has no network traffic, and the model knows nothing else" in err


def test_an_input_with_nothing_to_judge_is_said_so_and_stops_no_other(corrobot):
    name = bag("teleop.mcap", [Command(10**18 + n, "/cmd_vel", 1.0, 0.0) for n in range(9)])
    code, _, err = corrobot("detect", name, "--model", "husky.model")
    assert code == 1 and "has no LiDAR scans or odometry" in err
    code, out, err = corrobot("detect", name, DATA / "attacked", "--model", "husky.model")
    assert code == 0 and alerts(out) and "teleop: the input has no" in err
    assert "zenoh traffic was seen, and is not decoded" in corrobot("detect", CAPTURES / "zenoh.pcap.xz")[2]


def test_a_config_gives_the_model_the_name_and_the_output(corrobot):
    Path("c.yaml").write_text("robots: [{name: husky-7, model: husky.model}]\noutput: {file: e.ndjson}\n")
    assert corrobot("detect", DATA / "attacked", "-c", "c.yaml")[:2] == (0, "")
    assert {alert["host"]["name"] for alert in alerts(Path("e.ndjson").read_text())} == {"husky-7"}


def test_two_robots_in_one_bag_are_kept_apart(corrobot):
    def moved(records, space):
        return [r if isinstance(r, Transform) else replace(r, topic=space + r.topic) for r in records]

    both = [*moved(drive(2, 30, "frozen_scan"), "/left"), *moved(drive(3, 30), "/right")]
    name = bag("été à deux.mcap", sorted(both, key=lambda record: record.time))
    assert {
        alert["host"]["name"] for alert in alerts(corrobot("detect", name, "--model", "husky.model")[1])
    } == {"left"}
    _, out, _ = corrobot("detect", name, "--model", "husky.model", "--robot", "right")
    assert {event["host"]["name"] for event in map(json.loads, out.splitlines())} == {"right"}
    assert "pick one of left, right" in corrobot("detect", name, "--model", "husky.model", "--robot", "x")[2]


def test_nothing_is_overwritten_by_accident(corrobot):
    before = Path("husky.model").read_bytes()
    code, _, err = corrobot("train", DATA / "clean", "--model", "husky.model")
    assert code == 1 and "--force" in err and Path("husky.model").read_bytes() == before
    name = bag("run.mcap", drive(2, 16))
    Path("c.yaml").write_text("output: {file: husky.model}")
    code, _, err = corrobot("detect", name, "--model", "husky.model", "-c", "c.yaml")
    assert code == 1 and "left alone" in err and Path("husky.model").read_bytes() == before
    code, _, err = corrobot("train", name, "--model", name, "--force")
    assert code == 1 and "left alone" in err
    code, _, err = corrobot("train", name, "--model", "husky.model", "--force")
    assert code == 0 and "can only show fewer than" in err and Path("husky.model").read_bytes() != before


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["detect", "nothing.mcap", "--model", "husky.model"], 1, "nothing.mcap"),
        (["detect", DATA / "clean", "--model", "nothing"], 1, "No such file"),
        (
            ["detect", DATA / "clean", "--model", "husky.model", "--topic", "/lidar"],
            1,
            "usable ones are: /cmd_vel",
        ),
        (["detect", DATA / "clean/robot.mcap"], 1, "give --model"),
        (["train", DATA / "clean", "--model", "no/where"], 1, "does not exist"),
        (["train", DATA / "clean", "--model", "m", "--false-alerts-per-hour", "nan"], 2, "from 0.001 to 100"),
        (["train", DATA / "clean", "--model", "m", "--window", "1.5"], 2, "whole number"),
        (["evaluate", DATA / "clean", "--model", "husky.model", "--drill", "fire"], 1, "frozen_scan"),
        (["mark", "abc"], 1, "--events"),
    ],
)
def test_mistakes_are_named(corrobot, arguments, code, cause):
    found, out, err = corrobot(*arguments)
    assert (found, out) == (code, "") and cause in err


def test_marking_worn_wheels_and_training_again_ends_their_alerts_and_no_others(corrobot):
    worn = bag("worn.mcap", altered(drive(4, 90), Odometry, lambda o: {"x": 1.08 * o.x, "y": 1.08 * o.y}))
    out = corrobot("detect", worn, "--model", "husky.model")[1]
    Path("events.ndjson").write_text(out)
    (alert,) = alerts(out)
    for _ in range(2):
        assert corrobot("mark", alert["corrobot"]["incident"]["id"], "--note", "worn")[0] == 0
    assert len(Path("corrobot-marks.ndjson").read_text().splitlines()) == 1
    assert "accepting 1 marked incident" in corrobot("train", DATA / "train", worn, "--model", "new.model")[2]
    assert alerts(corrobot("detect", worn, "--model", "new.model")[1]) == []
    result = json.loads(
        corrobot(
            "evaluate", worn, "--model", "new.model", "--strength=1", "--drill=scaled_odometry", "--json"
        )[1]
    )
    assert result["all"]["caught"] == 1


def test_names_in_any_encoding_do_no_harm(corrobot):
    latin = os.fsdecode(b"caf\xe9")
    shutil.copy(DATA / "attacked/robot.mcap", f"{latin}.mcap")
    assert corrobot("train", f"{latin}.mcap", "--model", latin)[0] == 0
    Path("events.ndjson").write_text(out := corrobot("detect", f"{latin}.mcap", "--model", "husky.model")[1])
    alert = alerts(out)[0]
    assert alert["host"]["name"] == r"caf\xe9"
    assert corrobot("mark", alert["corrobot"]["incident"]["id"], "--note", f"{latin}\u2028")[0] == 0
    assert len(read_marks(Path("corrobot-marks.ndjson"))) == 1


def test_traffic_that_belongs_to_no_robot_is_not_learned(corrobot):
    for name, source in ("husky-1", "clean"), ("unassigned", "attacked/zeek"):
        shutil.copytree(DATA / source, f"baseline/{name}")
        Path(f"baseline/{name}/corrobot.json").write_text(json.dumps({"format": 1, "robot": name}))
    assert [span.run for span in api.train("baseline").card.trained_on] == ["husky-1"]


def test_the_configs_allow_list_applies_to_a_capture(corrobot):
    capture = CAPTURES / "rosbridge.pcap.xz"
    Path("c.yaml").write_text(
        "robots: [{name: a, headers: {Authorization: '${NOT_SET_ANYWHERE}'}}]\n"
        "captures: {allowed_publishers: 10.1.0.0/16}"
    )
    assert "unlisted_publisher" not in corrobot("detect", capture)[1]
    assert "unlisted_publisher" in corrobot("detect", capture, "-c", "c.yaml")[1]


def test_a_notice_cannot_be_marked_away(corrobot):
    Path("events.ndjson").write_text(out := corrobot("detect", DATA / "attacked/zeek")[1])
    code, _, err = corrobot("mark", alerts(out)[0]["corrobot"]["incident"]["id"])
    assert code == 1 and "`allow`" in err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_and_loads_nothing_heavy(name):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], name, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"  corrobot {name}" in done.stdout
    assert not {"numpy", "numba", "torch"} & {
        line.rpartition("|")[2].strip() for line in done.stderr.splitlines()
    }


def test_a_closed_pipe_is_quiet(demo_model):
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        [*COMMAND, "detect", DATA / "clean", "--model", demo_model],
        stdout=write,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(write)
    assert done.returncode == 141 and "Error" not in done.stderr


def test_a_terminal_without_accents_is_no_error(demo_model):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, "inspect", demo_model], capture_output=True, text=True, env=ascii_only)
    assert done.returncode == 0 and "\\xb0/s" in done.stdout


@pytest.mark.parametrize(("redirection", "code", "said"), [(">&-", 141, 0), (">/dev/full", 1, 1)])
def test_output_that_cannot_be_written_is_no_traceback(redirection, code, said):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONUNBUFFERED": ""})
    assert (done.returncode, len(done.stderr.splitlines())) == (code, said)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_is_quiet_and_leaves_no_model(tmp_path, number, code):
    with subprocess.Popen(
        [*COMMAND, "train", DATA / "train", "--model", tmp_path / "m"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as child:
        assert "using /scan" in child.stderr.readline()
        child.send_signal(number)
        assert "Traceback" not in child.stderr.read()
    assert child.returncode in (code, -signal.SIGINT) and not list(tmp_path.iterdir())
