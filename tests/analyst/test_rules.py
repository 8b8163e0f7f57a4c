import json
import time
from collections import Counter

import jsonschema
import pytest
from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow
from corrobot.detector.findings import Pattern, Severity, Suspect
from corrobot.ecs.attack import TECHNIQUES
from corrobot.elastic.client import connect
from corrobot.elastic.rules import rules, with_receipt
from corrobot.elastic.templates import field_types
from tests.analyst import made_up
from tests.analyst.documents import fields, parsed, store
from tests.analyst.rule_engine import alerts, milliseconds
from tests.search_server import own_namespace

RULES = rules()
MINUTE = 60 * SECOND
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


@pytest.fixture
def server(elasticsearch_url):
    with own_namespace(elasticsearch_url, opensearch=False) as own:
        yield own


def fired(server):
    return {name: found for name, rule in RULES.items() if (found := alerts(server, rule))}


@each_rule
def test_it_passes_kibanas_schema(shared, rule):
    schema = json.loads((shared / "elastic/rule-schemas/kibana-openapi-RuleCreateProps.json").read_bytes())
    jsonschema.Draft202012Validator(schema).validate(with_receipt(rule))


@each_rule
@pytest.mark.parametrize("version", ["8.19", "9.5"])
def test_it_passes_the_schema_of_elastics_own_rules(shared, rule, version):
    rule = with_receipt(rule)
    if rule["type"] == "new_terms":
        # That repository nests the two keys that the API has flat. Its schema has no key for the window's
        # length, so Kibana's schema alone checks that.
        del rule["history_window_start"]
        names = {"field": "new_terms_fields", "value": rule.pop("new_terms_fields")}
        rule["new_terms"] = names | {"history_window_start": [{"field": "history_window_start"}]}
    schema = json.loads((shared / f"elastic/rule-schemas/{version}.{rule['type']}.json").read_bytes())
    jsonschema.Draft4Validator(schema).validate(rule)


@each_rule
def test_it_is_complete_and_needs_no_paid_licence(rule):
    assert rule["enabled"] and rule["false_positives"] and "alert_suppression" not in rule
    assert rule["risk_score"] == Severity[rule["severity"].upper()]
    assert milliseconds(rule["from"]) >= milliseconds(rule["interval"]) + 4 * 60_000
    assert milliseconds(rule.get("history_window_start", "99h")) > milliseconds(rule["from"]) + 3_600_000
    assert "Closed is not cleared" in rule["note"] and "moving robot's network" in rule["note"]
    assert set(rule.get("investigation_fields", {}).get("field_names", ())) <= set(field_types())


def test_ids_and_names_are_unique():
    assert len({rule["rule_id"] for rule in RULES.values()}) == len(RULES)
    assert len({rule["name"] for rule in RULES.values()}) == len(RULES)


def test_no_technique_is_withdrawn():
    assert not {"T0855", "T0856", "T0803", "T0804"} & set(TECHNIQUES)


def test_each_pattern_fires_one_rule_which_names_its_technique(server):
    encoder = made_up.encoder(server)
    store(server, [encoder.encode(made_up.incident(id=each.value, pattern=each)) for each in Pattern])
    found = [(name, fields(alert)) for name, raised in fired(server).items() for alert in raised]
    assert Counter(alert["corrobot.pattern"][0] for _, alert in found) == Counter(Pattern)
    for name, alert in found:
        for technique in alert.get("threat.technique.id", []) + alert.get(
            "threat.technique.subtechnique.id", []
        ):
            assert f'"{technique}"' in json.dumps(RULES[name]["threat"]), (name, technique)


def test_low_closed_and_suppressed_incidents_and_short_gaps_call_nobody(server):
    encoder = made_up.encoder(server)
    findings = [
        *(made_up.incident(id=f"low {i}", severity=Severity.LOW) for i in range(4)),
        *(made_up.incident(id=f"allowed {p}", robot=p, pattern=p, suppressed="Works") for p in Pattern),
        *(made_up.incident(id=f"closed {p}", robot=p, pattern=p, phase="closed") for p in Pattern),
        *(
            made_up.health(state=state, changed=True)
            for state in ("healthy", "degraded", "parked", "drifted")
        ),
        made_up.health(state="blind", changed=True),
        replace(made_up.health(state="blind", robot="husky-2"), outage="9d2f"),
        made_up.link(),
    ]
    lesser = encoder.service(made_up.NOON, "shedding", "Shed.", Severity.LOW)
    store(
        server,
        [*map(encoder.encode, findings), lesser, encoder.service(made_up.NOON, "heartbeat", "Running.")],
    )
    assert fired(server) == {}


def test_repeats_are_grouped_but_a_worse_one_fires_again(server):
    encoder = made_up.encoder(server)
    repeats = [made_up.incident(made_up.NOON + i * MINUTE, id=str(i)) for i in range(20)]
    worse = made_up.incident(made_up.NOON + 20 * MINUTE, id="19", phase="escalated", severity=Severity.HIGH)
    store(server, [*map(encoder.encode, [*repeats, worse])])
    assert sorted(alert["event"]["severity"] for alert in alerts(server, RULES["sensor_spoofing"])) == [
        47,
        73,
    ]


def test_the_rules_that_need_no_single_incident_fire(server):
    encoder = made_up.encoder(server)
    two_robots = Suspect(Flow(source="10.0.0.77"))
    findings = [
        *(made_up.incident(id=str(i), severity=Severity.LOW, suspect=None) for i in range(5)),
        *(made_up.incident(robot=f"husky-{i}", severity=Severity.LOW) for i in (2, 3, 4)),
        *(
            made_up.incident(robot=f"amr-{i % 2}", id=str(i), severity=Severity.LOW, suspect=two_robots)
            for i in range(4)
        ),
        *(made_up.health(made_up.NOON + i * MINUTE, state="blind", changed=i == 0) for i in range(200)),
    ]
    trouble = encoder.service(made_up.NOON, "uplink_lost", "Lost.", Severity.MEDIUM)
    store(server, [*map(encoder.encode, findings), trouble, encoder.test_alert(made_up.NOON)])
    found = fired(server)
    assert (found.pop("repeated_leads"), found.pop("several_robots")) == (["husky-1"], ["10.0.0.66"])
    assert {name: [alert["event"]["action"] for alert in raised] for name, raised in found.items()} == {
        "robot_blind": ["health"],
        "corrobot_trouble": ["uplink_lost"],
        "test_alert": ["test-alert"],
    }


def test_only_a_host_whose_heartbeats_ended_is_called_silent(server):
    encoder, now = made_up.encoder(server), time.time_ns()
    minutes_ago = {"running": range(15), "restarted": (14, 13, 12, 9, 8, 4, 0), "stopped": range(7, 15)}
    beat = encoder.service(now, "heartbeat", "Running.")
    store(server, [beat])
    with connect(server) as client:
        # The pipeline would stamp them all with the present.
        client.request("PUT", f"/{beat.stream}/_settings", {"index.final_pipeline": "_none"})
        for host, ages in minutes_ago.items():
            for age in ages:
                document = parsed(encoder.service(now - age * MINUTE, "heartbeat", "Running."))
                document["observer"]["hostname"], document["event"]["ingested"] = host, document["@timestamp"]
                client.request("POST", f"/{beat.stream}/_doc", document)
        client.request("POST", f"/{beat.stream}/_refresh")
    assert alerts(server, RULES["corrobot_silent"]) == ["stopped"]
