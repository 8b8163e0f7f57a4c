"""Record tests/zeek/captures anew from real stacks: `python -m tests.zeek.record [NAME...]`, as root.

Beside what the lab needs, it takes Debian's cyclonedds-tools, libroscpp-dev and libstd-msgs-dev,
rosbridge_suite for ROS 1 as `rosbridge-ros1`, and in ZENOH_PYTHON a Python with eclipse-zenoh.
"""

import lzma
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.lab.network import TAP_INTERFACE, Network
from tests.lab.processes import PYTHONS, kill
from tests.zeek.stacks.security import cyclone_settings

HERE = Path(__file__).parent
LAB_RUNS = {
    "false_obstacle": ("ros1", "cyclone", "fastdds"),
    "node_killed": ("ros1", "fastdds"),
    "enumeration": ("ros1", "fastdds"),
    "discovery_flood": ("cyclone",),
    "parameter_changed": ("cyclone", "fastdds"),
}


class Stage:
    def __init__(self, folder):
        self.folder, self.net, self.started = folder, Network("main"), []
        self.master = self.net.autonomy.address

    def start(self, host, *command, **settings):
        settings = {
            "ROS_MASTER_URI": f"http://{self.master}:11311/",
            "ROS_IP": getattr(host, "address", ""),
            "ROS_HOME": str(self.folder),
            "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
        } | settings
        words = map(str, command)
        self.started.append(host.start(*words, env=os.environ | settings, stdout=subprocess.DEVNULL))
        return self.started[-1]

    def ros1(self, host, *arguments, **settings):
        return self.start(host, PYTHONS["ros1"], HERE / "stacks/ros1.py", *arguments, **settings)

    def ros2(self, host, *arguments, **settings):
        return self.start(host, PYTHONS["fastdds"], HERE / "stacks/ros2.py", *arguments, **settings)

    def start_master(self, **settings):
        self.start(self.net.autonomy, PYTHONS["ros1"], "/usr/bin/rosmaster", "--core", **settings)
        self.await_port(11311)

    def await_port(self, port):
        script = f"until ss -Hltn sport = {port} | grep -q .; do sleep 0.3; done"
        self.start(self.net.autonomy, "sh", "-c", script).wait(60)

    def enable_ipv6(self):
        for host in self.net.sensor, self.net.autonomy:
            host.run("sh", "-c", "echo 0 > /proc/sys/net/ipv6/conf/eth0/disable_ipv6")
            host.run("ip", "address", "add", f"fd77::{host.address[-1]}/64", "dev", "eth0", "nodad")
        time.sleep(2)

    def ddsperf(self, sub, pub, size):
        common = "ddsperf", "-i", 7, "-T", "KS"
        self.start(self.net.autonomy, *common, "-D", 30, "sub", CYCLONEDDS_URI=sub)
        self.start(self.net.sensor, *common, "-D", 4, "pub", "25Hz", "size", size, CYCLONEDDS_URI=pub).wait(
            60
        )


def ros1_healthy(stage):
    """Two subscribers, a service, parameters, a look with rosnode, and a restart over a running node."""
    net = stage.net
    stage.start_master()
    talker = stage.ros1(net.sensor, "talker", "talker", 5, LISTENERS="2")
    stage.ros1(net.autonomy, "listener", "navigator", 60)
    stage.ros1(net.laptop, "listener", "viewer", 60)
    stage.ros1(net.laptop, "operator", "operator", 0).wait(60)
    stage.start(net.laptop, PYTHONS["ros1"], "/usr/bin/rosnode", "info", "/navigator").wait(60)
    talker.wait(60)
    stage.ros1(net.laptop, "listener", "viewer", 1).wait(60)


def ros1_takeover(stage):
    stage.start_master()
    stage.ros1(stage.net.autonomy, "listener", "navigator", 60)
    stage.ros1(stage.net.sensor, "talker", "talker", 30)
    time.sleep(6)
    stage.ros1(stage.net.attacker, "talker", "talker", 2).wait(60)


def ros1_ipv6(stage):
    stage.enable_ipv6()
    stage.master = "[fd77::2]"
    stage.start_master(ROS_IPV6="on", ROS_IP="fd77::2")
    stage.ros1(stage.net.autonomy, "listener", "navigator", 60, ROS_IPV6="on", ROS_IP="fd77::2")
    stage.ros1(stage.net.sensor, "talker", "talker", 2, ROS_IPV6="on", ROS_IP="fd77::1").wait(30)


def udpros(stage):
    libraries = "-lroscpp", "-lrosconsole", "-lrostime", "-lroscpp_serialization"
    subprocess.run(["g++", HERE / "stacks/udpros.cpp", "-o", stage.folder / "udpros", *libraries], check=True)
    stage.start_master()
    stage.start(stage.net.sensor, stage.folder / "udpros", "talker")
    stage.ros1(stage.net.autonomy, "udp_listener", "by_hand", 2)
    stage.start(stage.net.laptop, stage.folder / "udpros", "listener").wait(60)


def rosbridge(stage):
    """A plain session on an unusual port, a compressed one, and one under TLS."""
    net, key, certificate = stage.net, stage.folder / "key", stage.folder / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=robot"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    stage.start_master()
    for url, options, extension in (
        ("ws://10.77.0.2:8123", ["--port", 8123], []),
        ("ws://10.77.0.2:9090", ["--port", 9090, "_use_compression:=true"], ["deflate"]),
        ("wss://10.77.0.2:9090", ["--port", 9090, f"_certfile:={certificate}", f"_keyfile:={key}"], []),
    ):
        bridge = stage.start(net.autonomy, "rosbridge-ros1", "--address", net.autonomy.address, *options)
        stage.await_port(options[1])
        stage.start(net.laptop, sys.executable, HERE / "stacks/console.py", url, *extension).wait(60)
        kill(bridge)


