import gzip
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from corrobot.collectors.errors import InputError
from corrobot.collectors.traffic import ControlCall, Flow, GraphChange, Notice, NoticeKind, StreamSlice
from corrobot.collectors.zeek import LogWriter, is_zeek_log, read_logs, span
from corrobot.collectors.zeek.lines import LineParser
from corrobot.collectors.zeek.rows import to_record

START = 1_800_000_000
SECOND = 10**9
COLUMNS = "ts ruid src dst protocol topic writer duration messages bytes encrypted"
HEADER = (
    "#separator \\x09\n#empty_field\t(empty)\n#unset_field\t-\n#fields\t" + COLUMNS.replace(" ", "\t") + "\n"
)


def line(second, topic="/scan", writer="w"):
    text = f"{START + second}.0 R{writer}{second} 10.0.0.1 10.0.0.2 rtps {topic} {writer} 1.0 10 15000 F\n"
    return text.replace(" ", "\t")


def log(path, *lines):
    text = (HEADER + "".join(lines)).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes({".gz": gzip.compress, ".xz": lzma.compress}.get(path.suffix, bytes)(text))
    return path


def seconds(records):
    return [record.seen // SECOND - START for record in records]


def test_what_is_written_reads_back_the_same(tmp_path):
    flow = Flow(
        source="fd00::1",
        destination="fd00::2",
        source_port=1,
        source_mac="02:00:00:00:00:01",
        transport="udp",
    )
    common = {
        "seen": START * SECOND + 1,
        "flow": flow,
        "protocol": "rtps",
        "topic": "/a\n\\x41é",
        "domain": 0,
    }
    now = START * SECOND + 123_456_789
    records = [
        StreamSlice(
            time=now, **common, duration=1.0, writer="w", type="t", messages=2, bytes=3, delay_mean=-0.1
        ),
        GraphChange(time=now + 1, **common, role="client", present=False, type="t", endpoint="e"),
        ControlCall(time=now + 2, **common, method="m", effect="read"),
        Notice(time=now + 3, **common, kind=NoticeKind.ENUMERATION, message="m", victim="fd00::2"),
    ]
    with LogWriter(tmp_path / "zeek") as writer:
        for record in records:
            writer.write(record)
    assert list(read_logs([tmp_path])) == records


def test_a_sites_archive(tmp_path):
    """Rotated, packed, kept twice, slightly out of order, and among other logs."""
    log(tmp_path / "2027-01-15/ros_stream.09:00:00-10:00:00.log.gz", line(0), line(2), line(1))
    log(tmp_path / "2027-01-15/copy.log", line(0), line(1))
    log(tmp_path / "2027-01-15/ros_stream.10:00:00-11:00:00.log.xz", line(3))
    log(tmp_path / "current/ros_stream.log", line(3600), "#close\t2027-01-15-11-00-00\n")
    (tmp_path / "current/conn.log").write_text("#fields\tts\tuid\n1.0\tC1\n")
    (tmp_path / "current/dns.log").write_text('{"ts": 1.0, "uid": "C1"}\n')
    (tmp_path / "current/stderr.log").write_bytes(b"\xff\0rubbish")
    (tmp_path / "current/empty.log").touch()
    assert seconds(read_logs([tmp_path])) == [0, 1, 2, 3, 3600]
    assert span([tmp_path]) == ((START + 1) * SECOND, (START + 3601) * SECOND)
    assert is_zeek_log(tmp_path)
    assert not is_zeek_log(tmp_path / "current/conn.log")
    assert span([tmp_path / "current/conn.log"]) is None


def test_a_row_far_out_of_order_is_kept_and_the_clock_never_runs_back(tmp_path):
    records = list(read_logs([log(tmp_path / "a.log", *map(line, range(100, 140)), line(0))]))
    assert sorted(seconds(records)) == [0, *range(100, 140)]
    assert [record.time for record in records] == sorted(record.time for record in records)


def test_logs_that_are_cut_short_or_damaged_are_read_as_far_as_they_go(tmp_path):
    log(tmp_path / "a.log", line(0), "rubbish\n", line(1).replace("\t10\t", "\t-10\t"), line(2), line(3)[:-9])
    packed = log(tmp_path / "b.log.gz", *map(line, range(10, 5000)))
    packed.write_bytes(packed.read_bytes()[:-2000])
    notes = []
    read = seconds(read_logs([tmp_path], notes))
    assert read[:4] == [0, 2, 10, 11]
    assert 3000 < len(read) < 4990
    assert any("a.log: skipped 3 damaged lines (line 6" in note for note in notes)
    assert any("b.log.gz is cut short" in note for note in notes)


def test_a_log_that_has_been_through_windows(tmp_path):
    path = tmp_path / "a.log"
    path.write_bytes(b"\xef\xbb\xbf" + (HEADER + line(0)).replace("\n", "\r\n").encode())
    assert list(read_logs([path])) == list(read_logs([log(tmp_path / "b.log", line(0))]))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.log"):
        list(read_logs([tmp_path / "gone.log"]))


def test_names_outlast_a_restart_of_zeek(tmp_path):
    path = log(tmp_path / "a.log", line(0), line(5, "(empty)"), line(6, "(empty)", "stranger"))
    assert [record.topic for record in read_logs([path])] == ["/scan", "/scan", ""]


@pytest.mark.parametrize(
    "script",
    [
        "redef LogAscii::use_json = T;",
        "redef LogAscii::use_json = T; redef LogAscii::json_timestamps = JSON::TS_ISO8601;",
        "redef LogAscii::use_json = T; redef LogAscii::json_timestamps = JSON::TS_MILLIS;",
        "redef LogAscii::use_json = T; redef LogAscii::json_include_unset_fields = T;",
        'redef Log::default_scope_sep = "_"; redef LogAscii::gzip_level = 1;'
        ' redef LogAscii::unset_field = "?";',
        'redef record ROS::StreamInfo += { site: string &log &default="hall"; };'
        " redef Log::default_rotation_interval = 3sec;",
    ],
)
def test_each_of_zeeks_styles_gives_the_same_records(zeek, script):
    def rough(records):
        """Some styles keep only milliseconds."""
        blank = dict.fromkeys(("spacing_mean", "spacing_max", "delay_mean", "delay_max"))
        return sorted(
            repr(
                structs.replace(
                    record,
                    time=0,
                    seen=record.seen // SECOND,
                    flow=structs.replace(record.flow, uid=""),
                    **(blank if isinstance(record, StreamSlice) else {}),
                )
            )
            for record in records
        )

    styled, plain = zeek("ros1_takeover", script=script), zeek("ros1_takeover")
    assert rough(styled.records) == rough(plain.records)
    assert sum(s.delay_mean or 0 for s in styled.slices) == pytest.approx(
        sum(s.delay_mean or 0 for s in plain.slices), abs=1e-4
    )


_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=30)


@given(st.sampled_from([*COLUMNS.split(), "delay_mean", "role", "kind"]), _VALUES, st.binary(max_size=40))
def test_any_line_gives_a_record_or_a_value_error(column, value, rubbish):
    row = {"ts": START, "ruid": "R", "src": "10.0.0.1", "writer": "w"} | {column: value}
    for text in json.dumps(row).encode(), line(0).encode().replace(b"/scan", rubbish), rubbish:
        parser = LineParser()
        parser.columns = COLUMNS.split()
        try:
            record = (parsed := parser.parse(text)) and to_record(parsed)
        except ValueError:
            continue
        assert not record or 0 <= record.seen < 2**63
