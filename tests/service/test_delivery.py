"""The spool and the sender. Faults are the real server's own wherever it can be made to have them."""

import json
import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from msgspec.structs import replace

from corrobot.cli import main
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND
from corrobot.config import Config, Elasticsearch, Output
from corrobot.delivery import Outputs, sender
from corrobot.delivery import outputs as module
from corrobot.delivery.spool import Spool
from corrobot.ecs import Encoder, Event
from corrobot.elastic.client import Outcome, ServerError, connect
from corrobot.elastic.names import stream
from tests.search_server import free_port, indexed, own_namespace, translating_proxy
from tests.service import rig

START = 1_700_000_000 * SECOND


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(sender, "LONGEST_WAIT", 0.2)


@pytest.fixture
def server(opensearch_url):
    with own_namespace(opensearch_url, opensearch=True) as server:
        yield server


def configured(server, folder, **more):
    return Config(output=Output(elasticsearch=server, spool=str(folder / "events.spool"), **more))


def alerts(config, numbers):
    return [Encoder(config).test_alert(START + number * SECOND) for number in numbers]


def stored(server):
    return sorted(event["event"]["id"] for event in indexed(server) if event["event"]["kind"] == "alert")


def ids(events):
    return sorted(json.loads(event.body)["event"]["id"] for event in events)


@contextmanager
def sending(config):
    told = []
    with Outputs(config, lambda action, message: told.append((action, message)), rig.PATIENCE) as outputs:
        outputs.told = told
        yield outputs


def test_a_second_run_doubles_nothing(search_server, tmp_path):
    config = configured(search_server, tmp_path, file=str(tmp_path / "events.ndjson"))
    events = alerts(config, range(600))
    for _ in range(2):
        with sending(config) as outputs:
            outputs.send(events)
    assert stored(search_server) == ids(events)
    assert (tmp_path / "events.ndjson").read_bytes().splitlines() == [event.body for event in events] * 2


def test_events_outlast_a_server_that_is_down_and_a_stop(server, tmp_path):
    port = free_port()
    config = configured(replace(server, url=f"http://127.0.0.1:{port}", opensearch=False), tmp_path)
    events = alerts(config, range(20))
    with pytest.raises(InputError, match="10 events wait in"), Outputs(config, patience=0.1) as outputs:
        outputs.send(events[:10])
    with sending(config) as outputs:
        outputs.send(events[10:])
        rig.until(lambda: outputs.counts["retries"] >= 2)
        with translating_proxy(server.url, port):
            rig.until(lambda: len(outputs.told) == 2)
    assert [action for action, _ in outputs.told] == ["delivery_held", "delivery_held_ended"]
    assert stored(server) == ids(events)


@pytest.mark.parametrize(
    ("block", "cause"), [("read_only_allow_delete", "Trying again"), ("write", "blocked")]
)
def test_a_blocked_index_holds_its_own_events_alone(server, tmp_path, block, cause):
    config = configured(server, tmp_path)
    events, settings = alerts(config, range(700)), f"/{stream('incident', server.namespace)}/_settings"
    with connect(server) as client, sending(config) as outputs:
        outputs.send(events[:1])
        outputs.flush()
        client.request("PUT", settings, {f"index.blocks.{block}": True})
        outputs.send([*events[1:], Encoder(config).service(START, "heartbeat", "running")])
        rig.until(lambda: outputs.counts["stored"] == 2 and outputs.told)
        assert outputs.waiting() == 699 and cause in outputs.told[0][1]
        client.request("PUT", settings, {f"index.blocks.{block}": None})
    assert stored(server) == ids(events)


def test_a_circuit_breaker_makes_requests_smaller(server, tmp_path):
    config = configured(server, tmp_path)
    events, limit = alerts(config, range(500)), "network.breaker.inflight_requests.limit"
    with connect(server) as client:
        client.request("PUT", "/_cluster/settings", {"transient": {limit: "300kb"}})
        try:
            with sending(config) as outputs:
                outputs.send(events)
        finally:
            client.request("PUT", "/_cluster/settings", {"transient": {limit: None}})
    assert "429" in outputs.told[0][1] and stored(server) == ids(events)


def test_rejected_events_are_set_aside_and_can_be_sent_again(server, tmp_path, capsys):
    config = configured(server, tmp_path)
    events, settings = alerts(config, range(3)), f"/{stream('incident', server.namespace)}/_settings"
    pipeline = f"refuse-{server.namespace}"
    with connect(server) as client:
        with sending(config) as outputs:
            outputs.send(events[:1])
        spoil = {"set": {"field": "@timestamp", "value": "no date"}}
        client.request("PUT", f"/_ingest/pipeline/{pipeline}", {"processors": [spoil]})
        client.request("PUT", settings, {"index.default_pipeline": pipeline})
        with pytest.raises(InputError, match="rejected 2 events"), sending(config) as outputs:
            outputs.send(events[1:])
        path = rig.write_config(tmp_path / "site.yaml", output=config.output)
        assert main(["check", "-c", str(path), "--seconds", "1"]) == 1
        assert "2 events were rejected" in capsys.readouterr().out
        client.request("PUT", settings, {"index.default_pipeline": "_none"})
        client.request("DELETE", f"/_ingest/pipeline/{pipeline}")
    assert main(["check", "-c", str(path), "--seconds", "1", "--resend"]) == 0
    assert stored(server) == ids(events)


