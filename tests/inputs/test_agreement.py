"""A capture gives the records that Zeek's logs of it give, and what tshark's RTPS dissector sees."""

import json
import subprocess
from collections import Counter, defaultdict

import pytest
from msgspec.structs import asdict

from corrobot.collectors.pcap.announcements import ros_topic
from corrobot.collectors.pcap.tshark import program
from corrobot.collectors.traffic import GraphChange, Notice, StreamSlice
from corrobot.collectors.unpacking import plain
from corrobot.collectors.zeek import blind_spots, read_logs
from tests.inputs.made import one_run
from tests.inputs.scenes import SCENES
from tests.zeek.conftest import CAPTURES as OWN_CAPTURES

CAPTURES = [
    "ddsperf_cyclone_0.10.pcap",
    "public_connext.pcap",
    "public_fastdds_no_discovery.pcap",
    "public_talker_listener.pcapng",
    "ros1_offload_on.pcap",
    "ros1_tcpros.pcap",
    "ros2_cyclone.pcap",
    "ros2_fastdds2_to_cyclone.pcap",
    "ros2_fastdds3_kilted.pcap",
]
ROUGH = ("ros1 lossy", "ros1 in the middle", "rosbridge lossy")


def comparable(records):
    """Every field but Zeek's connection id, by what the record is about. Zeek's timers run a little late."""
    rows, notices = defaultdict(list), set()
    for record in records:
        flow = record.flow
        if isinstance(record, Notice):
            notices.add((record.kind, flow.source, flow.source_mac, record.victim, record.topic, record.node))
            continue
        row = asdict(record) | asdict(flow) | {"flow": None, "uid": None}
        if (
            isinstance(record, GraphChange)
            and not record.present
            and record.protocol in ("tcpros", "rosbridge")
        ):
            row["time"] = row["seen"] = 0  # Zeek drops a connection some seconds after its end
        row["time"], row["seen"] = row["time"] % 10**15 / 1e9, row["seen"] % 10**15 / 1e9
        about = [row.get(name) for name in ("writer", "endpoint", "method", "role", "source", "source_mac")]
        rows[*about, flow.destination, record.topic].append(row)
    return rows, notices


def assert_agree(run, logs):
    (ours, our_notices), (theirs, their_notices) = comparable(run.records()), comparable(read_logs([logs]))
    assert our_notices == their_notices
    assert ours.keys() == theirs.keys()
    for about in ours:
        assert ours[about] == [pytest.approx(row, abs=5e-6) for row in theirs[about]]
    unread = [{(s.protocol, s.reason) for s in spots} for spots in (run.blind_spots(), blind_spots([logs]))]
    assert unread[0] == unread[1]


def assert_agree_on_counts(run, logs):
    """Zeek times a message whose end was lost by its acknowledgement, and misses how a second leg starts."""
    ours, theirs = list(run.records()), list(read_logs([logs]))
    assert comparable(ours)[1] == comparable(theirs)[1]
    totals = [sum(r.published for r in side if isinstance(r, StreamSlice)) for side in (ours, theirs)]
    assert totals[0] == totals[1] > 0


@pytest.mark.parametrize("name", CAPTURES)
def test_real_captures_agree_with_zeek(shared, zeek_logs, name):
    path = shared / "captures" / name
    assert_agree(one_run(path), zeek_logs(path))


@pytest.mark.parametrize("path", sorted(OWN_CAPTURES.iterdir()), ids=lambda path: path.name)
def test_captures_from_our_own_stacks_agree_with_zeek(zeek_logs, path):
    with plain(path) as file:
        logs = zeek_logs(file)
    if path.name.startswith("ros1_false_obstacle"):
        assert_agree_on_counts(one_run(path), logs)
    else:
        assert_agree(one_run(path), logs)


@pytest.mark.parametrize("name", ROUGH)
def test_disturbed_tcp_agrees_with_zeek_on_counts_and_notices(scene, zeek_logs, name):
    assert_agree_on_counts(scene(name), zeek_logs(scene(name).sources[0].path))


@pytest.mark.parametrize("name", [name for name in SCENES if name not in ROUGH])
def test_scenes_agree_with_zeek(scene, zeek_logs, name):
    assert_agree(scene(name), zeek_logs(scene(name).sources[0].path))


def dissect(path):
    """Each DATA and DATA_FRAG as tshark's RTPS dissector sees it: GUID prefix, kind and fields."""
    command = [
        program(),
        "-r",
        path,
        "-Y",
        "!icmp && rtps.sm.id",
        "-T",
        "json",
        "--no-duplicate-keys",
        "-J",
        "rtps",
    ]
    for packet in json.loads(subprocess.run(command, capture_output=True, check=True).stdout):
        rtps = packet["_source"]["layers"]["rtps"]
        kinds, trees = rtps["rtps.sm.id"], rtps["rtps.sm.id_tree"]
        for kind, fields in zip(kinds, trees, strict=True) if isinstance(kinds, list) else [(kinds, trees)]:
            if kind in ("0x15", "0x16"):
                yield rtps["rtps.guidPrefix.src"].replace(":", ""), kind, fields


@pytest.mark.parametrize("name", [name for name in CAPTURES if name.startswith(("public", "ddsperf"))])
def test_public_captures_agree_with_tsharks_dissector(shared, name):
    path, samples, topics = shared / "captures" / name, set(), {}
    for prefix, kind, fields in dissect(path):
        writer = prefix + fields["rtps.sm.wrEntityId"][2:]
        if writer[-2:] < "40" and (kind == "0x16" or int(fields["rtps.sm.flags"], 16) & 4):
            samples.add((writer, fields["rtps.sm.seqNumber"]))
            if known := fields.get("[Topic Information (from Discovery)]"):
                topics[writer] = ros_topic(known["rtps.param.topicName"])
    counts, names = Counter(), {}
    for record in one_run(path).records():
        if isinstance(record, StreamSlice):
            counts[record.writer] += record.published
            names[record.writer] = record.topic
    assert counts == Counter(writer for writer, _ in samples)
    assert {writer: names[writer] for writer in topics} == topics
