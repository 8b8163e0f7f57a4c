"""The event contract."""

from functools import partial

import pytest

from corrobot.collectors.records import SECOND, Imu, Odometry, Scan, Tick
from corrobot.collectors.traffic import Flow, Notice, NoticeKind
from corrobot.detector import Detector
from corrobot.detector.alerting.course import Sign
from corrobot.detector.alerting.explanation import describe
from corrobot.detector.alerting.incidents import Incidents
from corrobot.detector.cues.catalogue import CUES, INDEX
from corrobot.detector.cues.fusion import Fusion
from corrobot.detector.findings import Health, Incident, Pattern, Score, Severity
from corrobot.detector.policy import Allowance, Maintenance, Policy
from corrobot.detector.profile import Profile
from tests.detector.drives import START, alerts, altered, at, drive, findings

IMPOSTOR = Flow(source="10.0.0.1", destination="10.0.0.2", source_mac="02:00:00:00:00:66", uid="C1")


def notice(second, kind=NoticeKind.ALTERED_MESSAGE):
    time = START + int(second * SECOND)
    return Notice(
        time=time,
        seen=time,
        flow=IMPOSTOR,
        protocol="tcpros",
        topic="/scan",
        kind=kind,
        message="",
        victim="10.0.0.1",
    )


def frozen():
    still = next(record for record in drive() if isinstance(record, Scan) and at(record) >= 15)
    return altered(drive(), Scan, lambda _: {"ranges": still.ranges}, 15, 21)


def incidents(records, **options):
    detector = Detector("robot", None, **options)
    found = [finding for record in records for finding in detector.feed(record)] + detector.finish()
    return [finding for finding in found if isinstance(finding, Incident)]


def test_raised_once_escalated_when_worse_and_closed_after_quiet():
    raised, escalated, closed = (finding for finding in findings(frozen()) if isinstance(finding, Incident))
    assert [(i.phase, i.severity) for i in (raised, escalated, closed)] == [
        ("raised", Severity.LOW),
        ("escalated", Severity.MEDIUM),
        ("closed", Severity.MEDIUM),
    ]
    assert raised.id == escalated.id == closed.id
    assert 15 < at(raised) < 16.5 and escalated.start == raised.time
    assert 31 <= at(closed) < 35


def test_the_wire_and_the_lidar_together_are_more_severe_and_name_the_suspect():
    *_, last = alerts(sorted([*frozen(), notice(14)], key=lambda record: record.time))
    assert last.severity is Severity.HIGH and last.pattern is Pattern.FROZEN_SENSOR
    assert [evidence.modality for evidence in last.evidence[:2]] == ["lidar", "network"]
    assert last.suspect.borrowed_address and "MAC 02:00:00:00:00:66" in last.reason
    assert sum(last.shares.values()) == pytest.approx(1)


