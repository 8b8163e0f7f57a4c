import json
import os
import re
import uuid
from pathlib import Path

import jsonschema
import pytest
import yaml

from corrobot.cli import main
from corrobot.config import Elasticsearch, Kibana
from corrobot.elastic import rules
from corrobot.elastic.access import load_for_people
from corrobot.elastic.client import ServerError, connect
from corrobot.elastic.kibana import KibanaApi
from corrobot.elastic.saved_objects import install_saved_objects
from corrobot.elastic.templates import install_templates, resources
from tests.analyst.stand_in_kibana import KEY, RULES, SPACE, stand_in_kibana
from tests.search_server import free_port, translating_proxy

FLOOD = rules.rules()["flood"]


@pytest.fixture
def kibana():
    with stand_in_kibana() as server:
        yield server


@pytest.fixture
def translated_url(opensearch_url):
    """Always the proxy: a real Elasticsearch would not take the stand-in's key."""
    with translating_proxy(opensearch_url) as url:
        yield url


@pytest.fixture
def setup(tmp_path, kibana, translated_url, capsys):
    def run(*options, **changes):
        server = {"url": translated_url, "namespace": "setup", "api_key": "${THE_WRITERS_KEY_IS_NOT_SET}"}
        config = {
            "output": {"elasticsearch": server},
            "kibana": {"url": kibana.url, "space": SPACE, "api_key": KEY},
        }
        config["kibana"] |= changes
        (tmp_path / "corrobot.yaml").write_text(yaml.dump(config))
        code = main(["setup", "-c", str(tmp_path / "corrobot.yaml"), *options])
        return code, "".join(capsys.readouterr())

    return run


def add_external_alerts(kibana):
    kibana.rules[rules.EXTERNAL_ALERTS] = {"id": str(uuid.uuid4()), "enabled": True}


def older_release(monkeypatch, **changes):
    current = rules.rules()
    monkeypatch.setattr(rules, "rules", lambda: current | {"flood": FLOOD | changes})


def test_it_installs_everything_and_a_second_run_changes_no_rule(setup, kibana):
    assert setup()[0] == 0
    assert sorted(kibana.objects) == [
        f"corrobot-{name}-ot" for name in ("events", "fleet", "incident", "network")
    ]
    assert len(kibana.rules) == len(rules.rules()) and all(rule["enabled"] for rule in kibana.rules.values())
    kibana.requests.clear()
    code, said = setup()
    assert (code, said.count("keep rule")) == (0, len(kibana.rules))
    assert {method for method, path, *_ in kibana.requests if path == RULES} == {"GET"}


def test_a_dry_run_writes_nothing(setup, kibana, opensearch_url):
    add_external_alerts(kibana)
    template = "/_index_template/logs-corrobot.score"
    with connect(Elasticsearch(url=opensearch_url, opensearch=True)) as client:
        setup()
        kibana.requests.clear()
        del kibana.rules[FLOOD["rule_id"]]
        body = client.request("GET", template)["index_templates"][0]["index_template"]
        client.request("PUT", template, body | {"version": 77})
        code, said = setup("--dry-run", "--except-external-alerts")
        assert client.request("GET", template)["index_templates"][0]["index_template"]["version"] == 77
    assert code == 0 and 'would install rule "Corrobot: flood"' in said and "would install exception" in said
    assert {method for method, *_ in kibana.requests} == {"GET"}


def test_an_upgrade_brings_our_changes_and_keeps_the_users(setup, kibana, monkeypatch):
    with monkeypatch.context() as patch:
        older_release(patch, note="Old guide", query="old: query")
        setup()
    rule = kibana.rules[FLOOD["rule_id"]]
    own = {"query": "my: query", "interval": "2m", "enabled": False, "actions": [{"id": "pager"}]}
    rule |= own
    assert 'update rule "Corrobot: flood", with your own interval, query, disabled' in setup()[1]
    assert 'keep rule "Corrobot: flood", with your own interval, query, disabled' in setup()[1]
    assert rule["note"] == FLOOD["note"] and {key: rule[key] for key in own} == own


def test_a_rule_that_was_saved_in_kibanas_editor_is_left_alone(setup, kibana):
    setup()
    rule = kibana.rules[FLOOD["rule_id"]]
    rule |= {"meta": {"from": "5m"}, "note": "Ours"}
    del rule["rule_name_override"]
    before = dict(rule)
    setup()
    assert rule == before


def test_the_exception_is_offered_and_added_once(setup, kibana):
    assert "does not have that rule" in setup("--except-external-alerts")[1]
    add_external_alerts(kibana)
    assert "add --except-external-alerts" in setup()[1] and not kibana.exceptions
    setup("--except-external-alerts")
    setup("--except-external-alerts")
    assert kibana.exceptions == [(kibana.rules[rules.EXTERNAL_ALERTS]["id"], rules.EXCEPTION)]


def test_failures_name_their_cause_and_no_secret(setup, kibana):
    kibana.refused = {"corrobot-fleet-ot"}
    for changes, cause in [
        ({}, "did not import corrobot-fleet-ot"),
        ({"space": "other"}, "has no space `other`"),
        ({"api_key": "d3Jvbmc="}, "answered 401"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, "cannot be reached"),
    ]:
        code, said = setup(**changes)
        assert code == 1 and cause in said and KEY not in said and "d3Jvbmc=" not in said


