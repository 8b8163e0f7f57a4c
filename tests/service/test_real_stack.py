"""The lab's robot on a real ROS stack, real Zeek and the real rosbridge_suite, into the real commands.

CORROBOT_ROSBRIDGE_ROS1 and CORROBOT_ROSBRIDGE_ROS2 are as the lab takes them, with rosbridge's command last.
That one must pass its arguments on, and put $ROSBRIDGE_PREFIX before the server's script.
These tests drive in real time, and take about three minutes for each ROS version.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import pytest

from corrobot.cli import main
from tests.lab.session import REAL_ROSBRIDGE
from tests.search_server import free_port, indexed, own_namespace
from tests.service import rig
from tests.service.certificates import make_certificates

ROOT = Path(__file__).resolve().parents[2]
# For ROS 2, whose rosapi needs message types that are built with the rest of a ROS installation.
TOPICS = {
    "/scan": "sensor_msgs/LaserScan",
    "/odom": "nav_msgs/Odometry",
    "/imu": "sensor_msgs/Imu",
    "/joint_states": "sensor_msgs/JointState",
    "/cmd_vel": "geometry_msgs/Twist",
}


@pytest.fixture(params=["ros1", "fastdds"])
def stack(request):
    if not os.environ.get(REAL_ROSBRIDGE[request.param]):
        pytest.skip(f"needs rosbridge_suite: {REAL_ROSBRIDGE[request.param]} is not set")
    return request.param


@contextmanager
def started(command, log, ending=signal.SIGKILL, **options):
    with log.open("a") as file:
        process = subprocess.Popen(
            list(map(str, command)), stdout=file, stderr=file, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, ending)
            process.send_signal(signal.SIGCONT)
        process.wait()


class Site:
    """A driving robot. Its rosbridge is started again whenever it is killed."""

    def __init__(self, folder, stack, exits):
        folder.mkdir()
        self.folder, self.stack, self.exits = folder, stack, exits
        self.bridge_port, self.zeek_port = free_port(), free_port()
        self._zeek = exits.enter_context(ExitStack())

    def drive(self, *scenario, tapped=True):
        """Without `tapped`, there is neither Zeek nor rosbridge."""
        variable = REAL_ROSBRIDGE[self.stack]
        *others, bridge = os.environ[variable].split(";")
        loop, labels, log = (self.folder / name for name in ("bridge.sh", "labels.json", "output.log"))
        loop.write_text(f"while :; do {bridge} & echo $! > {self.folder}/bridge.pid; wait; done")
        environment = os.environ | {variable: ";".join([*others, f"sh {loop}"])}
        ports = "--rosbridge-port", self.bridge_port, "--tap-port", self.zeek_port
        mode = ("serve", *ports) if tapped else ("record",)
        command = (
            sys.executable,
            "-m",
            "tests.lab",
            *mode,
            *scenario,
            "--stack",
            self.stack,
            "--out",
            self.folder,
        )
        lab = self.exits.enter_context(started(command, log, signal.SIGTERM, cwd=ROOT, env=environment))
        if tapped:
            rig.until((self.folder / "hosts/laptop").exists)
            lab.send_signal(signal.SIGSTOP)  # so that Zeek sees discovery
            self.start_zeek()
            lab.send_signal(signal.SIGCONT)
        rig.until(lambda: (labels.exists() and labels.stat().st_size) or lab.poll() is not None)
        assert lab.poll() is None, log.read_text()
        return json.loads(labels.read_text())

    def inside(self, host):
        return "nsenter", f"--net={self.folder}/hosts/{host}"

    def start_zeek(self):
        self._zeek.close()
        logs, log = self.folder / "zeek", self.folder / "zeek.log"
        logs.mkdir(exist_ok=True)
        log.write_text("")
        scripts = (
            ROOT / "zeek_scripts",
            ROOT / "zeek_scripts/feed.zeek",
            f"ROS::feed_port={self.zeek_port}/tcp",
        )
        self._zeek.enter_context(
            started([*self.inside("tap"), "zeek", "-C", "-i", "tap0", *scripts], log, cwd=logs)
        )
        rig.until(lambda: "listening on" in log.read_text())

    def kill_rosbridge(self):
        os.kill(int((self.folder / "bridge.pid").read_text()), signal.SIGKILL)

    def config(self, model, **more):
        robot = {
            "name": "rover",
            "rosbridge": f"ws://127.0.0.1:{self.bridge_port}",
            "hosts": ["10.77.0.1", "10.77.0.2"],
            "model": str(model),
            "topics": {} if self.stack == "ros1" else TOPICS,
        }
        zeek = {"url": f"ws://127.0.0.1:{self.zeek_port}", "logs": "zeek"}
        return rig.write_config(self.folder / "corrobot.yaml", robots=[robot], zeek=zeek, **more)


def alerts(events):
    return [event for event in events if event["event"]["kind"] == "alert" and "pattern" in event["corrobot"]]


def moment(event):
    return datetime.fromisoformat(event["@timestamp"]).timestamp()


def detected(folder, config, capfd):
    capfd.readouterr()
    assert main(["detect", str(folder), "-c", str(config)]) == 0
    return alerts(map(json.loads, capfd.readouterr().out.splitlines()))


@pytest.mark.skipif(not shutil.which("zeek"), reason="needs Zeek")
def test_a_live_attack_reaches_the_server_and_restarts_heal(stack, tmp_path, opensearch_url, capfd):
    model = tmp_path / "rover.model"
    with ExitStack() as exits:
        site = Site(tmp_path / "normal", stack, exits)
        site.drive("normal", "--seconds", 300)
        arguments = "-c", site.config(model), "--out", tmp_path / "baseline", "--minutes", 1.2
        with rig.running(tmp_path / "baseline.log", "record", *arguments) as recorder:
            assert recorder.process.wait(300) == 0, recorder.log()
    assert main(["train", str(tmp_path / "baseline/rover"), "--model", str(model)]) == 0

    with ExitStack() as exits:
        server = exits.enter_context(own_namespace(opensearch_url, opensearch=True))
        site = Site(tmp_path / "attacked", stack, exits)
        config = site.config(model, output={"elasticsearch": server})
        watch = exits.enter_context(
            rig.running(tmp_path / "watch.log", "watch", "-c", config, "--record", tmp_path / "watched")
        )
        recorder = exits.enter_context(
            rig.running(tmp_path / "record.log", "record", "-c", config, "--out", tmp_path / "recorded")
        )
        watch.wait_for("guarding 1 robots")
        labels = site.drive("false_obstacle", "--seconds", 300, "--onset", 25, "--duration", 10, "--seed", 1)
        (attack,) = labels["attacks"]

        def corroborated():
            time.sleep(0.5)
            shares = [(alert, alert["corrobot"]["share"]) for alert in alerts(indexed(server))]
            return [alert for alert, share in shares if share.get("lidar") and share.get("network")]

        found = rig.until(corroborated)[0]
        assert attack["start"] <= moment(found) <= attack["end"] + 2
        assert found["event"]["severity"] >= 47
        assert found["corrobot"]["pattern"] in attack["pattern"]
        assert found["source"]["mac"].lower().replace("-", ":") == attack["attacker"]["mac"]

        rig.until(
            lambda: (
                time.sleep(1)
                or any(
                    e["event"]["action"] == "incident-closed" and moment(e) > attack["end"]
                    for e in indexed(server)
                )
            )
        )
        restarted = time.time()
        for restart, figure in (
            (site.kill_rosbridge, "messages_total"),
            (site.start_zeek, "zeek_records_total"),
        ):
            restart()
            before = watch.metrics()[figure]
            rig.until(
                lambda figure=figure, before=before: watch.metrics()[figure] > before + 150 or time.sleep(0.5)
            )
        assert watch.metrics()["connections_total"] >= 2
        time.sleep(15)  # longer than the detector takes to miss a sensor
        rig.until(lambda: watch.health()["robots"]["rover"]["state"] == "healthy")
        assert watch.metrics()["refused_total"] == 0
        assert watch.stop() == recorder.stop() == 0
        live = alerts(indexed(server))

    assert [
        a["event"]["reason"]
        for a in live
        if moment(a) > restarted and a["corrobot"]["pattern"] != "silent_while_moving"
    ] == []
    to_stdout = site.config(model)
    assert [a["event"]["id"] for a in detected(tmp_path / "watched", to_stdout, capfd)] == [
        a["event"]["id"] for a in live
    ]
    # A second client's messages arrive at other moments, so its alerts have other ids.
    apart, live = (
        [alert for alert in each if attack["start"] < moment(alert) < restarted]
        for each in (detected(tmp_path / "recorded", to_stdout, capfd), live)
    )
    assert len({a["corrobot"]["incident"]["id"] for a in apart}) == len(
        {a["corrobot"]["incident"]["id"] for a in live}
    )
    assert max(a["event"]["severity"] for a in apart) == max(a["event"]["severity"] for a in live)
    assert abs(moment(apart[0]) - moment(live[0])) < 1


# It publishes a marked command through the bridge, and says whether that came back as a subscriber's copy.
ECHO = """
import json, time
from websockets.sync.client import connect
with connect("ws://127.0.0.1:9090", proxy=None) as bridge:
    topic = {"topic": "/cmd_vel", "type": "geometry_msgs/Twist"}
    bridge.send(json.dumps({"op": "subscribe", **topic}))
    bridge.send(json.dumps({"op": "advertise", **topic}))
    for _ in range(40):
        bridge.send(json.dumps({"op": "publish", **topic, "msg": {"linear": {"z": 7.0}}}))
        time.sleep(0.1)
    print(any(json.loads(bridge.recv(60))["msg"]["linear"]["z"] == 7 for _ in range(25)))
