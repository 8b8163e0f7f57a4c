import ipaddress
import re
from datetime import datetime
from urllib.parse import unquote

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow
from corrobot.detector.findings import Evidence, MotionSample, Pattern, Scene, Severity, Suspect
from corrobot.ecs.patterns import ADVICE
from corrobot.elastic.templates import field_types
from tests.analyst import made_up
from tests.analyst.documents import fields, parsed

ENCODER = made_up.encoder()
VALID = {
    "keyword": lambda value: isinstance(value, str) and len(value) <= 1024,
    "match_only_text": lambda value: isinstance(value, str),
    "long": lambda value: type(value) is int,
    "boolean": lambda value: type(value) is bool,
    "float": lambda value: type(value) in (int, float),
    "double": lambda value: type(value) in (int, float),
    "stored": lambda value: value is None or type(value) in (int, float),
    "date": lambda value: datetime.fromisoformat(value).tzinfo,
    "ip": lambda value: ipaddress.ip_address(value) and "%" not in value,
}


def encoded(**changes):
    return parsed(ENCODER.encode(made_up.incident(**changes)))


def assert_fits_the_mappings(document):
    for name, values in fields(document).items():
        kind = field_types()[re.sub(r"(?<=^corrobot\.service\.).*", "*", name)]
        assert all(map(VALID[kind], values)), (name, values)


@pytest.mark.parametrize("version", ["8.17.0", "9.4.0"])
def test_every_kind_is_valid_ecs(shared, version):
    ecs = yaml.load((shared / f"elastic/ecs_flat-{version}.yml").read_bytes(), yaml.CSafeLoader)
    standard = [name for name in field_types() if not name.startswith(("corrobot.", "zeek."))]
    for name in standard:
        assert field_types()[name] == ecs[name]["type"].removeprefix("constant_"), name
    types_of = {
        each["name"]: each["expected_event_types"] for each in ecs["event.category"]["allowed_values"]
    }
    for document in map(parsed, made_up.every_kind(ENCODER)):
        assert_fits_the_mappings(document)
        for name, values in fields(document).items():
            if name not in standard:
                continue
            raw = document
            for key in name.split("."):
                raw = raw[key]
            assert isinstance(raw, list) == ("array" in ecs[name]["normalize"]), name
            if allowed := ecs[name].get("allowed_values"):
                assert set(values) <= {each["name"] for each in allowed}
            assert all(re.search(ecs[name].get("pattern", ""), str(value)) for value in values)
        (category,) = document["event"]["category"]
        assert set(document["event"]["type"]) <= set(types_of[category])


def test_the_mappings_list_no_field_that_is_never_written():
    written = {name for event in made_up.every_kind(ENCODER) for name in fields(parsed(event))}
    assert set(field_types()) - written == {"event.ingested", "corrobot.service.*"}


def test_an_alert_has_what_an_analyst_needs():
    alert = fields(encoded())
    expected = {
        "@timestamp": "2031-02-28T12:00:00.000Z",
        "event.start": "2031-02-28T11:59:57.000Z",
        "event.kind": "alert",
        "event.severity": 47,
        "message": "Robot's reported motion is likely false",
        "host.name": "husky-1",
        "host.ip": "10.0.0.11",
        "host.geo.name": "Hall 3",
        "corrobot.contact": "Desk, 4411",
        "corrobot.position.x": 12.35,
        "corrobot.evidence.text": "Wheels against LiDAR: 0.17 m/s, normally at most 0.04 m/s",
        "source.mac": "02-42-AC-11-00-66",
        "zeek.session_id": "CHhAvVGS1DHFjwGM9",
        "threat.technique.subtechnique.reference": "https://attack.mitre.org/techniques/T1692/002/",
    }
    assert {name: alert[name][0] for name in expected} == expected


@pytest.mark.parametrize(
    ("unit", "observed", "normal", "text"),
    [
        ("", 1, 0, "A cue"),
        ("%", -31.25, -12, "A cue: -31.2%, normally at least -12%"),
        ("ms", 12345.6, 0.5, "A cue: 12,346 ms, normally at most 0.5 ms"),
    ],
)
def test_a_cue_reads_as_a_sentence(unit, observed, normal, text):
    cue = Evidence("cue", "motion", "a cue", unit, observed, normal, 2)
    assert encoded(evidence=(cue,))["corrobot"]["evidence"][0]["text"] == text


