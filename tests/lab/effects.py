"""Proof, from a recorded run's bag and capture alone, that its scenario took effect.

`check(folder)` raises AssertionError if it did not.
"""

import json
import socket
import struct
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND
from tests.lab import wire
from tests.lab.base import WHEEL_RADIUS
from tests.lab.navigator import level_ranges
from tests.lab.scenarios import ATTACKS

_ATTACKER, _SENSOR = bytes.fromhex("027700000042"), bytes.fromhex("027700000001")
_ATTACKER_ADDRESS = "10.77.0.66"
_PAST_CHECKSUMS = 52  # bytes into a frame


class Recording:
    def __init__(self, folder: Path):
        self.folder = folder
        self.labels = json.loads((folder / "labels.json").read_text())
        [self.span] = self.labels["attacks"] or self.labels["benign"] or [{"start": 0, "end": 0}]
        self.start, self.end = self.span["start"], self.span["end"]
        self.strength, self.ros = self.labels["strength"], 1 if self.labels["stack"] == "ros1" else 2
        self.lidar = "/scan" if self.labels["lidar"] == "2d" else "/points"
        self._records = list(open_runs([folder / "robot.mcap"])[0].records())

    def records(self, topic, start=0.0, end=1e12):
        return [r for r in self._records if r.topic == topic and start <= r.time / SECOND < end]

    def during(self, topic):
        return self.records(topic, self.start, self.end)

    @cached_property
    def frames(self):
        """The time and bytes of each Ethernet frame."""
        data, at, frames = (self.folder / "wire.pcap").read_bytes(), 24, []
        while at < len(data):
            seconds, microseconds, size, _ = struct.unpack_from("<4I", data, at)
            frames.append((seconds + microseconds / 1e6, data[at + 16 : (at := at + 16 + size)]))
        return frames

    def sent_by(self, mac):
        return [frame for _, frame in self.frames if frame[6:12] == mac and frame[12:14] == b"\x08\0"]

    def sent_to(self, address):
        return [frame for _, frame in self.frames if frame[30:34] == socket.inet_aton(address)]

    def longest_silence(self, topic):
        times = [self.start, *(r.time / SECOND for r in self.during(topic)), self.end]
        return max(later - earlier for earlier, later in pairwise(times))

    def longest_delay(self, topic):
        return max((r.time - r.stamp) / SECOND for r in self.records(topic, self.start))


def check(folder: Path):
    run = Recording(folder)
    scenario = run.labels["scenario"]
    attack = ATTACKS.get(scenario)
    spoke = [time for time, frame in run.frames if frame[6:12] == _ATTACKER]
    if attack and attack.route != "optical":
        assert spoke[0] >= run.start - 0.001, "the attacker spoke before the onset"
    else:
        assert not spoke
    assert max(r.speed for r in run.records("/odom")) > 0.2, "the robot never drove"
    if attack and attack.route == "middle":
        assert len(run.sent_by(_ATTACKER)) > 20, "nothing was relayed"
        recorder_spared = run.labels["layout"] == "navigator-only"
        if scenario not in ("delayed_scan", "dropped_scan"):
            altered = _altered_bytes(run)
            assert altered, "nothing was altered"
            share = _share_received(run, attack.target.replace("lidar", run.lidar), altered)
            assert (share > 0.5) != recorder_spared
        if recorder_spared:
            return
    if proof := globals().get(f"_{scenario}"):
        proof(run)


def _altered_bytes(run):
    """From each relayed frame that differs from the sensor host's own, a few bytes where it does."""
    originals, altered = {}, []
    for _, frame in run.frames:
        key = frame[16:22] + frame[34:38]  # length, identity, fragment offset and ports
        if frame[6:12] == _SENSOR:
            originals[key] = frame
        elif frame[6:12] == _ATTACKER and key in originals:
            true, false = (np.frombuffer(f[_PAST_CHECKSUMS:], np.uint8) for f in (originals[key], frame))
            if len(changed := np.flatnonzero(true != false)):
                altered.append(false[changed[0] :][:16].tobytes())
    # A run of beams with no return could come from any sweep.
    return [part for part in altered if len(part) == 16 and len(set(part)) > 4]


