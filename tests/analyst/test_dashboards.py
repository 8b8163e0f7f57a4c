import json
import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
import vl_convert

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow
from corrobot.detector.findings import Scene
from corrobot.elastic.saved_objects import saved_objects
from corrobot.elastic.templates import field_types
from tests.analyst import made_up, panels
from tests.analyst.documents import fields, store
from tests.analyst.panels import DASHBOARDS, LENS, PANELS, VEGA
from tests.search_server import own_namespace

TITLED = {panel["title"]: panel for panel in PANELS.values()}
SCAN = TITLED["What the laser scanner (LiDAR) saw, from above"]
LENS_TYPES = {"keyword": "string", "long": "number", "double": "number", "date": "date", "boolean": "boolean"}


@pytest.fixture(scope="module")
def server(elasticsearch_url):
    with own_namespace(elasticsearch_url, opensearch=False) as own:
        encoder = made_up.encoder(own)
        scene = Scene(points=((2, 0), (0, 2)), suspect_points=((0, -1),))
        more = [
            made_up.incident(id="corner", scene=scene),
            made_up.link(flow=Flow(source=made_up.HOSTILE, destination="10.0.0.12"), topic=made_up.HOSTILE),
            made_up.health(robot=made_up.HOSTILE),
            made_up.health(made_up.NOON + 120 * SECOND, "blind"),
        ]
        store(own, [*made_up.every_kind(encoder), *map(encoder.encode, more)])
        yield own


@pytest.mark.parametrize("space", ["default", "ot"])
def test_every_reference_and_link_resolves(space):
    objects = saved_objects(space)
    known = {(each["type"], each["id"]) for each in objects}
    for dashboard in objects[1:]:
        assert {(each["type"], each["id"]) for each in dashboard["references"]} <= known
        wanted, opened = set(), set()
        for panel in json.loads(dashboard["attributes"]["panelsJSON"]):
            config, index = panel["embeddableConfig"], panel["panelIndex"]
            if panel["type"] == "lens":
                layers = config["attributes"]["state"]["datasourceStates"]["formBased"]["layers"]
                wanted |= {f"{index}:indexpattern-datasource-layer-{layer}" for layer in layers}
            for event in config["enhancements"].get("dynamicActions", {}).get("events", ()):
                wanted.add(f"{index}:drilldown:{event['action']['factoryId']}:{event['eventId']}:dashboardId")
            opened |= set(re.findall(r"\(#/view/([\w-]+)\)", json.dumps(config)))
        assert sorted(wanted) == sorted(each["name"] for each in dashboard["references"])
        assert any("drilldown" in name for name in wanted)
        assert opened == {each["id"] for each in objects[1:]} - {dashboard["id"]}


def test_two_spaces_share_no_id():
    assert not {each["id"] for each in saved_objects("default")} & {
        each["id"] for each in saved_objects("ot")
    }


def test_no_panels_overlap():
    for dashboard in DASHBOARDS:
        grids = [panel["gridData"] for panel in json.loads(dashboard["attributes"]["panelsJSON"])]
        cells = [{(g["x"] + x, g["y"] + y) for x in range(g["w"]) for y in range(g["h"])} for g in grids]
        assert not any(a & b for a, b in combinations(cells, 2))
        assert sum(map(len, cells)) == 48 * max(grid["y"] + grid["h"] for grid in grids)


def test_the_envelope_and_columns_have_the_keys_of_dashboards_that_elastic_ships(shared):
    real = [json.loads(path.read_bytes()) for path in (shared / "elastic/real-dashboards").glob("*.json")]
    real_panels = [panel for each in real for panel in each["attributes"]["panelsJSON"]]
    for dashboard in DASHBOARDS:
        assert set(dashboard) <= set(real[0])
        assert all(dashboard[key] == real[0][key] for key in ("coreMigrationVersion", "typeMigrationVersion"))
    assert {key for panel in PANELS.values() for key in panel} <= {
        key for panel in real_panels for key in panel
    }
    real_keys = {}
    for panel in real_panels:
        if panel["type"] == "lens":
            for column in panels.columns(panel).values():
                real_keys.setdefault(column["operationType"], set()).update(fields(column))
    compared = [
        c
        for panel in LENS.values()
        for c in panels.columns(panel).values()
        if c["operationType"] in real_keys
    ]
    assert {column["operationType"] for column in compared} >= {
        "terms",
        "last_value",
        "date_histogram",
        "count",
    }
    for column in compared:
        assert set(fields(column)) <= real_keys[column["operationType"]] | {
            "params.format.params.decimals",
            "params.emptyAsNull",
        }


