"""The network's cues, on made-up slices of a two-computer robot."""

from functools import cache

import pytest
from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import ControlCall, Flow, Notice, NoticeKind, StreamSlice
from corrobot.detector.findings import Incident, Link, Pattern, Severity
from corrobot.detector.learning.marks import Mark
from corrobot.detector.policy import Allowance, Policy
from tests.detector.drives import START, alerts, altered, at, findings, learn

SENSOR, BRAIN, LAPTOP, STRANGER = 1, 2, 20, 66


def flow(source, destination):
    ends = {"source": source, "destination": destination}
    return Flow(
        **{end: f"10.0.0.{n}" for end, n in ends.items()},
        **{f"{end}_mac": f"02:00:00:00:00:{n:02x}" for end, n in ends.items()},
    )


def stream(topic, source, destination, rate=10, start=0, end=60):
    return [
        StreamSlice(
            time=START + (second + 1) * SECOND,
            seen=START + second * SECOND,
            flow=flow(source, destination),
            protocol="rtps",
            topic=topic,
            duration=1.0,
            writer=f"{source}{topic}",
            messages=rate + second % 2,
            bytes=1000 * (rate + second % 2),
            delay_mean=0.002,
        )
        for second in range(start, end)
    ]


def merged(*parts):
    return sorted((record for part in parts for record in part), key=lambda record: record.time)


def robot(sensor=SENSOR, brain=BRAIN, space=""):
    return merged(
        stream(f"{space}/scan", sensor, brain),
        stream(f"{space}/odom", sensor, brain, 20),
        stream(f"{space}/cmd_vel", brain, sensor),
    )


def call(source, effect="set_parameter"):
    time = START + 30 * SECOND
    return [
        ControlCall(
            time=time,
            seen=time,
            flow=flow(source, BRAIN),
            protocol="xmlrpc",
            topic="/max_speed",
            method="setParam",
            effect=effect,
        )
    ]


def scans(change, start=30, end=50):
    return altered(
        robot(), StreamSlice, lambda piece: change(piece) if piece.topic == "/scan" else {}, start, end
    )


@cache
def model():
    return learn(merged(robot(), stream("/scan", SENSOR, LAPTOP, start=10, end=20))).model


ATTACKS = {
    Pattern.INJECTED_COMMAND: lambda: merged(robot(), stream("/cmd_vel", STRANGER, SENSOR, start=30)),
    Pattern.UNKNOWN_PUBLISHER: lambda: merged(robot(), stream("/scan", STRANGER, BRAIN, start=30)),
    Pattern.EAVESDROPPING: lambda: merged(robot(), stream("/scan", SENSOR, STRANGER, start=30)),
    Pattern.PARAMETER_CHANGED: lambda: merged(robot(), call(STRANGER)),
    Pattern.FLOOD: lambda: scans(lambda _: {"messages": 100, "bytes": 100_000}),
    Pattern.DELAYED_STREAM: lambda: scans(lambda _: {"delay_mean": 0.5}),
    Pattern.BLOCKED_STREAM: lambda: scans(lambda _: {"messages": 4, "bytes": 4000}),
    Pattern.UNEXPLAINED: lambda: scans(lambda piece: {"bytes": 2 * piece.bytes}),
}


@pytest.mark.parametrize("pattern", ATTACKS)
def test_attacks_on_the_wire_alone(pattern):
    first, *_ = alerts(ATTACKS[pattern](), model())
    assert first.pattern is pattern and 30 <= at(first) < 36
    if pattern in list(ATTACKS)[:4]:
        assert first.suspect.flow.source == "10.0.0.66" and "10.0.0.66" in first.reason


def test_a_topic_that_stops_alone_is_a_lead():
    odometry, commands = stream("/odom", SENSOR, BRAIN, 20), stream("/cmd_vel", BRAIN, SENSOR)
    (alert,) = alerts(merged(stream("/scan", SENSOR, BRAIN, end=15), odometry, commands), model())
    assert (
        alert.pattern is Pattern.BLOCKED_STREAM and alert.severity is Severity.LOW and alert.suspect is None
    )


def everything(change, start=30, end=50):
    return altered(robot(), StreamSlice, change, start, end)


