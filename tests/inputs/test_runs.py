import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from corrobot.collectors.errors import InputError
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND
from corrobot.commands.demo import DATA
from tests.inputs.made import START, drive, one_run, plain, write


@pytest.mark.parametrize(
    "names",
    [
        ["run_0.mcap", "run_1.mcap", "run_2.mcap"],
        ["run_9.mcap", "run_10.mcap", "run_11.mcap"],
        ["2027-01-02-10-00-00_0.bag", "2027-01-02-10-00-01_1.bag", "2027-01-02-10-00-02_2.bag.active"],
        ["r_2027-01-02-10-00-00_0.bag", "r_2027-01-02-10-00-01_1.bag", "r_2027-01-02-10-00-02_2.bag"],
    ],
)
def test_the_parts_of_a_split_bag_are_one_run(tmp_path, names):
    records = drive(30)
    parts = [write(tmp_path / name, records[61 * i : 61 * i + 61]) for i, name in enumerate(names)]
    assert plain(one_run(tmp_path).records()) == plain(one_run(*parts[::-1]).records()) == plain(records)


def test_a_bag_folder_needs_no_metadata(tmp_path):
    file = write(tmp_path / "bag", drive(), "db3-file")
    assert one_run(tmp_path / "bag/metadata.yaml").name == "bag"
    (file.parent / "metadata.yaml").unlink()
    assert plain(one_run(file.parent).records()) == plain(drive())


def test_a_shells_star_gives_what_the_folder_gives(tmp_path):
    folder = write(tmp_path / "bag", drive(), "db3").parent
    run = one_run(*folder.iterdir())
    assert (run.name, run.notes, plain(run.records())) == ("bag", [], plain(drive()))
    logs = shutil.copytree(DATA / "clean/zeek", tmp_path / "zeek")
    (logs / "conn.log").write_text("#separator \\x09\n")
    assert list(one_run(*logs.iterdir()).records()) == list(one_run(logs).records())


def test_recordings_at_different_times_are_separate_runs(tmp_path):
    paths = [write(tmp_path / f"day_{i}.mcap", drive(start=START + i * 60 * SECOND)) for i in (1, 0)]
    assert [run.name for run in open_runs(paths)] == ["day_0.mcap", "day_1.mcap"]


def test_bags_of_different_topics_at_one_time_are_merged_in_order(tmp_path):
    first, second = drive(prefix="/a"), drive(prefix="/b", start=START + 10)
    run = one_run(write(tmp_path / "a.mcap", first), write(tmp_path / "b.bag", second, "bag"))
    assert plain(run.records()) == plain(sorted(first + second, key=lambda record: record.time))


def test_two_simulations_from_time_zero_are_not_mixed(tmp_path):
    runs = open_runs([write(tmp_path / f"sim_{i}.mcap", drive(20 + i, start=0)) for i in range(2)])
    assert [plain(run.records()) for run in runs] == [plain(drive(20 + i, start=0)) for i in range(2)]
    assert "simulated" in runs[1].notes[0]
    assert "separate runs" in runs[0].notes[-1]


def test_a_file_reached_twice_is_read_once(tmp_path):
    path = write(tmp_path / "a.mcap", drive())
    (tmp_path / "link.mcap").symlink_to(path)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "labels.json").write_text("{}")
    assert plain(one_run(tmp_path, path, path).records()) == plain(drive())


def test_a_part_that_a_power_loss_left_unusable_does_not_stop_the_rest(tmp_path):
    write(tmp_path / "run_0.mcap", drive())
    (tmp_path / "run_1.mcap").touch()
    (tmp_path / "run_2.bag").write_bytes(b"#ROSBAG V2.0\n\x45")
    run = one_run(tmp_path)
    assert plain(run.records()) == plain(drive())
    assert sorted(note.split("/")[-1][:9] for note in run.notes) == ["run_1.mca", "run_2.bag"]


def test_what_cannot_be_read_in_a_folder_does_not_stop_the_rest(tmp_path):
    write(tmp_path / "run.mcap", drive())
    (tmp_path / "lost+found").mkdir(0)
    (tmp_path / "theirs.bag").touch(0)
    (tmp_path / "annexed.bag").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    # In a user namespace of its own, even root has no more rights than a file's mode gives.
    command = ["unshare", "-U", sys.executable, "-m", "corrobot", "inspect", tmp_path]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "/scan" in out and out.count("cannot be read") == 2 and "annexed.bag: left out" in out


def test_a_missing_part_is_named(tmp_path):
    file = write(tmp_path / "bag", drive(), "mcap")
    listing = file.with_name("metadata.yaml")
    listing.write_text(listing.read_text().replace("- bag.mcap", "- bag.mcap\n  - bag_1.mcap"))
    assert "bag_1.mcap" in one_run(file.parent).notes[0]


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.mkdir(), "no bag, capture or Zeek log"),
        (lambda path: path.write_text("hello"), "not a ROS bag, a capture or a Zeek log"),
        (lambda path: path.write_text("#ROSBAG V1.2\n"), "rosbag fix"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda path: path.write_bytes(b"PK\3\4" + bytes(40)), "unpack it"),
        (lambda path: sqlite3.connect(path).execute("CREATE TABLE t(a)"), "not a ROS 2 bag"),
        (os.mkfifo, "not a pipe"),
    ],
)
def test_what_is_no_input_gets_the_cause(tmp_path, prepare, message):
    prepare(tmp_path / "given")
    with pytest.raises(InputError, match=f"given: .*{message}"):
        open_runs([tmp_path / "given"])


def test_a_folder_marked_as_one_robots_is_one_run_and_joins_no_other(tmp_path):
    for name in "ab":
        write(tmp_path / name / "first.mcap", drive(prefix=f"/{name}"))
        write(tmp_path / name / "second.mcap", drive(prefix=f"/{name}", start=START + 60 * SECOND))
        (tmp_path / name / "corrobot.json").write_text(f'{{"format": 1, "robot": "husky-{name}"}}')
    write(tmp_path / "other.mcap", drive())
    runs = open_runs([tmp_path])
    assert sorted((run.robot, len(run.sources)) for run in runs) == [("", 1), ("husky-a", 2), ("husky-b", 2)]
    (tmp_path / "a/corrobot.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer"):
        open_runs([tmp_path])
