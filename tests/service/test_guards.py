"""Scheduling, shedding and lost uplinks, on a clock that the test sets."""

import asyncio
import time
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from corrobot.collectors.records import SECOND, Odometry, Tick, Transform
from corrobot.detector import Detector, Model
from corrobot.detector.findings import Health, Incident, Pattern
from corrobot.service import clock as module
from corrobot.service.guards import Guard, Guards
from corrobot.service.uplink import Uplinks
from tests.service import rig
from tests.service.test_frames import ODOM, SCAN


class Spy:
    def __init__(self, name, fed, cost=0.0):
        self.name, self.fed, self.cost = name, fed, cost

    def feed(self, record):
        if record is SCAN:
            raise ZeroDivisionError
        time.sleep(self.cost)
        self.fed.append((self.name, record))
        return []


def work_through(now, records, costs):
    fed, faults = [], []
    guards = Guards(SimpleNamespace(now=lambda: now), print, lambda name, error: faults.append(name))

    async def scenario():
        for name, cost in costs.items():
            guards.put(name, partial(Spy, name, fed, cost), None)
        for name, record in records:
            guards.take(name, record)
        while any(guard.queue for guard in guards.by_name.values()):
            await asyncio.sleep(0.01)

    asyncio.run(scenario())
    return guards, fed, faults


def test_a_backlog_delays_no_other_robot():
    _, fed, _ = work_through(1, [("slow", ODOM)] * 50 + [("quick", ODOM)], {"slow": 0.002, "quick": 0})
    assert [name for name, _ in fed].index("quick") == 1


def test_overload_sheds_the_oldest_telemetry_and_keeps_traffic():
    piece = rig.slices(0)[0]
    records = [piece, *(replace(ODOM, time=SECOND + n * SECOND // 10) for n in range(50))]
    guards, fed, _ = work_through(6 * SECOND, [("a", record) for record in records], {"a": 0})
    assert [record for _, record in fed] == [piece, *records[-10:]]
    assert guards.by_name["a"].shed == 40


def test_a_detector_that_fails_is_replaced_and_told_the_mounts_again():
    mount = Transform(1, "/tf_static", "base_link", "laser", (0, 0, 0), (0, 0, 0, 1))
    _, fed, faults = work_through(1, [("a", mount), ("a", SCAN), ("a", ODOM)], {"a": 0})
    assert faults == ["a"] and [record for _, record in fed] == [mount, mount, ODOM]


def test_the_clock_ignores_a_step_until_it_is_asked_to_follow(monkeypatch):
    clock, real = module.Clock(), time.time_ns
    before = clock.now()
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * SECOND)
    assert clock.now() >= before
    assert rig.until(clock.follow_step) == pytest.approx(-3600 * SECOND, abs=SECOND)
    assert clock.now() == pytest.approx(time.time_ns(), abs=30 * SECOND) and not clock.follow_step()


@pytest.mark.parametrize(("robots", "cut"), [(20, 20), (20, 4), (20, 2), (2, 2), (1, 1)])
def test_robots_that_fall_silent_together_are_one_alert(model_file, drive, robots, cut):
    model, start = Model.load(model_file), drive[0].time
    guards = {
        f"r{n:02}": Guard(f"r{n:02}", partial(Detector, f"r{n:02}", model), None) for n in range(robots)
    }
    lost, restored, findings = [], [], []
    uplinks = Uplinks(guards, lost.append, restored.append)
    moving = next(
        r.time for r in drive if isinstance(r, Odometry) and r.speed > 0.4 and r.time > start + 3 * SECOND
    )
    for record in (record for record in drive if record.time < moving + 26 * SECOND):
        for number, guard in enumerate(guards.values()):
            silent = number < cut and moving + number * SECOND // 50 < record.time < moving + 24 * SECOND
            guard.take(Tick(record.time) if silent else record)
            findings += map(uplinks.review, guard.detector.feed(guard.queue.pop()))
        uplinks.look_for_returns()
    incidents = [finding for finding in findings if isinstance(finding, Incident)]
    together = cut >= min(3, robots) and cut > 1
    assert Counter(i.phase for i in incidents) == {"raised": cut, "closed": cut}
    assert {(i.pattern, bool(i.suppressed)) for i in incidents} == {(Pattern.SILENT_WHILE_MOVING, together)}
    assert lost == restored == ([list(guards)[:cut]] if together else [])
    outages = {f.outage for f in findings if isinstance(f, Health) and f.state == "blind"}
    assert len(outages) == 1 and bool(outages.pop()) == together


@pytest.mark.parametrize("through_zeek", [True, False], ids=["Zeek alone", "never heard"])
def test_so_are_robots_that_sent_no_telemetry(through_zeek):
    guards = {name: Guard(name, partial(Detector, name, None), None) for name in "abc"}
    lost, findings = [], []
    uplinks = Uplinks(guards, lost.append, print)
    for second in range(1000 * SECOND, 1030 * SECOND, SECOND):
        for guard in guards.values():
            guard.take(
                rig.slices(second - SECOND)[0] if through_zeek and second < 1005 * SECOND else Tick(second)
            )
            findings += map(uplinks.review, guard.detector.feed(guard.queue.pop()))
    (outage,) = {f.outage for f in findings if isinstance(f, Health) and f.state == "blind"}
    assert outage and lost == [["a", "b", "c"]]