@pytest.mark.parametrize("name", LENS)
def test_each_column_has_a_field_of_its_type(name):
    columns = panels.columns(LENS[name])
    for column in columns.values():
        if column["operationType"] != "count":
            kind = LENS_TYPES[field_types()[column["sourceField"]]]
            assert column["dataType"] == ("number" if column["operationType"] == "unique_count" else kind)
            assert column["operationType"] not in ("max", "min") or kind in ("number", "date")
    bucketed = [column["isBucketed"] for column in columns.values()]
    assert bucketed == sorted(bucketed, reverse=True)
    drawn = json.dumps(LENS[name]["embeddableConfig"]["attributes"]["state"]["visualization"])
    assert set(re.findall(r'"(c\d+)"', drawn)) == set(columns)


@pytest.mark.parametrize("name", VEGA)
def test_each_vega_search_names_fields_that_exist(name):
    spec, source = panels.spec_and_source(VEGA[name])
    body = json.dumps(source["url"]["body"])
    named = re.findall(r'"((?:corrobot|host|source|destination|event)\.[\w.]+|@\w+)"', body)
    params = {param["name"]: param["value"] for param in spec.get("params", ())}
    assert named and all(field_types()[field] in ("keyword", "boolean", "date") for field in named)
    assert all(field_types()[f"corrobot.scene.{params['part']}.{each}"] for each in params.get("lists", ()))


@pytest.mark.parametrize("name", LENS)
def test_each_column_has_data_on_the_server(server, name):
    rows = panels.rows(server, LENS[name])
    for column in panels.columns(LENS[name]).values():
        empty = (None,) if column["dataType"] == "boolean" else (None, 0)
        assert any(row[column["label"]] not in empty for row in rows), column["label"]


def test_the_fleet_shows_the_worst_incident_first_and_each_robots_last_state(server):
    worst = panels.rows(server, TITLED["Who is alerting, worst first"])[0]
    assert (worst["Incident"], worst["Severity"], worst["Suspect"]) == ("4f1c9a", "critical", "10.0.0.66")
    states = panels.rows(
        server, TITLED["Each robot's last known state, blind ones first"], 'host.name: "husky-1"'
    )
    assert [row["State"] for row in states] == ["blind"]


@pytest.mark.parametrize("name", VEGA)
def test_vega_draws_the_servers_answer(server, name):
    context = 'corrobot.incident.id: "4f1c9a"' if name.startswith("incident") else None
    marks = panels.drawn(panels.vega_spec(server, VEGA[name], context))
    placed = [item for items in marks.values() for item in items if "x" in item or "xc" in item]
    assert len(placed) >= (20 if context else 3)


@pytest.mark.parametrize("name", VEGA)
@pytest.mark.parametrize("context", ['corrobot.incident.id: "bare"', 'host.name: "nobody"'])
def test_vega_draws_nothing_and_no_error_where_there_is_no_data(server, name, context, capfd):
    assert not any(panels.drawn(panels.vega_spec(server, VEGA[name], context)).values())
    assert "ERROR" not in capfd.readouterr().err


def test_the_scan_has_forward_up_and_left_to_the_left_on_one_scale(server):
    symbols = panels.drawn(panels.vega_spec(server, SCAN, 'corrobot.incident.id: "corner"'))["symbol"]
    ahead, left, doubted, robot = symbols[-4:]
    metre = (robot["y"] - ahead["y"]) / 2
    assert metre > 50
    assert (left["x"], doubted["x"]) == pytest.approx((robot["x"] - 2 * metre, robot["x"] + metre))
    assert ahead["fill"] == left["fill"] != doubted["fill"]


def test_a_hostile_name_stays_text_in_vega(server):
    picture = vl_convert.vega_to_svg(panels.vega_spec(server, TITLED["Who talks to whom"]))
    elements = list(ElementTree.fromstring(picture).iter())
    assert any((element.text or "").startswith("</script><img") for element in elements)
    assert not [element for element in elements if element.tag.endswith(("img", "script"))]
