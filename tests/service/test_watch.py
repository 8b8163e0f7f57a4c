"""The commands as a user runs them, against the lab's stand-in for rosbridge and the real search server."""

import asyncio
import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace
from websockets.asyncio.server import broadcast, serve

from corrobot.cli import main
from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND, Odometry, Scan
from corrobot.collectors.traffic import Flow, Notice, NoticeKind
from corrobot.collectors.zeek import LogWriter
from corrobot.config import load
from corrobot.delivery.spool import Spool
from corrobot.ecs import Encoder
from corrobot.service.checks.robots import _rate
from tests.lab.rosbridge import StandIn
from tests.search_server import free_port, indexed, own_namespace, translating_proxy
from tests.service import rig
from tests.service.test_frames import ODOM, SCAN, edited

ROOT = Path(__file__).resolve().parents[2]
RUBBISH = ["{", b"\x81" * 999, rig.frame(ODOM).replace("0.5", "NaN"), edited(SCAN, range_min=1e30)]


class Site:
    """On its own thread: a robot that drives once it is listened to, a hostile one, and Zeek's socket."""

    def __init__(self, drive):
        self.bridge, self.blinding, self.ended = StandIn(), False, False
        self._drive, self._ready, self._zeeks = drive, threading.Event(), []

    async def serve(self):
        self.loop = asyncio.get_running_loop()
        for topic in ("/scan", "/odom"):
            self.bridge.advertise(topic)
        async with self.bridge.serve(), serve(self._attend, "127.0.0.1", 0, close_timeout=0.1) as others:
            self.url = f"ws://127.0.0.1:{others.sockets[0].getsockname()[1]}"
            driving = asyncio.create_task(self._move())
            self._ready.set()
            while not self.ended:
                await asyncio.sleep(0.05)
            driving.cancel()

    async def _move(self):
        while not self.bridge.subscribers("/odom"):
            await asyncio.sleep(0.01)
        began = time.monotonic()
        for record in self._drive:
            await asyncio.sleep(began + (record.time - self._drive[0].time) / SECOND - time.monotonic())
            self.bridge.publish(rig.blinded(record) if self.blinding and isinstance(record, Scan) else record)

    async def _attend(self, client):
        await client.recv()
        if client.request.path == "/hostile":
            while "/odom" not in await client.recv():
                pass
            for payload in RUBBISH:
                await client.send(payload)
        else:
            await client.send('{"type": "ack"}')
            self._zeeks.append(client)
        await client.wait_closed()

    def report(self, record, identity):
        self.loop.call_soon_threadsafe(broadcast, self._zeeks, rig.zeek_frame(record, identity))


@pytest.fixture
def site(drive):
    site = Site(drive)
    thread = threading.Thread(target=asyncio.run, args=(site.serve(),))
    thread.start()
    assert site._ready.wait(rig.PATIENCE)
    yield site
    site.ended = True
    thread.join()


@pytest.fixture
def server(opensearch_url):
    with own_namespace(opensearch_url, opensearch=True) as server:
        yield server


def shutdown_call(source, destination):
    flow, now = Flow(source=source, destination=destination, transport="tcp"), time.time_ns()
    keys = {"kind": NoticeKind.SHUTDOWN_CALL, "message": "A node was told to shut down"}
    return Notice(time=now, seen=now, flow=flow, protocol="xmlrpc", **keys)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines(keepends=True) if line.endswith("\n")]


def incidents(events, robot=None):
    alerts = [
        event for event in events if event["event"]["kind"] == "alert" and "incident" in event["corrobot"]
    ]
    return [alert for alert in alerts if robot in (None, alert["host"]["name"])]


def ids(events):
    return sorted(event["event"]["id"] for event in events)


