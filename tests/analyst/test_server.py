"""Templates and both clients, against the real search server."""

from pathlib import Path

import opensearchpy
import pytest
from msgspec.structs import replace

from corrobot.cli import main
from corrobot.collectors.errors import InputError
from corrobot.elastic.client import ServerError, connect
from corrobot.elastic.names import stream
from corrobot.elastic.templates import field_types, install_templates
from tests.analyst import made_up
from tests.analyst.documents import fields, parsed, store
from tests.search_server import indexed, own_namespace


def test_every_kind_is_indexed_whole_with_no_field_unmapped(search_server):
    events = made_up.every_kind(made_up.encoder(search_server))
    store(search_server, events)
    documents = indexed(search_server)
    assert all(document["event"].pop("ingested") for document in documents)
    assert {each["event"]["id"]: each for each in documents} == {each.id: parsed(each) for each in events}
    with connect(search_server) as client:
        for name in {event.stream for event in events}:
            known = client.request("GET", f"/{name}/_field_caps", params={"fields": "*"})["fields"]
            for field in {
                field for event in events if event.stream == name for field in fields(parsed(event))
            }:
                kind = field_types().get(field, "double").replace("stored", "double")
                assert set(known[field]) & {kind, kind.removeprefix("match_only_")}, field


def test_bulk_says_what_became_of_each_event(search_server):
    encoder = made_up.encoder(search_server)
    first, second = (encoder.encode(made_up.incident(id=name)) for name in "ab")
    broken = replace(second, id="broken", body=second.body.replace(b'"severity":47', b'"severity":"x"'))
    with connect(search_server) as client:
        client.bulk([first])
        outcomes = client.bulk([first, broken, second])
    assert [outcome.status for outcome in outcomes] == [409, 400, 201]
    assert "event.severity" in outcomes[1].error


def test_a_refused_request_has_its_status_and_cause(search_server):
    with connect(search_server) as client, pytest.raises(ServerError, match="no such index") as refusal:
        client.request("GET", "/no-such-index")
    assert refusal.value.status == 404


def test_a_stream_with_older_mappings_is_rolled_over_once_and_loses_nothing(search_server):
    event = made_up.encoder(search_server).encode(made_up.incident())
    store(search_server, [event])
    with connect(search_server) as client:
        client.request("PUT", f"/{event.stream}/_mapping", {"_meta": {"corrobot": "older"}})
        runs = [install_templates(client, search_server.namespace, dry) for dry in (True, False, False)]
    assert [("roll over", event.stream) in steps for steps in runs] == [True, True, False]
    assert len(indexed(search_server)) == 1


def test_a_plain_index_that_was_written_before_setup_is_named(opensearch_url):
    with own_namespace(opensearch_url, opensearch=True) as server, connect(server) as client:
        name = stream("early", server.namespace)
        client.request("PUT", f"/{name}")
        with pytest.raises(InputError, match=f"{name}: events were written before"):
            install_templates(client, server.namespace)
        client.request("DELETE", f"/{name}")


@pytest.mark.parametrize("answer", ["OK", {"healthy": True}])
@pytest.mark.parametrize("command", [["setup"], ["check", "--seconds", "1"], ["report", "--out", "page"]])
def test_another_service_at_the_url_is_called_that(tmp_path, monkeypatch, capsys, command, answer):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(opensearchpy.Transport, "perform_request", lambda *_, **__: answer)
    Path("c.yaml").write_text("output: {elasticsearch: {url: 'http://127.0.0.1:1', opensearch: true}}")
    assert main([*command, "-c", "c.yaml"]) == 1
    assert "does not answer as a search server does" in "".join(capsys.readouterr())
