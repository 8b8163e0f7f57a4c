"""Rules and dashboards over what the detector really made of the lab's runs."""

import pytest

from corrobot.elastic.rules import rules
from tests.analyst import lab_events, panels
from tests.analyst.documents import parsed, store
from tests.analyst.lab_events import NORMAL
from tests.analyst.rule_engine import alerts
from tests.analyst.test_ecs import assert_fits_the_mappings
from tests.search_server import own_namespace

ATTACKS = {
    "sensor_spoofing": (
        *(
            "false_obstacle",
            "stealthy_obstacle",
            "flooding",
            "hidden_obstacle",
            "frozen_scan",
            "replayed_scan",
        ),
        *("spoofed_odometry", "spoofed_imu", "optical_spoof"),
    ),
    "interception": ("phantom", "delayed_scan", "dropped_scan"),
    "injected_commands": ("injected_command", "parameter_changed", "node_killed"),
    "flood": ("discovery_flood",),
    "reconnaissance": ("enumeration_ros1",),
    "robot_blind": ("jammed_lidar",),
}
ROBOTS = {parsed(event)["host"]["name"] for event in lab_events.events("default")}
# Only `watch` writes these.
OF_THE_SERVICE = "Corrobot itself"


@pytest.fixture(scope="module")
def server(elasticsearch_url):
    with own_namespace(elasticsearch_url, opensearch=False) as own:
        store(own, lab_events.events(own.namespace))
        yield own


def test_the_events_fit_the_mappings():
    for event in lab_events.events("default"):
        assert_fits_the_mappings(parsed(event))


@pytest.mark.parametrize("name", ATTACKS)
def test_each_rule_fires_on_its_attacks(server, name):
    assert {alert["host"]["name"] for alert in alerts(server, rules()[name])} >= set(ATTACKS[name])


def test_a_host_that_only_listens_is_a_lead_and_shows_as_new(server):
    only = 'host.name: "eavesdropper"'
    assert alerts(server, rules()["reconnaissance"], only) == []
    (table,) = (panel for panel in panels.LENS.values() if panel["title"] == "What is new")
    assert "10.77.0.66" in {row["Receiver"] for row in panels.rows(server, table, only)}


def test_the_attacker_is_seen_to_trouble_several_robots(server):
    assert sorted(alerts(server, rules()["several_robots"])) == ["02-77-00-00-00-42", "10.77.0.66"]


def test_no_rule_fires_on_the_normal_days(server):
    normal = [robot for robot in ROBOTS if robot.startswith(NORMAL)]
    assert len(normal) == 12
    only = " or ".join(f'host.name: "{robot}"' for robot in normal)
    assert {name: found for name, rule in rules().items() if (found := alerts(server, rule, only))} == {}


@pytest.mark.parametrize(
    "name", [name for name, panel in panels.LENS.items() if panel["title"] != OF_THE_SERVICE]
)
def test_each_lens_panel_has_data(server, name):
    rows = panels.rows(server, panels.LENS[name])
    for column in panels.columns(panels.LENS[name]).values():
        assert any(row[column["label"]] is not None for row in rows), column["label"]


@pytest.mark.parametrize("name", panels.VEGA)
def test_each_vega_panel_draws(server, name):
    marks = panels.drawn(panels.vega_spec(server, panels.VEGA[name], 'host.name: "stealthy_obstacle"'))
    assert any(marks.values())