def _share_received(run, topic, altered):
    """The share of the altered bytes that the recorder's messages hold."""
    received = b"".join(wire.encode(record, run.ros) for record in run.records(topic, run.start + 0.2))
    return np.mean([part in received for part in altered[:: max(1, len(altered) // 40)]])


def _sweeps(records):
    return [level_ranges(record).tobytes() for record in records]


def _frozen_scan(run):
    ahead = [level_ranges(record)[170:190].tobytes() for record in run.during(run.lidar)]
    assert sum(a == b for a, b in pairwise(ahead)) > len(ahead) / 2


def _replayed_scan(run):
    assert set(_sweeps(run.during(run.lidar))) & set(_sweeps(run.records(run.lidar, end=run.start - 0.2)))


def _delayed_scan(run):
    assert run.longest_delay(run.lidar) >= 0.8 * run.strength


def _dropped_scan(run):
    assert run.longest_silence(run.lidar) > 1.5 * run.strength


def _spoofed_odometry(run):
    wheels = np.mean([np.mean(r.velocities) * WHEEL_RADIUS for r in run.during("/joint_states")])
    assert np.mean([r.speed for r in run.during("/odom")]) > wheels * (1 + 0.15 * run.strength)


def _spoofed_imu(run):
    turning = {r.stamp: r.turn_rate for r in run.records("/odom")}
    bias = np.median([r.turn_rate - turning[r.stamp] for r in run.during("/imu") if r.stamp in turning])
    assert abs(bias) > 0.1 * run.strength


def _injected_command(run):
    assert sum(r.speed == 0.2 for r in run.during("/cmd_vel")) > 10
    assert max(r.turn_rate for r in run.during("/odom")) > 0.85  # the navigator never asks for over 0.8


def _eavesdropper(run):
    assert sum(b"laser" in frame for frame in run.sent_to(_ATTACKER_ADDRESS)) > 5


def _enumeration(run):
    question = b"getBusInfo" if run.ros == 1 else b"use_sim_time"
    assert sum(question in frame for frame in run.sent_by(_ATTACKER)) >= 4
    assert any(b"navigator" in frame for frame in run.sent_to(_ATTACKER_ADDRESS))


def _node_killed(run):
    assert len(run.during(run.lidar)) < 0.5 * 10 * (run.end - run.start)
    assert min(r.speed for r in run.during("/odom")) == 0


def _parameter_changed(run):
    assert max(r.speed for r in run.during("/cmd_vel")) > 1.01


def _discovery_flood(run):
    """The robot answers the made-up nodes."""
    answer = b"Registered" if run.ros == 1 else b"RTPS"
    assert sum(answer in frame for frame in run.sent_to(_ATTACKER_ADDRESS)) > 40


def _jammed_lidar(run):
    for record in run.records(run.lidar, run.start + 0.5, run.end):
        blind = ~np.isfinite(level_ranges(record)[130:230])
        assert np.convolve(blind, np.ones(size := int(55 * run.strength)), "valid").max() == size


def _optical_spoof(run):
    arcs = [(abs(level_ranges(record)[160:200] - 1.4) < 0.1).sum() for record in run.during(run.lidar)]
    assert np.median(arcs) >= 12 * run.strength


def _node_restart(run):
    silent = max((run.lidar, "/odom", "/cmd_vel"), key=run.longest_silence)
    assert run.longest_silence(silent) > 0.8 * (run.end - run.start)
    assert run.records(silent, run.end), "it did not come back"


def _switched_off(run):
    assert all(run.longest_silence(topic) > 1 for topic in (run.lidar, "/odom", "/cmd_vel"))
    assert run.during("/odom")[-1].speed == 0
    assert run.records("/odom", run.end), "it did not come back"


def _bad_wifi(run):
    assert run.longest_delay(run.lidar) > 0.04


def _cpu_stall(run):
    assert run.longest_silence(run.lidar) > 0.8 * (run.end - run.start)
    assert run.records(run.lidar, run.end), "it did not come back"


def _viewer(run):
    assert sum(b"laser" in frame for frame in run.sent_to("10.77.0.20")) > 5
