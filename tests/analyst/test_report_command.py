import codecs
import gzip
import json
import lzma
import re
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from corrobot.cli import main
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND
from corrobot.elastic.client import connect
from corrobot.report import reading, summary
from corrobot.report.events import CutShort, decode
from tests.analyst import made_up
from tests.analyst.documents import store

LINES = [event.body for event in made_up.every_kind(made_up.encoder())]
CLEAN = b"\n".join(LINES) + b"\n"


@pytest.fixture
def run(tmp_path, capsys):
    """Returns the exit code, the messages, and the page's data with its incidents in a fixed order."""

    def report(*arguments, content=None, name="events.ndjson"):
        out = tmp_path / "report.html"
        out.unlink(missing_ok=True)
        if content is not None:
            (tmp_path / name).write_bytes(content)
            arguments = (*arguments, str(tmp_path / name))
        code = main(["report", "--out", str(out), *arguments])
        data = None
        if out.exists():
            data = json.loads(re.search(r'application/json">(.*?)</script>', out.read_text())[1])
            data["incidents"].sort(key=json.dumps)
        return code, capsys.readouterr().err, data

    return report


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (codecs.BOM_UTF8 + CLEAN.replace(b"\n", b"\r\n"), "from windows é.ndjson"),
        (b"\n" + CLEAN.replace(b"\n", b"\n\n").rstrip(), "spaced.ndjson"),
        (gzip.compress(CLEAN), "events.ndjson.gz"),
        (lzma.compress(CLEAN), "events.1"),
        (
            LINES[0][:9] + b"\n" + CLEAN + LINES[0][:99] + bytes(500) + b"\n" + CLEAN,
            "being-cut-by-power-losses",
        ),
        (CLEAN + CLEAN, "twice.ndjson"),
        (CLEAN + LINES[0][:100], "being-written.ndjson"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_as_it_is_really_saved_gives_the_clean_files_incidents(run, content, name):
    code, said, data = run(content=content, name=name)
    assert code == 0 and data["incidents"] == run(content=CLEAN)[2]["incidents"]
    assert ("cut short" in said) == ("being" in name)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (
            CLEAN.decode().encode("utf-16"),
            "a",
            "line 1: expected one whole JSON event on each line, in UTF-8",
        ),
        (json.dumps(json.loads(LINES[0]), indent=2).encode(), "a", "line 2: "),
        (CLEAN.replace(b"\n", b"\r"), "a", "line 1: expected one whole JSON event"),
        (LINES[0] + b'\n{"ts": 1}\n', "a", "line 2: not an event of Corrobot's"),
        (CLEAN.replace(b'"format":1', b'"format":2'), "a", "a newer Corrobot"),
        (CLEAN + LINES[0].replace(b'"format":1', b'"format":2'), "a", "a newer Corrobot"),
        (b'{"a":' + b"[" * 100_000, "a", "line 1: expected"),
        (b"x" * 2_000_000, "a", "longer than 1,048,576 bytes"),
        (gzip.compress(CLEAN)[:-200], "a.gz", "compression is damaged"),
    ],
    ids=range(9),
)
def test_a_bad_file_gets_its_cause_and_no_page(run, content, name, cause):
    code, said, data = run(content=content, name=name)
    assert (code, data) == (1, None) and cause in said


@given(st.sampled_from(LINES), st.data())
def test_a_damaged_line_is_read_or_refused(line, data):
    at = data.draw(st.integers(0, len(line)))
    damaged = line[:at] + data.draw(st.binary(max_size=4)) + line[at + data.draw(st.integers(0, 4)) :]
    try:
        assert summary.summarise([decode(damaged)]).start is not None
    except InputError as error:
        assert str(error)


def test_a_line_cut_anywhere_is_known_as_that():
    line = max(LINES, key=len)
    for end in range(len(line)):
        with pytest.raises(CutShort):
            decode(line[:end])


def test_it_overwrites_nothing_but_a_report(tmp_path, capsys):
    path, other = tmp_path / "events.ndjson", tmp_path / "index.html"
    for out, content in (path, CLEAN), (other, b"<!doctype html><title>My site</title>"):
        out.write_bytes(content)
        assert main(["report", str(path), "--out", str(out)]) == 1
        assert "is not a report" in capsys.readouterr().err and out.read_bytes() == content
    assert [main(["report", str(path), "--out", str(tmp_path / "new.html")]) for _ in range(2)] == [0, 0]


def test_a_config_without_a_server_gives_its_file(run, tmp_path):
    expected = run(content=CLEAN)
    (tmp_path / "c.yaml").write_text("output: {file: events.ndjson}")
    assert run("-c", str(tmp_path / "c.yaml")) == expected


def test_too_many_incidents_are_refused(run, monkeypatch):
    monkeypatch.setattr(summary, "MAX_INCIDENTS", 5)
    code, said, _ = run(content=CLEAN)
    assert code == 1 and "at most 5 incidents" in said


def test_time_and_robot_choose_events(run):
    encode = made_up.encoder().encode
    hours = [
        made_up.incident(made_up.NOON + i * 3600 * SECOND, id=str(i), robot="ab"[i % 2]) for i in range(6)
    ]
    content = b"\n".join(encode(incident).body for incident in hours)
    data = run(
        "--since", "2031-02-28 13:00", "--until", "2031-02-28T18:00+02:00", "--robot", "b", content=content
    )[2]
    assert [events[0]["corrobot"]["incident"]["id"] for events in data["incidents"]] == ["1", "3"]
    code, said, _ = run("--robot", "c", content=content)
    assert code == 1 and "no event is about c" in said


def test_it_reads_a_pipe(tmp_path):
    command = [sys.executable, "-m", "corrobot", "report", "-", "--out", tmp_path / "report.html"]
    assert b": 1 incident." in subprocess.run(command, input=LINES[0], capture_output=True, check=True).stderr


def test_the_server_gives_the_incidents_that_the_file_gives(
    run, search_server, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(reading, "PAGE", 7)
    server = {key: getattr(search_server, key) for key in ("url", "namespace", "opensearch", "api_key")}
    config = tmp_path / "corrobot.yaml"
    config.write_text(
        yaml.dump({"output": {"elasticsearch": {key: value for key, value in server.items() if value}}})
    )
    arguments = "-c", str(config), "--until", "2031-03-01"
    assert "has no logs-corrobot.*" in run(*arguments)[1]
    store(search_server, made_up.every_kind(made_up.encoder(search_server)))
    assert run(*arguments)[2]["incidents"] == run(content=CLEAN)[2]["incidents"]
    config.write_text(config.read_text() + "  file: rotated-away.ndjson\n")
    main(["mark", "4f1c9a", "-c", str(config)])
    assert "no model raised this incident" in capsys.readouterr().err  # found, with its made-up cues
    with connect(search_server) as client:
        one = reading.incident_from_server(client, search_server.namespace, "4f1c9a")
        assert [event.corrobot.incident.phase for event in one] == ["raised", "escalated", "closed"]
