"""Capture files as users have them."""

import gzip
import os
import struct
import subprocess
import sys
from collections import Counter
from ipaddress import ip_address

import pytest

from corrobot.collectors.errors import InputError
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.pcap.tshark import program
from corrobot.collectors.records import SECOND, Scan
from corrobot.collectors.traffic import StreamSlice
from corrobot.collectors.zeek import LogWriter
from tests.inputs import made, scenes
from tests.inputs.made import one_run
from tests.zeek import packets

TRAFFIC = sorted(scenes.fragmented() + scenes.ros1_topic(), key=lambda packet: packet.time)
COUNTS = {"/points": 5, "/scan": 40}


def counts(run):
    total = Counter()
    for record in run.records():
        if isinstance(record, StreamSlice):
            total[record.topic] += record.published
    return total


def reframed(path, link_type, reframe):
    data = packets.write(path, [(time, reframe(frame)) for time, frame in TRAFFIC]).read_bytes()
    path.write_bytes(data[:20] + struct.pack("<I", link_type) + data[24:])
    return path


def ipv6(frame):
    id, place, hops, protocol = struct.unpack_from("!HHBB", frame, 18)
    body = frame[34:]
    if place:
        body, protocol = struct.pack("!BxHI", protocol, (place & 0x1FFF) << 3 | place >> 13, id) + body, 44
    ends = b"".join(ip_address("fd00::").packed[:12] + frame[at : at + 4] for at in (26, 30))
    return frame[:12] + b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(body), protocol, hops) + ends + body


def mirrored(frame):
    return packets.datagram(0, ("10.9.0.1", 5555), ("10.9.0.2", 4789), b"\x08\0\0\0\0\0\1\0" + frame).frame


FRAMINGS = {
    "vlan": (1, lambda frame: frame[:12] + b"\x81\0\0\7" + frame[12:]),
    "two vlan tags": (1, lambda frame: frame[:12] + b"\x88\xa8\0\5\x81\0\0\7" + frame[12:]),
    "trailer": (1, lambda frame: frame + bytes(6)),
    "cooked": (113, lambda frame: b"\0\0\0\1\0\6" + frame[6:12] + b"\0\0" + frame[12:]),
    "cooked v2": (
        276,
        lambda frame: frame[12:14] + b"\0\0\0\0\0\2\0\1\0\6" + frame[6:12] + b"\0\0" + frame[14:],
    ),
    "ipv6": (1, ipv6),
    "vxlan": (1, mirrored),
    "ipv6 in vxlan": (1, lambda frame: mirrored(ipv6(frame))),
    "vxlan over ipv6": (1, lambda frame: ipv6(mirrored(frame))),
}


@pytest.mark.parametrize("name", FRAMINGS)
def test_link_layers_and_tunnels(tmp_path, name):
    run = one_run(reframed(tmp_path / "a.pcap", *FRAMINGS[name]))
    assert counts(run) == COUNTS
    assert {r.flow.source_mac for r in run.records() if isinstance(r, StreamSlice)} == {"02:00:0a:00:00:01"}


@pytest.fixture
def capture(tmp_path):
    return packets.write(tmp_path / "plain.pcap", TRAFFIC)


def editcap(capture, name, *options):
    subprocess.run([program("editcap"), *options, capture, capture.with_name(name)], check=True)
    return capture.with_name(name)