def test_the_community_id_is_that_of_its_specification():
    flow = Flow(source="128.232.110.120", destination="66.35.250.204", transport="tcp")
    flow = replace(flow, source_port=34855, destination_port=80)
    assert encoded(suspect=Suspect(flow))["network"]["community_id"] == "1:LQU9qZlK+B5F3KDmev6m5PMibrg="


def test_only_an_open_incident_that_is_not_suppressed_is_an_alert():
    kinds = [
        ENCODER.encode(made_up.incident(**changes)).kind
        for changes in ({}, {"phase": "escalated"}, {"phase": "closed"}, {"suppressed": "Works"})
    ]
    assert kinds == ["alert", "alert", "event", "event"]
    assert encoded(suppressed="Works")["corrobot"]["suppressed"] == "Works"
    assert encoded(phase="closed")["event"]["duration"] == 3 * SECOND


def test_ids_differ_between_events_and_repeat_on_a_second_run():
    first, second = ([event.id for event in made_up.every_kind(made_up.encoder())] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)


def test_each_pattern_has_its_own_title_and_only_unexplained_has_no_technique():
    assert len({ADVICE[pattern].title for pattern in Pattern}) == len(Pattern)
    assert [pattern for pattern in Pattern if "threat" not in encoded(pattern=pattern)] == [
        Pattern.UNEXPLAINED
    ]


@pytest.mark.parametrize(("moving", "warned"), [(True, True), (None, True), (False, False)])
def test_the_first_action_warns_against_cutting_off_a_robot_that_may_move(moving, warned):
    assert ("Do not cut its network" in encoded(moving=moving)["corrobot"]["first_action"]) == warned


def test_a_borrowed_address_is_not_named_as_the_suspect():
    own = encoded(suspect=Suspect(made_up.FLOW, borrowed_address=True))["corrobot"]
    assert own["suspect"]["id"] == "02-42-AC-11-00-66"
    assert "10.0.0.66 is the victim's" in own["first_action"]


def test_the_largest_alert_takes_a_few_kilobytes():
    assert len(ENCODER.encode(made_up.incident()).body) < 7_000


def test_geometry_can_be_left_out():
    names = fields(parsed(made_up.encoder(geometry=False).encode(made_up.incident())))
    assert not [name for name in names if "points" in name or "position" in name]
    assert "corrobot.scene.motion.wheel_speed" in names


def test_the_link_opens_the_incident_in_its_space():
    url = parsed(made_up.encoder(space="ot").encode(made_up.incident(id="a'b\"&c!")))["event"]["url"]
    address, time, query = re.split("[?&]", url)
    assert address == "https://kibana.example/s/ot/app/dashboards#/view/corrobot-incident-ot"
    assert time == "_g=(time:(from:'2031-02-28T11:44:57.000Z',to:'2031-02-28T13:00:00.000Z'))"
    assert unquote(query) == r"""_a=(query:(language:kuery,query:'corrobot.incident.id:"a!'b\"&c!!"'))"""


def test_repeats_share_a_group_until_something_differs():
    def group(**changes):
        return encoded(**changes)["corrobot"]["group"]

    assert group() == group(id="next", time=made_up.NOON + 3599 * SECOND)
    others = [
        group(time=made_up.NOON + 3600 * SECOND),
        group(robot="husky-2"),
        group(severity=Severity.HIGH),
        group(pattern=Pattern.FLOOD),
        group(suspect=Suspect(Flow(source="10.0.0.67"))),
    ]
    assert len({group(), *others}) == 6


@given(st.text(st.characters(), max_size=30), st.integers(1, 200))
def test_any_text_from_the_wire_gives_one_printable_line_that_fits(text, repeats):
    text *= repeats
    for finding in made_up.hostile_incident(text=text), made_up.link(topic=text, node=text, protocol=text):
        event = ENCODER.encode(finding)
        assert event.body.decode().isprintable()
        found = fields(parsed(event))
        assert all(
            value.isprintable() for values in found.values() for value in values if isinstance(value, str)
        )
        found.pop("event.url", None)
        assert_fits_the_mappings(found)


@given(st.floats())
@example(1.797e308)  # rounds up to infinity
def test_any_number_fits(value):
    scene = Scene(points=((value, value),), motion=(MotionSample(made_up.NOON, value, value, value, value),))
    cue = Evidence("cue", "lidar", "Cue", "m", value, value, value)
    assert_fits_the_mappings(
        encoded(score=value, shares={"lidar": value}, position=(value, 0), scene=scene, evidence=(cue,))
    )