def test_ticks_change_nothing():
    records = altered(frozen(), Scan | Odometry, lambda _: None, 25, 40)
    ticks = [Tick(START + step * SECOND // 7) for step in range(1, 44 * 7)]
    assert findings(sorted([*records, *ticks], key=lambda record: record.time)) == findings(records)


def test_scores_come_for_the_modalities_that_are_there():
    scores = [finding.scores for finding in findings(frozen()) if isinstance(finding, Score)]
    assert {tuple(score) for score in scores} == {("lidar", "motion")}
    assert max(score["lidar"] for score in scores) > 1


@pytest.mark.parametrize("kind", NoticeKind)
def test_every_notice_is_an_alert_without_a_model(kind):
    raised, closed = incidents([notice(1, kind)])
    assert raised.time == notice(1).time and raised.evidence[0].cue == kind and closed.phase == "closed"
    assert raised.severity is (Severity.LOW if kind is NoticeKind.ENUMERATION else Severity.MEDIUM)


def test_an_endless_incident_does_not_hide_another_kind():
    relayed = [notice(second) for second in range(0, 200, 4)]
    found = incidents(
        sorted([*relayed, notice(101, NoticeKind.SHUTDOWN_CALL)], key=lambda record: record.time)
    )
    assert [i.pattern for i in found if i.phase == "raised"] == [Pattern.INTERCEPTION, Pattern.NODE_KILLED]


def test_a_suppressed_incident_is_recorded_and_calls_once_the_window_ends():
    policy = Policy(maintenance=(Maintenance(start=START, until=START + 30 * SECOND, reason="rewiring"),))
    raised = [
        i for i in incidents([notice(s) for s in range(0, 50, 4)], policy=policy) if i.phase == "raised"
    ]
    assert [(incident.suppressed, round(at(incident))) for incident in raised] == [("rewiring", 0), ("", 30)]


def test_an_allowance_covers_only_its_own_pattern():
    policy = Policy(
        allow=(Allowance(until=START + 99 * SECOND, reason="relay", pattern=Pattern.INTERCEPTION),)
    )
    found = incidents([notice(1), notice(3, NoticeKind.SHUTDOWN_CALL)], policy=policy)
    assert [incident.suppressed for incident in found if incident.phase == "raised"] == ["relay", ""]


def test_worn_wheels_are_one_lead_and_then_health():
    worn = altered(drive(6, 800), Odometry, lambda o: {"x": 1.08 * o.x, "y": 1.08 * o.y})
    found = findings(worn)
    assert [i.severity for i in found if isinstance(i, Incident) and i.phase != "closed"] == [Severity.LOW]
    drifted = next(finding for finding in found if isinstance(finding, Health) and finding.state == "drifted")
    assert "train again" in drifted.reason


def test_an_attack_that_outlasts_a_long_window_still_calls():
    policy = Policy(maintenance=(Maintenance(start=START, until=START + 700 * SECOND, reason="rewiring"),))
    found = incidents([notice(second) for second in range(0, 720, 4)], policy=policy)
    assert [round(at(i)) for i in found if i.phase == "raised" and not i.suppressed] == [700]


def _fed(cue, score_at, moving_at=lambda _: True, seconds=1800):
    """The incidents raised by one cue's scores, and the cues that have drifted by the end."""
    out = []
    kept = Incidents("robot", Policy(), partial(describe, "robot", "", Fusion(Profile(), print)), out)
    for step in range(2 * seconds):
        time, score = START + step * SECOND // 2, score_at(step / 2)
        kept.tick(time, moving_at(step / 2))
        if score:
            kept.observe(time, [Sign(CUES[INDEX[cue]], score, 0.0, score)], 0.0, 0.0)
    return [round(at(incident)) for incident in out if incident.phase == "raised"], kept.drifted()


def test_a_lasting_lead_that_turns_worse_is_news():
    assert _fed("spikes", lambda second: 1.1 if second < 900 else 4.2)[0] == [0, 900]


def test_wheels_that_are_wrong_between_stops_alert_once():
    def moving(second):
        return second % 90 < 60

    raised, drifted = _fed("joints", lambda second: 2.0 * moving(second), moving)
    assert raised == [0] and [cue.name for cue in drifted] == ["joints"]
    assert len(_fed("joints", lambda second: 2.0 * (second % 90 < 30), moving)[0]) == 20


def test_two_leads_are_no_call():
    records = altered(drive(), Imu, lambda imu: {"turn_rate": imu.turn_rate + 0.056}, 20, 27)
    found = findings(sorted([*records, notice(24, NoticeKind.ENUMERATION)], key=lambda record: record.time))
    (closed,) = (finding for finding in found if isinstance(finding, Incident) and finding.phase == "closed")
    assert closed.severity is Severity.LOW and set(closed.shares) == {"motion", "network"}


@pytest.mark.parametrize(("other", "leads"), [("spikes", ["spikes", "speed_creep"]), ("speed", ["speed"])])
def test_a_slow_lie_is_not_lost_in_an_unrelated_incident(other, leads):
    out = []
    kept = Incidents("robot", Policy(), partial(describe, "robot", "", Fusion(Profile(), print)), out)
    for second in range(60):
        kept.tick(START + second * SECOND, True)
        names = [other] * (second < 10) + ["speed_creep"] * (second > 5)
        signs = [
            Sign(CUES[INDEX[n]], 9.0, 0.0, 1.1, claims=(1.0, 0.9) if n == "speed" else None) for n in names
        ]
        kept.observe(START + second * SECOND, signs, 0.0, 0.0)
    assert [incident.evidence[0].cue for incident in out if incident.phase == "raised"] == leads


@pytest.mark.parametrize("cue", ["imu", "contested"])
def test_a_parked_robot_alerts_each_time(cue):
    raised, drifted = _fed(cue, lambda second: 1.2 * (40 <= second % 660 < 50), lambda _: False)
    assert raised[:2] == [40, 700] and drifted == []