def test_a_fleet_is_guarded_reloaded_and_stopped(site, server, model_file, tmp_path, capfd):
    rover = {
        "name": "rover",
        "rosbridge": site.bridge.url,
        "hosts": [rig.subnet(0)],
        "model": str(model_file),
    }
    hostile = rover | {"name": "hostile", "rosbridge": f"{site.url}/hostile", "hosts": [rig.subnet(1)]}
    settings = {"zeek": {"url": site.url}, "output": {"file": "events.ndjson", "elasticsearch": server}}
    config, events = (
        rig.write_config(tmp_path / "site.yaml", robots=[rover], **settings),
        tmp_path / "events.ndjson",
    )
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        rig.running(
            tmp_path / "log",
            *("watch", "-c", config, "--record", tmp_path / "saved"),
            prefix=("env", f"NOTIFY_SOCKET=@{server.namespace}"),
        ) as watch,
    ):
        systemd.bind(f"\0{server.namespace}")
        systemd.settimeout(rig.PATIENCE)
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        watch.wait_for("rover: connected")

        config.write_text("robots: [")
        watch.process.send_signal(signal.SIGHUP)
        watch.wait_for("the old config stays in force")
        rig.write_config(config, robots=[rover, hostile], **settings)
        watch.process.send_signal(signal.SIGHUP)
        watch.wait_for("refusing frames from hostile")
        rig.until(lambda: watch.metrics("hostile")["refused_total"] == len(RUBBISH))
        rig.until(lambda: watch.metrics("rover")["messages_total"] > 90)
        assert watch.metrics("rover")["connections_total"] == 1
        assert watch.health()["robots"]["rover"]["connected"]

        site.blinding = True
        site.report(shutdown_call("10.66.0.1", "10.66.0.2"), "row")
        rig.until(lambda: incidents(read(events), "unassigned"))
        rig.until(lambda: any(alert["event"]["severity"] >= 47 for alert in incidents(read(events), "rover")))
        assert watch.stop() == 0

    assert ids(indexed(server)) == ids(read(events))
    assert incidents(read(events), "rover")[-1]["corrobot"]["pattern"] == "blinded_sensor"
    assert {"started", "heartbeat", "reload_failed", "reloaded", "stopped"} <= {
        e["event"]["action"] for e in read(events)
    }
    assert {request["op"] for request in site.bridge.requests} <= {"subscribe", "unsubscribe", "call_service"}
    assert "Traceback" not in watch.log()

    capfd.readouterr()
    assert (
        main(
            ["detect", str(tmp_path / "saved"), "-c", str(rig.write_config(config, robots=[rover, hostile]))]
        )
        == 0
    )
    assert ids(incidents(map(json.loads, capfd.readouterr().out.splitlines()))) == ids(
        incidents(read(events))
    )


def test_an_alert_outlasts_a_dead_server_and_kill_9(server, tmp_path):
    port, events = free_port(), tmp_path / "events.ndjson"
    (tmp_path / "zeek").mkdir()
    output = {
        "file": "events.ndjson",
        "elasticsearch": replace(server, url=f"http://127.0.0.1:{port}", api_key="hunter2"),
    }
    config = rig.write_config(tmp_path / "site.yaml", zeek={"logs": "zeek"}, output=output)
    with (
        rig.running(tmp_path / "first.log", "watch", "-c", config) as first,
        LogWriter(tmp_path / "zeek") as logs,
    ):
        first.wait_for("Zeek's logs: up")
        logs.write(shutdown_call("10.66.0.1", "10.66.0.2"))
        raised = rig.until(lambda: incidents(read(events)))
        first.wait_for("events wait in the spool")
        assert first.get("/health")[0] == 503 and first.metrics()["events_waiting"] > 0
        first.stop(signal.SIGKILL)
    with (
        translating_proxy(server.url, port),
        rig.running(tmp_path / "second.log", "watch", "-c", config) as second,
    ):
        rig.until(lambda: second.metrics()["events_stored_total"] and not second.metrics()["events_waiting"])
        assert second.get("/health")[0] == 200
        assert second.stop() == 0
    assert ids(incidents(indexed(server))) == ids(raised)
    assert "hunter2" not in first.log() + second.log() + events.read_text()