def fastdds_server(stage):
    """Discovery through a server, which at the end disposes of a listener that was killed."""
    net, server = stage.net, Path(PYTHONS["fastdds"]).with_name("fast-discovery-server")
    # 42 is its command for a plain server.
    libraries = f"{server.parents[1]}/lib:{next(server.parents[1].rglob('ros_fastdds.libs'))}"
    stage.start(net.laptop, server, 42, "-l", net.laptop.address, "-p", 11811, LD_LIBRARY_PATH=libraries)
    client = {"ROS_DISCOVERY_SERVER": f"{net.laptop.address}:11811"}
    listener = stage.ros2(net.autonomy, "listener", 120, **client)
    stage.ros2(net.sensor, "talker", 3, **client).wait(100)
    kill(listener)
    stage.ros2(net.attacker, "listener", 25, **client).wait(60)


def fastdds_takeover(stage):
    stage.ros2(stage.net.autonomy, "listener", 120)
    talker = stage.ros2(stage.net.sensor, "talker", 20)
    time.sleep(11)
    stage.ros2(stage.net.attacker, "talker", 7).wait(60)
    talker.wait(60)


def fastdds_two_interfaces(stage):
    """The talker's host is on the network twice."""
    net = stage.net
    net.tap.run("ip", "link", "add", "second", "type", "veth", "peer", "eth1", "netns", net.sensor.path)
    net.tap.run("ip", "link", "set", "second", "master", TAP_INTERFACE, "up")
    net.sensor.run("ip", "address", "add", "10.77.0.101/24", "dev", "eth1")
    net.sensor.run("ip", "link", "set", "eth1", "up")
    profile = stage.folder / "profile.xml"
    profile.write_text(
        """<profiles xmlns="http://www.eprosima.com"><transport_descriptors><transport_descriptor>
        <transport_id>both</transport_id><type>UDPv4</type><interfaceWhiteList><address>10.77.0.1</address>
        <address>10.77.0.101</address></interfaceWhiteList></transport_descriptor></transport_descriptors>
        <participant profile_name="p" is_default_profile="true"><rtps><userTransports>
        <transport_id>both</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
        </rtps></participant></profiles>"""
    )
    stage.ros2(net.autonomy, "listener", 120)
    stage.ros2(net.sensor, "talker", 5, FASTDDS_DEFAULT_PROFILES_FILE=str(profile)).wait(60)


def cyclone_ipv6(stage):
    """In domain 7, with fragments so small that discovery needs several, on a link that loses a tenth."""
    stage.enable_ipv6()
    stage.net.lose_packets(10)
    settings = "<General><Transport>udp6</Transport><FragmentSize>128B</FragmentSize>"
    settings += "<MaxMessageSize>1400B</MaxMessageSize></General>"
    stage.ddsperf(settings, settings, 100)


def cyclone_clouds(stage):
    stage.ddsperf("", "", 100_000)


def secure(rtps, metadata, data, stage):
    sub, pub = (cyclone_settings(stage.folder, name, rtps, metadata, data) for name in ("sub", "pub"))
    stage.ddsperf(sub, pub, 100)


def zenoh(stage):
    code = "import time, zenoh; s = zenoh.open(zenoh.Config()); time.sleep(3); s.put('a', 'b'); s.close()"
    stage.start(stage.net.sensor, os.environ["ZENOH_PYTHON"], "-c", code)
    stage.start(stage.net.autonomy, os.environ["ZENOH_PYTHON"], "-c", code).wait(60)


def staged(scene, folder):
    stage = Stage(folder)
    options = "-i", TAP_INTERFACE, "-Z", "root", "-B", 16384, "-U", "-w", folder / "wire.pcap"
    capture = stage.start(stage.net.tap, "tcpdump", *options)
    while not (folder / "wire.pcap").exists():
        time.sleep(0.1)
    try:
        scene(stage)
        time.sleep(1.5)
    finally:
        capture.terminate()
        capture.wait()
        for process in stage.started:
            kill(process)


def in_lab(scenario, stack, folder):
    run = f"record {scenario} --stack {stack} --seconds 8 --onset 2 --duration 6"
    subprocess.run([sys.executable, "-m", "tests.lab", *run.split(), "--out", folder], check=True)


SCENES = (ros1_healthy, ros1_takeover, ros1_ipv6, udpros, rosbridge, zenoh)
SCENES += (fastdds_server, fastdds_takeover, fastdds_two_interfaces, cyclone_ipv6, cyclone_clouds)
CAPTURES = {
    **{scene.__name__: partial(staged, scene) for scene in SCENES},
    "secure_datagrams": partial(staged, partial(secure, "ENCRYPT", "NONE", "NONE")),
    "secure_submessages": partial(staged, partial(secure, "SIGN", "ENCRYPT", "NONE")),
    "secure_payloads": partial(staged, partial(secure, "SIGN", "SIGN", "ENCRYPT")),
    **{f"{stack}_{run}": partial(in_lab, run, stack) for run, stacks in LAB_RUNS.items() for stack in stacks},
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CAPTURES:
        with tempfile.TemporaryDirectory() as scratch:
            CAPTURES[name](Path(scratch))
            packed = lzma.compress((Path(scratch) / "wire.pcap").read_bytes(), preset=9)
        (HERE / f"captures/{name}.pcap.xz").write_bytes(packed)
        print(f"{name}: {len(packed) // 1000} KB", flush=True)