@pytest.mark.parametrize("format", ["pcapng", "nsecpcap"])
def test_other_formats_gzipped_and_oddly_named_give_the_same_records(capture, format):
    packed = capture.with_name("-r café 1")
    packed.write_bytes(gzip.compress(editcap(capture, "other", "-F", format).read_bytes()))
    assert list(one_run(packed).records()) == list(one_run(capture).records())


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("format", ["pcap", "pcapng"])
def test_a_capture_cut_short_gives_what_is_whole_and_says_so(capture, format, pack):
    data = pack(editcap(capture, "other", "-F", format).read_bytes())
    capture.write_bytes(data[: len(data) * 3 // 4])
    run = one_run(capture)
    assert 15 < counts(run)["/scan"] < 40
    assert len(run.notes) == 1 and "cut short" in run.notes[0]


def test_zeros_after_a_power_loss_do_not_move_the_capture_to_1970(capture):
    capture.write_bytes(capture.read_bytes() + bytes(4096))
    run = one_run(capture)
    assert (counts(run), run.start // SECOND) == (COUNTS, scenes.START)


def test_a_short_snap_length_is_named(capture):
    run = one_run(editcap(capture, "short", "-s", "96"))
    list(run.records())
    assert "tcpdump -s 0" in run.notes[0]


def test_the_parts_of_a_rotated_capture_keep_their_names(capture):
    (capture.parent / "parts").mkdir()
    subprocess.run(
        [program("editcap"), "-c", "70", capture, capture.parent / "parts/part.pcapng"], check=True
    )
    assert len(list((capture.parent / "parts").iterdir())) > 2
    assert list(one_run(capture.parent / "parts").records()) == list(one_run(capture).records())


def test_a_copy_of_a_capture_does_not_double_its_traffic(capture):
    capture.with_name("plain.pcap.gz").write_bytes(gzip.compress(capture.read_bytes()))
    assert counts(one_run(capture.parent)) == COUNTS


def test_an_empty_or_broken_capture_gets_the_cause(capture):
    with pytest.raises(InputError, match="holds no messages"):
        one_run(packets.write(capture, []))
    capture.write_bytes(capture.read_bytes()[:10])
    with pytest.raises(InputError, match="damaged"):
        one_run(capture)


@pytest.mark.parametrize("given", ["plain.pcap", "."])
def test_without_tshark_the_message_says_how_to_install_it(capture, given):
    command = [sys.executable, "-m", "corrobot", "inspect", capture.parent / given]
    done = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 1
    assert "apt install tshark" in done.stderr and "Traceback" not in done.stderr


def trial(folder, capture, with_logs=False):
    made.write(folder / "robot.mcap", made.drive(40))
    (folder / "wire.pcap").write_bytes(capture.read_bytes())
    if with_logs:
        (folder / "zeek").mkdir()
        with LogWriter(folder / "zeek") as writer:
            for record in one_run(capture).records():
                writer.write(record)
    return folder


def test_a_bag_and_its_traffic_are_one_run_in_which_logs_replace_the_capture(tmp_path, capture):
    run = one_run(trial(tmp_path / "trial", capture, with_logs=True))
    times = [record.time for record in run.records()]
    assert times == sorted(times) and run.has_traffic and run.name == "trial"
    assert counts(run) == COUNTS
    assert sum(isinstance(record, Scan) for record in run.records()) == 40
    assert "wire.pcap: left out" in run.notes[0]


def test_logs_beside_a_capture_need_no_tshark(tmp_path, capture):
    command = [
        sys.executable,
        "-m",
        "corrobot",
        "inspect",
        trial(tmp_path / "trial", capture, with_logs=True),
    ]
    done = subprocess.run(command, env=os.environ | {"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0 and "network  /points" in done.stdout


def test_trials_made_at_one_time_keep_their_own_traffic(tmp_path, capture):
    runs = open_runs([trial(tmp_path / name, capture) for name in "ab"])
    assert [(run.name, counts(run)) for run in runs] == [("a", COUNTS), ("b", COUNTS)]


def test_traffic_from_another_time_is_said_to_be_apart(tmp_path, capture):
    bag = made.write(tmp_path / "a.mcap", made.drive(start=made.START - 3600 * SECOND))
    first, second = open_runs([capture, bag])
    assert (first.has_traffic, second.has_traffic) == (False, True)
    assert "overlaps no bag" in second.notes[0]


def test_a_config_ini_in_the_working_directory_is_ignored(capture):
    capture.with_name("config.ini").write_text("[tshark]\ntshark_path = /bin/false\n")
    done = subprocess.run(
        [sys.executable, "-m", "corrobot", "inspect", capture], cwd=capture.parent, capture_output=True
    )
    assert done.returncode == 0 and b"/points" in done.stdout
