import shutil
import sqlite3
import tracemalloc
from collections import Counter, deque
from contextlib import nullcontext
from math import nan
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import IndexType, Writer
from msgspec.structs import replace
from rosbags.highlevel import AnyReader

from corrobot.collectors import unpacking
from corrobot.collectors.bags import BagWriter
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import TF, TWIST_STAMPED, TYPES, to_records
from corrobot.collectors.records import Topic, Transform
from tests.inputs.made import CONTAINERS, START, drive, one_run, plain, serialise, write, write_raw


@pytest.mark.parametrize("container", [None, *CONTAINERS])
def test_every_container_gives_the_same_records_at_an_awkward_path(tmp_path, container):
    records = drive(beams=5000)
    file = write(tmp_path / "bag", records, container)
    run = one_run(file.rename(tmp_path / "café 50% #1?"))
    assert plain(run.records()) == plain(run.records()) == plain(records)
    assert (run.start, run.end, run.notes) == (records[0].time, records[-1].time, [])
    assert {topic.name: topic.messages for topic in run.topics} == Counter(r.topic for r in records)
    assert plain(run.records({"/imu"})) == plain(r for r in records if r.topic == "/imu")


@pytest.mark.parametrize("container", ["mcap", "db3", "bag"])
def test_messages_written_out_of_order_come_in_order(tmp_path, container):
    records = drive(300, beams=1000)
    shuffled = [records[i] for i in np.random.default_rng(0).permutation(len(records))]
    assert plain(one_run(write(tmp_path / "bag", shuffled, container)).records()) == plain(records)


@pytest.mark.parametrize("container", [None, *CONTAINERS])
@pytest.mark.parametrize("filling", [b"", b"\0"])
def test_a_bag_cut_short_gives_what_is_whole_and_says_so(tmp_path, container, filling):
    records = drive(200, beams=2000)
    path = write(tmp_path / "bag", records, container)
    data = path.read_bytes()
    keep = len(data) * 3 // 5
    path.write_bytes(data[:keep] + filling * (len(data) - keep))
    run = one_run(path)
    read = plain(run.records())
    # Where zeros follow the cut, they can also stand in for the end of the last message or chunk.
    whole = len(records) // 3 if not (filling and container == "mcap-zstd") else 0
    assert whole <= len(read) < len(records)
    assert read[:whole] == plain(records)[:whole]
    assert any("cut short" in note for note in run.notes)


def test_a_database_whose_inner_pages_were_cut_off_still_gives_its_rows(tmp_path):
    records = drive(700, beams=900)
    path = write(tmp_path / "bag", records, "db3")
    path.write_bytes(path.read_bytes()[: 200 * 4096])
    with pytest.raises(sqlite3.DatabaseError):
        sqlite3.connect(path).execute("SELECT * FROM messages").fetchone()
    read = plain(one_run(path).records())
    assert len(read) > 500
    assert read == plain(records)[: len(read)]


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    path = write(tmp_path / "bag", drive(2), "db3")
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp + 1000000000, data FROM messages")
    left = shutil.copytree(path.parent, tmp_path / "as the power loss left it")
    database.close()
    before = {file: file.read_bytes() for file in left.iterdir()}
    assert len(list(one_run(left).records())) == 2 * len(drive(2))
    assert {file: file.read_bytes() for file in left.iterdir()} == before


def test_a_damaged_chunk_costs_only_itself(tmp_path):
    records = drive(200, beams=2000)
    path = write(tmp_path / "a.mcap", records)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    run = one_run(path)
    read = plain(run.records())
    assert 0.8 * len(records) < len(read) < len(records)
    assert read[-1] == plain(records)[-1]
    assert "damaged chunk" in run.notes[0]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return folder, [write(folder / name, drive(4), name).read_bytes() for name in CONTAINERS]


@pytest.mark.parametrize("which", range(len(CONTAINERS)))
@given(changes=st.lists(st.tuples(st.integers(16, 2**17), st.binary(min_size=1, max_size=8)), max_size=6))
def test_a_mutated_bag_gives_sorted_records_or_a_message(samples, which, changes):
    folder, files = samples
    data = bytearray(files[which])
    for at, noise in changes:
        at = at * 7919 % len(data)
        data[at : at + len(noise)] = noise
    (folder / "mutated").write_bytes(data)
    try:
        times = [record.time for record in one_run(folder / "mutated").records()]
    except InputError as error:
        assert "mutated" in str(error)
    else:
        assert times == sorted(times)


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"use_statistics": False},
        {"index_types": IndexType.NONE},
        {"repeat_channels": False, "repeat_schemas": False},
        {"index_types": IndexType.CHUNK},
    ],
)
def test_the_optional_parts_of_mcap_may_be_absent(tmp_path, options):
    records = drive(beams=20_000 // 2)
    with (tmp_path / "a.mcap").open("wb") as file:
        writer, channels = Writer(file, chunk_size=4096, **options), {}
        writer.start()
        custom = writer.register_channel(
            "/own", "cdr", writer.register_schema("my/msg/Own", "ros2idl", b"}{")
        )
        writer.add_message(custom, START, b"anything", START)
        for topic, type, time, data in map(serialise, records):
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "cdr", writer.register_schema(type, "", b""))
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    run = one_run(tmp_path / "a.mcap")
    assert plain(run.records()) == plain(records)
    assert Topic("/own", "my/msg/Own", 1) in run.topics
    assert run.notes == []


