"""Events as the search server sees them."""

import json
from collections import defaultdict

from corrobot.elastic.client import connect
from corrobot.elastic.names import stream


def parsed(event):
    return json.loads(event.body)


def fields(document):
    """Each leaf's dotted name, with all its values."""
    found = defaultdict(list)

    def walk(name, value):
        if isinstance(value, dict):
            for key, inner in value.items():
                walk(f"{name}.{key}" if name else key, inner)
        elif isinstance(value, list):
            for inner in value:
                walk(name, inner)
        else:
            found[name].append(value)

    walk("", document)
    return dict(found)


def store(server, events):
    with connect(server, timeout=120) as client:
        assert {(outcome.status, outcome.error) for outcome in client.bulk(events)} == {(201, "")}
        client.request("POST", f"/{stream('*', server.namespace)}/_refresh")


def search(server, patterns, body):
    """Search index patterns, as a rule or a panel names them, within the server's own namespace."""
    own = ",".join(f"{pattern.removesuffix('-*')}-{server.namespace}*" for pattern in patterns)
    with connect(server, timeout=120) as client:
        answer = client.request("POST", f"/{own}/_search", body)
    assert answer["_shards"]["failed"] == 0
    return answer