def test_without_kibanas_key_the_servers_own_is_used(tmp_path):
    path = tmp_path / "corrobot.yaml"
    text = "output: {elasticsearch: {url: 'https://es.example', api_key: own}}\nkibana: {url: 'https://kb.example'%s}"
    keys = []
    for more in "", ", api_key: people":
        path.write_text(text % more)
        keys.append(load_for_people(path)[1].api_key)
    assert keys == ["own", "people"]


def test_the_export_is_what_setup_installs(setup, kibana, tmp_path):
    setup()
    assert setup("--export", str(tmp_path / "files"))[0] == 0
    objects, exported = (
        [json.loads(line) for line in (tmp_path / f"files/corrobot-{name}.ndjson").read_bytes().splitlines()]
        for name in ("dashboards", "rules")
    )
    assert objects == list(kibana.objects.values())
    assert exported == [
        body for method, path, *_, body in kibana.requests if (method, path) == ("POST", RULES)
    ]
    console = (tmp_path / "files/corrobot-templates.console").read_text()
    assert re.findall(r"^PUT (\S+)$", console, re.MULTILINE) == [
        each.path for each in resources(elastic=True)
    ]


def test_what_only_elasticsearch_takes_refers_to_what_is_installed_before_it():
    installed = {"/_component_template/corrobot@custom"}
    for each in resources(elastic=True):
        settings = each.body.get("template", {}).get("settings", {})
        needed = [f"/_component_template/{name}" for name in each.body.get("composed_of", ())]
        for key, prefix in (
            ("index.lifecycle.name", "/_ilm/policy"),
            ("index.final_pipeline", "/_ingest/pipeline"),
        ):
            needed += [f"{prefix}/{settings[key]}"] if key in settings else []
        assert set(needed) <= installed
        installed.add(each.path)
    assert sum(path.startswith("/_ilm/") for path in installed) == 4


def test_retention_is_installed_where_it_is_missing_and_otherwise_kept():
    class StandInElasticsearch:
        def __init__(self):
            self.written = []

        def request(self, method, path, body=None):
            if method == "PUT":
                return self.written.append(path)
            if path.startswith("/_ilm/") and not path.endswith("incident"):
                raise ServerError(404, "not found")
            return {"indices": [], "data_streams": []}

        def version(self):
            return {"number": "9.1.0"}

    server = StandInElasticsearch()
    kept = "/_ilm/policy/logs-corrobot.incident"
    assert ("keep", kept) in install_templates(server, "default")
    assert server.written == [each.path for each in resources(elastic=True) if each.path != kept]


def test_every_call_fits_kibanas_openapi_document(setup, kibana, monkeypatch):
    if "CORROBOT_TEST_KIBANA_SPEC" not in os.environ:
        pytest.skip("needs Kibana's OpenAPI document: set CORROBOT_TEST_KIBANA_SPEC to its kibana.yaml")
    spec = yaml.load(Path(os.environ["CORROBOT_TEST_KIBANA_SPEC"]).read_bytes(), yaml.CSafeLoader)
    add_external_alerts(kibana)
    with monkeypatch.context() as patch:
        older_release(patch, note="Old guide", query="old: query", history_window_start="now-3h")
        setup()
    setup("--except-external-alerts")
    assert {method for method, *_ in kibana.requests} == {"GET", "POST", "PATCH"}
    for method, path, query, media, body in kibana.requests:
        (operation,) = [
            operations[method.lower()]
            for template, operations in spec["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template.removeprefix("/s/{spaceId}")), path)
            and method.lower() in operations
            and "saved_objects/{" not in template
        ]
        assert set(query) <= {each.get("name") for each in operation.get("parameters", ())}
        if body is not None:
            schema = operation["requestBody"]["content"][media]["schema"] | {"components": spec["components"]}
            jsonschema.Draft202012Validator(schema).validate(body)


def test_a_real_kibana_takes_everything_in_a_space_of_its_own():
    if "CORROBOT_TEST_KIBANA" not in os.environ:
        pytest.skip("needs a real Kibana: set CORROBOT_TEST_KIBANA and CORROBOT_TEST_API_KEY")
    login = {"url": os.environ["CORROBOT_TEST_KIBANA"], "api_key": os.environ["CORROBOT_TEST_API_KEY"]}
    space = f"corrobot-test-{uuid.uuid4().hex[:8]}"
    everywhere, inside = KibanaApi(Kibana(**login)), KibanaApi(Kibana(**login, space=space))
    everywhere.request("POST", "/api/spaces/space", {"id": space, "name": space})
    try:
        for verb in "install", "keep":
            assert len(list(install_saved_objects(inside, space, dry_run=False))) == 4
            assert list(rules.install_rules(inside)) == [
                (verb, f'rule "{rule["name"]}"') for rule in rules.rules().values()
            ]
    finally:
        everywhere.request("DELETE", f"/api/spaces/space/{space}")
