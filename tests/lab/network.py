"""Hosts on a switch, in network namespaces that have no route out.

The namespaces have no names. They last only while the lab or one of its children does, and each child
dies with the lab, so not even SIGKILL leaves anything behind.
"""

import ctypes
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)
_OWN = "/proc/thread-self/ns/net"
NUMBERS = {"sensor": 1, "autonomy": 2, "laptop": 20, "attacker": 66}
TAP_INTERFACE = "tap0"


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), "the lab cannot make network namespaces; it needs root")


class Namespace:
    """Always a new one: there is no way to aim the lab at a network that it did not make."""

    def __init__(self):
        with _returning():
            _check(_libc.unshare(_CLONE_NEWNET))
            self._fd = os.open(_OWN, os.O_RDONLY)
            Path("/proc/sys/net/ipv4/ip_forward").write_text("0")
            if (ipv6 := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
                ipv6.write_text("1")
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"

    def move_in(self):
        """For the calling thread, and all that it starts."""
        _check(_libc.setns(self._fd, _CLONE_NEWNET))

    @contextmanager
    def entered(self):
        """Never await inside: other tasks would run in here too."""
        with _returning():
            self.move_in()
            yield

    def socket(self, *kind) -> socket.socket:
        with self.entered():
            made = socket.socket(*kind)
        made.setblocking(False)
        return made

    def start(self, *command, **options) -> subprocess.Popen:
        """In its own process group, so that Ctrl-C reaches only the lab, which ends things in order."""
        with self.entered():
            return subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                stdin=subprocess.DEVNULL,
                process_group=0,
                **options,
            )

    def run(self, *command, script: str | None = None):
        with self.entered():
            subprocess.run(command, input=script, text=True, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def _returning():
    home = os.open(_OWN, os.O_RDONLY)
    try:
        yield
    finally:
        _libc.setns(home, _CLONE_NEWNET)
        os.close(home)


class Host(Namespace):
    def __init__(self, name: str, switch: Namespace):
        super().__init__()
        self.name = name
        self.address, self.mac = f"10.77.0.{NUMBERS[name]}", f"02:77:00:00:00:{NUMBERS[name]:02x}"
        switch.run(
            *("ip", "-batch", "-"),
            script=f"link add name {name} type veth peer name eth0 address {self.mac} netns {self.path}\n"
            f"link set dev {name} master {TAP_INTERFACE} up\n",
        )
        self.run(
            *("ip", "-batch", "-"),
            script=f"link set lo up\naddress add {self.address}/24 dev eth0\nlink set eth0 up\n"
            "route add 224.0.0.0/4 dev eth0\n",
        )
        # With offloading, veth would carry 59 KB frames with wrong checksums, as no real switch does.
        self.run("ethtool", "-K", "eth0", "tx", "off", "tso", "off", "gso", "off")


class Network:
    """The tap is the switch's own interface, which mirrors every port."""

    def __init__(self, layout: str):
        self.tap = Namespace()
        self.tap.run(
            *("ip", "-batch", "-"),
            script=f"link set lo up\nlink add {TAP_INTERFACE} type bridge mcast_snooping 0\n"
            f"link set {TAP_INTERFACE} promisc on up\n",
        )
        self.autonomy, self.laptop, self.attacker = (
            Host(name, self.tap) for name in ("autonomy", "laptop", "attacker")
        )
        self.sensor = self.autonomy if layout == "one-computer" else Host("sensor", self.tap)
        # Whichever host has the recorder has rosbridge too.
        self.recording = self.sensor if layout == "navigator-only" else self.autonomy

    def lose_packets(self, percent: int):
        """To and from the sensor host, before the tap sees them."""
        name = self.sensor.name
        rules = (
            f"chain in {{ type filter hook prerouting priority 0; iifname {name} {{drop}}; }}\n"
            f"chain out {{ type filter hook postrouting priority 0; oifname {name} {{drop}}; }}\n"
        ).replace("{drop}", f"numgen random mod 100 < {percent} drop")
        self.tap.run(
            "nft", "-f", "-", script="flush ruleset\n" + (f"table bridge air {{\n{rules}}}\n" * bool(percent))
        )

    def limit_rate(self, kilobits: int | None):
        """Queues what the sensor host sends beyond a rate."""
        limit = ("rate", f"{kilobits or 10**7}kbit", "burst", "1600" if kilobits else "2m", "limit", "2m")
        self.sensor.run("tc", "qdisc", "replace", "dev", "eth0", "root", "tbf", *limit)