def _leased(piece):
    swap = {"10.0.0.1": "10.0.0.2", "10.0.0.2": "10.0.0.9"}
    return {
        "flow": replace(piece.flow, source=swap[piece.flow.source], destination=swap[piece.flow.destination])
    }


NORMAL = {
    "a known laptop views": lambda: merged(robot(), stream("/odom", SENSOR, LAPTOP, 20, 20, 30)),
    "Wi-Fi loses half": lambda: everything(lambda p: {"messages": p.messages // 2, "bytes": p.bytes // 2}),
    "a clock steps": lambda: everything(lambda _: {"delay_mean": 3.0}, end=99),
    "a driver takes 20 s to restart": lambda: scans(lambda _: None),
    "TCP stalls on one stream, again and again": lambda: scans(
        lambda _: {"delay_mean": 0.5, "spacing_max": 0.7}
    ),
    "Wi-Fi loses more of the large messages": lambda: everything(
        lambda p: {"gaps": 1} | ({"messages": 5, "bytes": 5000} if p.topic == "/scan" else {})
    ),
    "Zeek is down": lambda: everything(lambda _: None),
    "Zeek restarts and misses the names": lambda: everything(lambda _: {"topic": ""}, end=99),
    "new leases": lambda: everything(_leased, end=99),
    "another robot shares the model": lambda: robot(11, 12),
    "another robot in its own namespace": lambda: robot(11, 12, "/r2"),
    "a neighbour shows at the tap": lambda: merged(robot(), [r for r in robot(11, 12) if at(r) > 20]),
    "a node joins": lambda: merged(
        robot(), stream("/rosout", STRANGER, BRAIN, 1, 30), call(STRANGER, "read")
    ),
}


@pytest.mark.parametrize("day", NORMAL)
def test_normal_days_on_the_wire(day):
    assert alerts(NORMAL[day](), model()) == []


@pytest.mark.parametrize("protocol", ["rtps", "tcpros"])
def test_a_stream_that_is_thinned_from_its_start(protocol):
    thinned = scans(lambda _: {"messages": 4, "bytes": 4000, "gaps": 6, "protocol": protocol}, 0, 99)
    assert alerts(thinned, model())[0].pattern is Pattern.BLOCKED_STREAM


def test_a_delay_so_long_that_it_leaves_a_gap():
    late = scans(lambda piece: None if at(piece) < 33 else {"delay_mean": 3.0})
    assert alerts(late, model())[0].pattern is Pattern.DELAYED_STREAM


def _two_subscribers(until=60):
    second = [replace(piece, writer="second") for piece in stream("/scan", SENSOR, BRAIN, end=until)]
    return [replace(piece, protocol="tcpros") for piece in merged(robot(), second)]


def test_one_of_two_subscribers_may_leave():
    assert alerts(_two_subscribers(until=30), learn(_two_subscribers()).model) == []


def test_a_clock_may_step_under_a_topic_with_two_subscribers():
    stepped = altered(_two_subscribers(), StreamSlice, lambda _: {"delay_mean": 15.0}, 20)
    assert alerts(stepped, learn(_two_subscribers()).model) == []


@pytest.mark.parametrize("space", ["", "/r2"])
def test_a_robot_that_shares_the_model_is_guarded_too(space):
    records = merged(robot(11, 12, space), stream(f"{space}/scan", STRANGER, 12, start=30))
    assert alerts(records, model())[0].pattern is Pattern.UNKNOWN_PUBLISHER


def test_an_occasional_topic_may_have_any_size():
    trained = learn(merged(robot(), stream("/rosout", SENSOR, BRAIN, 1, 5, 10))).model
    chatty = [replace(piece, bytes=9 * piece.bytes) for piece in stream("/rosout", SENSOR, BRAIN, 1, 20, 40)]
    assert alerts(merged(robot(), chatty), trained) == []


@pytest.mark.parametrize(
    ("host", "calls", "raised"), [(STRANGER, 8, True), (STRANGER, 7, False), (LAPTOP, 30, False)]
)
def test_a_stranger_that_lists_parameters_is_enumerating(host, calls, raised):
    listing = [replace(call(host, "read")[0], method="list_parameters")] * calls
    found = [
        (alert.pattern, alert.suspect.flow.source) for alert in alerts(merged(robot(), listing), model())
    ]
    assert found == [(Pattern.ENUMERATION, "10.0.0.66")] * raised


def test_the_robots_own_hosts_may_listen():
    assert alerts(ATTACKS[Pattern.EAVESDROPPING](), model(), hosts=["10.0.0.64/28"]) == []


def test_the_inventory_says_what_is_new():
    links = [f for f in findings(ATTACKS[Pattern.EAVESDROPPING](), model()) if isinstance(f, Link)]
    assert [(link.flow.destination, link.new) for link in links if link.topic == "/scan"] == [
        ("10.0.0.2", False),
        ("10.0.0.66", True),
    ]


def test_a_rival_commander_in_the_baseline_is_not_accepted():
    trained = learn(merged(robot(), stream("/cmd_vel", STRANGER, SENSOR, start=30, end=33)))
    assert "accepting as normal publishers of /cmd_vel: 10.0.0.2" in trained.notes
    assert any("left out 10.0.0.66" in note for note in trained.notes)
    assert alerts(ATTACKS[Pattern.INJECTED_COMMAND](), trained.model)


def test_an_accused_host_in_the_baseline_stays_a_stranger():
    time = START + 30 * SECOND
    accusation = Notice(
        time=time,
        seen=time,
        flow=flow(STRANGER, BRAIN),
        protocol="xmlrpc",
        kind=NoticeKind.ENUMERATION,
        message="",
    )
    trained = learn(merged(robot(), call(STRANGER), [accusation])).model
    assert alerts(ATTACKS[Pattern.PARAMETER_CHANGED](), trained)[0].severity is Severity.MEDIUM


def test_a_marked_listener_is_accepted_and_may_not_drive():
    mark = Mark(incident="1", cues={"new_listener": 1.0}, address="10.0.0.66", topic="/scan")
    trained = learn(robot(), marks=(mark,)).model
    assert alerts(ATTACKS[Pattern.EAVESDROPPING](), trained) == []
    assert alerts(ATTACKS[Pattern.INJECTED_COMMAND](), trained)


def test_a_quiet_laptops_rights_do_not_pass_to_a_stranger():
    teleop = stream("/goal", LAPTOP, BRAIN, 1, 5, 8), stream("/cmd_vel", LAPTOP, SENSOR, start=60, end=65)
    trained = learn(merged(robot(), *teleop)).model
    attack = merged(
        robot(), stream("/goal", STRANGER, BRAIN, 1, 35, 36), stream("/cmd_vel", STRANGER, SENSOR, start=40)
    )
    assert alerts(attack, trained)[-1].pattern is Pattern.INJECTED_COMMAND


def test_a_stranger_that_speaks_first_does_not_keep_the_place():
    (first, *_) = alerts(merged(stream("/scan", STRANGER, BRAIN), robot()), model())
    assert first.suspect.flow.source == "10.0.0.66"


@pytest.mark.parametrize("start", [20, 30])
def test_an_allowed_host_does_not_cover_for_another(start):
    policy = Policy(allow=(Allowance(until=START + 99 * SECOND, reason="teleop", address="10.0.0.30"),))
    records = merged(
        robot(), stream("/cmd_vel", 30, SENSOR, start=20), stream("/cmd_vel", STRANGER, SENSOR, start=start)
    )
    found = alerts(records, model(), policy=policy)
    assert [(alert.suspect.flow.source, alert.suppressed) for alert in found] == [
        ("10.0.0.30", "teleop"),
        ("10.0.0.66", ""),
    ]


def test_a_tap_whose_clock_steps_back_still_sees():
    records = altered(
        ATTACKS[Pattern.FLOOD](), StreamSlice, lambda piece: {"seen": piece.seen - 3600 * SECOND}, 15
    )
    assert alerts(records, model())[0].pattern is Pattern.FLOOD


def test_a_strangers_commands_are_named_so_however_many_they_are():
    found = findings(merged(robot(), stream("/cmd_vel", STRANGER, SENSOR, 50, 30)), model())
    *_, closed = (finding for finding in found if isinstance(finding, Incident))
    assert [evidence.cue for evidence in closed.evidence] == ["new_commander", "flood"]