# It names each event only once `send` has returned.
WRITER = f"""
import itertools, sys
from corrobot.config import load
from corrobot.delivery import Outputs
from corrobot.ecs import Encoder
config = load(sys.argv[1])
with Outputs(config) as outputs:
    for number in itertools.count(int(sys.argv[2])):
        outputs.send([Encoder(config).test_alert({START} + number * {SECOND})])
        print(number, flush=True)
"""


def test_nothing_is_lost_or_doubled_by_kill_9(server, tmp_path):
    config, luck, taken = configured(server, tmp_path), random.Random(6), []
    path = rig.write_config(tmp_path / "site.yaml", output=config.output)
    for run in range(6):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, path, str(run * 10**6)], stdout=subprocess.PIPE
        ) as writer:
            taken += [int(writer.stdout.readline()) for _ in range(luck.randint(1, 300))]
            writer.kill()
            taken += [int(line) for line in writer.stdout if line.endswith(b"\n")]
    with sending(config):
        pass
    found = stored(server)
    assert len(found) == len(set(found)) <= len(taken) + 6
    assert set(ids(alerts(config, taken))) <= set(found)


class Moody:
    """Gives the answers that the real server gives only with its security plugin, or behind a proxy."""

    name = "the server"

    def __init__(self, *moods):
        self.moods, self.taken = list(moods), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def bulk(self, events):
        if sum(len(event.body) for event in events) > 5000:
            raise ServerError(413, "too large")
        if self.moods:
            raise self.moods.pop(0)
        self.taken += events
        return [Outcome(201)] * len(events)


def test_it_holds_on_401_and_5xx_and_splits_on_413(tmp_path, monkeypatch):
    client = Moody(
        *(ServerError(status, f"status {status}") for status in (401, 403, 400, 503, 0)), KeyError()
    )
    monkeypatch.setattr(module, "connect", lambda *_: client)
    config = configured(Elasticsearch(url="http://127.0.0.1"), tmp_path)
    events = alerts(config, range(40))
    with pytest.raises(InputError, match=r"^the server rejected 1 events$"), sending(config) as outputs:
        outputs.send(events[:1])
        rig.until(lambda: client.taken)
        outputs.send([replace(events[0], id="huge", body=bytes(6000)), *events[1:]])
    assert "Check api_key" in outputs.told[0][1] and ids(client.taken) == ids(events)


def test_a_hold_ends_when_another_process_has_sent_the_events(tmp_path, monkeypatch):
    client = Moody(*[ServerError(503, "status 503")] * 10_000)
    monkeypatch.setattr(module, "connect", lambda *_: client)
    config = configured(Elasticsearch(url="http://127.0.0.1"), tmp_path)
    events = alerts(config, range(2))
    with sending(config) as outputs, closing(Spool(config.output.spool, 10**6)) as other:
        outputs.send(events)
        rig.until(lambda: outputs.troubles.current)
        other.settle([event.id for event in events], {})
        rig.until(lambda: not outputs.troubles.current)


def test_a_spool_that_cannot_be_made_stops_the_start(tmp_path):
    config = configured(Elasticsearch(url="http://127.0.0.1:1"), tmp_path / "absent")
    with pytest.raises(InputError, match="a path that can be written"), Outputs(config):
        pass


def test_a_full_spool_drops_metrics_first_and_the_oldest_first(tmp_path):
    def events(kind, numbers):
        return [Event(f"{kind}{number}", "stream", kind, bytes(900)) for number in numbers]

    with closing(Spool(str(tmp_path / "spool"), 1_000_000)) as spool:
        assert not spool.add(events("alert", range(300)))
        assert set(spool.add(events("metric", range(2000)))) == {"metric"}
        waiting = spool.waiting(10_000)
        assert waiting[:300] == events("alert", range(300)) and waiting[-1].id == "metric1999"
        dropped = spool.add(events("alert", range(300, 2000)))
        assert Counter(event.kind for event in spool.waiting(10_000)) == {"alert": 2000 - dropped["alert"]}
        assert spool.count() == 2000 - dropped["alert"] > 700
    assert (tmp_path / "spool").stat().st_size < 4_000_000


def test_a_foreign_or_newer_file_is_left_alone(tmp_path):
    path = tmp_path / "spool"
    path.write_text("my notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        Spool(str(path), 10**6).count()
    assert path.read_text() == "my notes " * 100
    path.unlink()
    with closing(Spool(str(path), 10**6)) as spool:
        spool.count()
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="needs a newer Corrobot"):
        Spool(str(path), 10**6).count()


def test_the_file_survives_rotation_and_a_cut_line(tmp_path):
    path = tmp_path / "events.ndjson"
    path.write_bytes(b'{"cut')
    config = Config(output=Output(file=str(path)))
    first, second = alerts(config, range(2))
    with Outputs(config) as outputs:
        outputs.send([first])
        old = path.rename(tmp_path / "old")
        outputs.send([second])
    assert (old.read_bytes(), path.read_bytes()) == (b'{"cut\n' + first.body + b"\n", second.body + b"\n")