def test_a_lost_uplink_and_a_lost_zeek_are_one_alert_each(tmp_path):
    url, events = f"ws://127.0.0.1:{free_port()}", tmp_path / "events.ndjson"
    robots = [{"name": f"r{n}", "rosbridge": url} for n in range(20)]
    config = rig.write_config(
        tmp_path / "site.yaml", robots=robots, zeek={"url": url}, output={"file": str(events)}
    )
    with rig.running(tmp_path / "log", "watch", "-c", config) as watch:
        watch.wait_for("cannot read Zeek's socket")
        watch.wait_for("blind. Nothing arrives", times=20)
        assert watch.health()["status"] == "degraded" and watch.metrics()["robot_blind"] == 20
        assert watch.stop() == 0
    alerts = [event["event"] for event in read(events) if event["event"]["kind"] == "alert"]
    assert sorted(alert["action"] for alert in alerts) == ["uplink_lost", "zeek_lost"]
    assert (
        len(
            {event["corrobot"]["health"]["outage"] for event in read(events) if "health" in event["corrobot"]}
        )
        == 1
    )


@contextmanager
def small_disk(folder):
    """Yields a command prefix under which `folder` holds 1 MB, and the way to it from outside."""
    folder.mkdir()
    script = f"mount -t tmpfs -o size=1m none '{folder}' && echo && exec cat"
    with subprocess.Popen(
        ["unshare", "-Urm", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline()
        yield (
            ("nsenter", "-U", "-m", "--preserve-credentials", "-t", str(holder.pid)),
            Path(f"/proc/{holder.pid}/root{folder}"),
        )


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.parametrize("when", ["while it runs", "before its first start", "before a restart"])
def test_a_full_disk_is_reported_and_corrupts_nothing(server, tmp_path, when):
    (tmp_path / "zeek").mkdir()
    output = {"file": "disk/events.ndjson", "spool": "disk/spool", "elasticsearch": server}
    robots = [{"name": f"r{n}", "hosts": [f"10.0.0.{n}"]} for n in range(10)]
    config = rig.write_config(tmp_path / "site.yaml", robots=robots, zeek={"logs": "zeek"}, output=output)
    with ExitStack() as stack:
        inside, disk = stack.enter_context(small_disk(tmp_path / "disk"))
        if when == "before a restart":
            with closing(Spool(str(tmp_path / "old"), 10**6)) as old:
                old.add([Encoder(load(config)).test_alert(time.time_ns())])
            shutil.copy(tmp_path / "old", disk / "spool")
        if when != "while it runs":
            fill(disk)
        watch = stack.enter_context(rig.running(tmp_path / "log", "watch", "-c", config, prefix=inside))
        logs = stack.enter_context(LogWriter(tmp_path / "zeek"))
        watch.wait_for("Zeek's logs: up")
        fill(disk)
        for n in range(10):
            logs.write(shutdown_call("10.66.0.1", f"10.0.0.{n}"))
        rig.until(lambda: len(incidents(indexed(server))) == 10)
        rig.until(lambda: "disk_full" in {event["event"]["action"] for event in indexed(server)})
        assert watch.health()["status"] == "failing"
        (disk / "filler").unlink()
        rig.until(lambda: len(incidents(read(disk / "events.ndjson"))) == 10)
        rig.until(lambda: "disk_full" not in watch.health()["troubles"])
        if when == "before a restart":
            rig.until(lambda: "test-alert" in {event["event"]["action"] for event in indexed(server)})
        assert watch.stop() == 0
        assert ids(incidents(read(disk / "events.ndjson"))) == ids(incidents(indexed(server)))
        with closing(sqlite3.connect(shutil.copy(disk / "spool", tmp_path / "copy"))) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_record_saves_a_folder_that_reads_back(site, tmp_path):
    robots = [{"name": "rover 1", "rosbridge": site.bridge.url, "model": "not-yet.model"}]
    config = rig.write_config(tmp_path / "site.yaml", robots=robots, zeek={"url": site.url})
    with rig.running(tmp_path / "log", "record", "-c", config, "--out", tmp_path / "out") as recorder:
        recorder.wait_for("Zeek's socket: up")
        site.report(rig.slices(time.time_ns())[0], "row")
        rig.until(
            lambda: (
                (tmp_path / "out/rover 1/zeek").exists()
                and (tmp_path / "out/rover 1/telemetry.mcap").exists()
            )
        )
        assert recorder.stop(signal.SIGINT) == 0
    records = [record for run in open_runs([tmp_path / "out"]) for record in run.records()]
    telemetry = sum(isinstance(record, Scan | Odometry) for record in records)
    assert f"rover 1: {telemetry} messages, {len(records) - telemetry} traffic records" in recorder.log()
    assert main(["record", "-c", str(config), "--out", str(tmp_path / "out")]) == 1


def test_check_says_what_to_mend(site, server, model_file, tmp_path, capsys):
    robots = [
        {"name": "good", "rosbridge": site.bridge.url, "model": str(model_file)},
        {"name": "renamed", "rosbridge": site.bridge.url, "topics": {"/laser": "sensor_msgs/LaserScan"}},
        {"name": "off", "rosbridge": f"ws://127.0.0.1:{free_port()}", "model": "absent.model"},
    ]
    settings = {
        "zeek": {"url": site.url, "logs": "nowhere"},
        "output": {"elasticsearch": server, "file": "no/file"},
    }
    kibana = {"url": f"http://127.0.0.1:{free_port()}", "api_key": "${NOT_SET_ANYWHERE}"}
    config = rig.write_config(tmp_path / "site.yaml", robots=robots, kibana=kibana, **settings)
    assert main(["check", "-c", str(config), "--seconds", "2"]) == 1
    lines = capsys.readouterr().out.splitlines()
    for start, part in (
        ("ok    good: /scan", "Hz"),
        ("warn  good:", "anyone who reaches it is let in"),
        ("FAIL  renamed: /laser", "nothing in 2 s"),
        ("warn  renamed:", "/scan: sensor_msgs/msg/LaserScan"),
        ("FAIL  off: model", "absent.model: No such file"),
        ("FAIL  off:", "is rosbridge running there?"),
        ("ok    zeek: socket", ""),
        ("FAIL  zeek: logs", "nowhere"),
        ("FAIL  file:", "cannot be written"),
        ("ok    server:", "templates are installed"),
        ("warn  kibana:", "NOT_SET_ANYWHERE"),
    ):
        assert any(line.startswith(start) and part in line for line in lines), (start, part, lines)
    assert {request["op"] for request in site.bridge.requests} <= {"subscribe", "unsubscribe", "call_service"}
    assert not indexed(server)

    rig.write_config(config, output={"elasticsearch": server})
    assert main(["check", "-c", str(config), "--seconds", "1", "--test-alert"]) == 0
    assert [event["event"]["action"] for event in indexed(server)] == ["test-alert"]


def test_check_gives_a_topics_rate_however_long_it_was_heard():
    times = range(0, 13 * SECOND, SECOND // 200)
    assert [_rate(times), _rate(times[::20]), _rate(times[:1])] == [
        "about 200 Hz",
        "about 10 Hz",
        "one message",
    ]


def test_systemd_accepts_the_unit(tmp_path):
    unit = (
        (ROOT / "deploy/corrobot.service")
        .read_text()
        .replace("/opt/corrobot/bin", str(Path(sys.executable).parent))
    )
    (tmp_path / "corrobot.service").write_text(unit)
    result = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "corrobot.service"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "corrobot.service" not in result.stderr, result.stderr