"""


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs rosbridge_suite behind nginx")
@pytest.mark.parametrize("shipped", [True, False], ids=["shipped", "stock"])
def test_the_shipped_set_up_only_listens_and_check_tells_it_from_a_stock_one(stack, shipped, tmp_path):
    deploy, log = ROOT / "deploy/rosbridge", tmp_path / "servers.log"
    tls = make_certificates(tmp_path)
    block = (
        (deploy / "nginx.conf")
        .read_text()
        .replace("/etc/corrobot", str(tmp_path))
        .replace("clients-ca", "ca")
    )
    folders = " ".join(
        f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {folders}\n{block} }}"
    )
    environment = os.environ | {
        "ROS_MASTER_URI": "http://10.77.0.2:11311",
        "ROS_IP": "10.77.0.2",
        "ROS_HOME": str(tmp_path),
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
        "ROSBRIDGE_PREFIX": str(deploy / "listen_only.py") if shipped else "",
    }
    with ExitStack() as exits:
        site = Site(tmp_path / "lab", stack, exits)
        site.drive("normal", "--seconds", 300, tapped=False)
        inside = site.inside("autonomy")
        options = ["--ros-args", "--params-file", deploy / "ros2.yaml"] if shipped and stack != "ros1" else []
        if shipped and stack == "ros1":
            subprocess.run([*inside, "rosparam", "load", deploy / "ros1.yaml"], env=environment, check=True)
        *others, bridge = map(shlex.split, os.environ[REAL_ROSBRIDGE[stack]].split(";"))
        for command in (*others, bridge + options):
            exits.enter_context(started([*inside, *command], log, env=environment))
        exits.enter_context(started([*inside, "nginx", "-c", tmp_path / "nginx.conf"], log))
        rig.until(lambda: "server started" in log.read_text() or time.sleep(0.2))

        def check(**access):
            robot = {"name": "rover", "topics": {} if stack == "ros1" else TOPICS, **access}
            config = rig.write_config(tmp_path / "corrobot.yaml", robots=[robot])
            command = *inside, sys.executable, "-m", "corrobot", "check", "-c", config
            return subprocess.run(command, capture_output=True, text=True, timeout=rig.PATIENCE).stdout

        access = (
            {"rosbridge": "wss://127.0.0.1:9443", "tls": tls}
            if shipped
            else {"rosbridge": "ws://127.0.0.1:9090"}
        )
        report = rig.until(lambda: "FAIL" not in (text := check(**access)) and text)
        print(report)
        assert "/scan: about" in report and "/odom: about" in report
        assert ("closed to strangers" in report) == shipped
        for concern in ("no topics_glob", "not to be listen-only", "asks for no certificate"):
            assert (concern in report) != shipped
        if shipped:
            assert "HTTP 400" in check(rosbridge=access["rosbridge"], tls={"ca_file": tls["ca_file"]})
        knock = "import socket; socket.create_connection(('10.77.0.2', 9090), 60)"
        from_afar = subprocess.run([*site.inside("laptop"), sys.executable, "-c", knock], capture_output=True)
        assert (b"ConnectionRefusedError" in from_afar.stderr) == shipped
        echo = subprocess.run(
            [*inside, sys.executable, "-c", ECHO], capture_output=True, text=True, timeout=rig.PATIENCE
        )
        assert echo.stdout.strip() == str(not shipped), echo.stderr
