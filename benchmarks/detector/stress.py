"""Altered copies of the tuning recordings, as other robots: faster, backwards, noisier, with less reach."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from benchmarks.detector.recordings import Part
from benchmarks.detector.tables import show
from corrobot.collectors.records import SECOND, Odometry, Scan
from corrobot.detector.evaluation.outcomes import calls, false_alerts, is_silence, trace
from corrobot.detector.learning.training import Baseline, Settings, train

BASELINE = 200 * SECOND
MARGIN = 12 * SECOND  # around a known fault, whose alert comes before it when time runs backwards
# For each recording: how each copy is altered, and how many times as fast it drives.
COPIES = {
    "intel-lab.mcap": "1 back:1 2 noisy:2 back:2 short:2 3 back:3",
    "freiburg-079.mcap": "1 back:1 2 noisy:2 back:2 back:coarse:2 coarse:1 short:1 back:noisy:1 short:2",
    "almeria-outdoor.mcap": "1 back:1 coarse:1 noisy:1",
    "freiburg-clinic-outdoor.mcap": "3 back:3",
}


def _scan(scan, ways, random):
    if "coarse" in ways:
        scan = replace(scan, ranges=scan.ranges[::2].copy(), angle_increment=2 * scan.angle_increment)
    if "noisy" in ways:
        noise = random.normal(0, 0.012, len(scan.ranges)) * (scan.ranges < scan.range_max)
        scan = replace(scan, ranges=(scan.ranges + noise).astype(np.float32))
    return replace(scan, range_max=5.6) if "short" in ways else scan


def _copy(records, ways, pace):
    """The records, and what turns one of their times back into the recording's."""
    random, sign = np.random.default_rng(0), -1 if "back" in ways else 1
    origin = records[-1 if "back" in ways else 0].time
    scans = [record for record in records if isinstance(record, Scan)]
    slow = scans[-1].time - scans[0].time > len(scans) * SECOND / 3
    altered = [_scan(scan, ways, random) for scan in scans[:: 1 if slow else pace]] + [
        replace(record, speed=sign * pace * record.speed, turn_rate=sign * pace * record.turn_rate)
        for record in records
        if isinstance(record, Odometry)
    ]

    def retimed(time):
        return origin + sign * (time - origin) // pace

    copy = [replace(record, time=retimed(record.time), stamp=retimed(record.stamp)) for record in altered]
    return sorted(copy, key=lambda record: record.time), lambda time: origin + sign * (time - origin) * pace


def stress():
    rows = []
    for name, copies in COPIES.items():
        part, false, hours = Part(name, None), [], 0.0
        for number, (*ways, pace) in enumerate(copy.split(":") for copy in copies.split()):
            records, original = _copy(part.records(), ways, int(pace))
            whole = records[-1].time - records[0].time
            length = min(BASELINE, whole // 2)
            start = records[0].time + int((whole - length) * (number * 0.618 % 1))
            baseline = [record for record in records if start <= record.time < start + length]
            model = train([Baseline(name, lambda own=baseline: own)], Settings()).model
            alerts, watched = false_alerts([], trace(model, records))
            hours += watched - length / SECOND / 3600
            false += [
                alert
                for alert in alerts
                if not (is_silence(alert) or start <= alert.start < start + length)
                and not part.faulty(original(alert.start) - MARGIN, original(alert.start) + MARGIN)
            ]
        cues = Counter(alert.evidence[0].cue for alert in false)
        rows.append([name, len(copies.split()), f"{hours:.1f}", len(false), calls(false), dict(cues)])
    header = ["recording", "copies", "hours", "false alerts", "medium or above", "leading cues"]
    show("Altered copies, each with a baseline of 200 s", header, rows)