def test_refused_messages_are_counted_once_and_the_rest_is_read(tmp_path):
    records = drive(3)
    odometry = records[3]
    garbage = (*serialise(records[1])[:3], b"\0\1\0\0junk")
    rows = [*map(serialise, [*records, *[replace(odometry, x=nan)] * 2]), garbage]
    run = one_run(write_raw(tmp_path / "bag", rows, "db3"))
    assert plain(run.records()) == plain(run.records()) == plain(records)
    assert [note.split(": ", 1)[1] for note in run.notes] == [
        "/scan: 1 left out, the last because its bytes are not a sensor_msgs/msg/LaserScan",
        "/odom: 2 left out, the last because its pose is not finite, or absurd",
    ]


def test_only_fixed_transforms_are_taken_from_tf_and_once(tmp_path):
    still = (0.0, 0.0, 0.0, 1.0)
    records = [
        Transform(START + step, "/tf", parent, child, (x, 0.0, 0.0), still)
        for step in range(5)
        for parent, child, x in [("odom", "base", 0.0), ("base", "laser", 0.25), ("base", "arm", step / 2)]
    ]
    assert list(one_run(write(tmp_path / "old.bag", records, "bag")).records()) == [records[1]]
    assert list(one_run(write(tmp_path / "new", records, "mcap")).records()) == []


@pytest.mark.parametrize("container", [None, "db3", "bag"])
def test_memory_does_not_grow_with_the_bag(tmp_path, container):
    path = write(tmp_path / "bag", drive(500, beams=10_000), container)
    run = one_run(path)
    tracemalloc.start()
    deque(run.records({"/scan"}), maxlen=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 8


def test_a_written_bag_opens_in_other_tools_and_keeps_a_stamped_command_type(tmp_path):
    path, records = tmp_path / "a.mcap", drive(2)
    with BagWriter(path) as writer:
        for record in records:
            writer.write(record, stamped=True)
    with AnyReader([path]) as reader:
        types = [reader.deserialize(data, c.msgtype).__msgtype__ for c, _, data in reader.messages()]
    assert len(types) == len(records) and types[-1] == TWIST_STAMPED
    with path.open("rb") as file:
        assert next(make_reader(file).iter_metadata()).metadata == {"format_version": "1"}
    assert plain(one_run(path).records()) == plain(records)
    with pytest.raises(FileExistsError):
        BagWriter(path)


def test_real_recordings_agree_with_rosbags(shared):
    for path in sorted((shared / "recordings").iterdir()):
        run = one_run(path)
        topics = {topic.name for topic in run.topics if topic.type in TYPES - {TF}}
        with AnyReader([path], default_typestore=typestore("cdr")) as reader:
            assert sum(topic.messages for topic in run.topics) == reader.message_count
            theirs = [
                record
                for c, time, data in reader.messages([c for c in reader.connections if c.topic in topics])
                for record in to_records(c.msgtype, reader.deserialize(data, c.msgtype), c.topic, time)
            ]
        assert theirs and plain(run.records(topics)) == plain(theirs), path
        assert run.notes == []


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("example-bz2.bag", 8647),
        ("example-lz4.bag", 8647),
        ("example-unsorted-chunks.bag", 3),
        ("file_compression", 775),
        ("mcap_service_events", 10),
        ("mcap_split", 6074),
        ("message_compression", 1127),
        ("sqlite3_talker", 20),
    ],
)
def test_other_peoples_containers(shared, name, count):
    run = one_run(shared / "bags" / name)
    assert sum(topic.messages for topic in run.topics) == count
    times = [record.time for record in run.records()]
    assert times == sorted(times)


@pytest.mark.parametrize("name", ["no-messages.bag", "sqlite3_empty"])
def test_an_empty_bag_is_called_empty(shared, name):
    with pytest.raises(InputError, match="holds no messages"):
        one_run(shared / "bags" / name)


def test_no_room_to_unpack_names_the_way_out(tmp_path, monkeypatch):
    path = write(tmp_path / "bag", drive(), "db3-file")
    monkeypatch.setattr(
        unpacking, "NamedTemporaryFile", lambda prefix: nullcontext(SimpleNamespace(name="/dev/full"))
    )
    with pytest.raises(InputError, match="No space left on device; set TMPDIR"):
        one_run(path)
