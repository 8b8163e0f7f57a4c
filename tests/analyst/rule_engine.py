"""Runs a rule's searches on the real server, as Kibana's detection engine does for that type of rule.

The rule's look-back is left out: everything in the namespace counts as one run's events.
"""

import re

import eql

from tests.analyst.documents import fields, search
from tests.analyst.kql import to_dsl

_UNITS = {"m": 60_000, "h": 3_600_000}


def milliseconds(span):
    count, unit = re.fullmatch(r"(?:now-)?(\d+)([mh])", span).groups()
    return int(count) * _UNITS[unit]


def alerts(server, rule, within=None):
    """What the rule raises: a source event for each new term, and otherwise the value that it groups by."""
    if rule["type"] == "eql":
        return _missing_events(server, rule)
    query = {"bool": {"filter": [to_dsl(rule["query"]), to_dsl(within)]}}
    if rule["type"] == "new_terms":
        (field,) = rule["new_terms_fields"]
        first = {"top_hits": {"size": 1, "sort": [{rule["timestamp_override"]: "asc"}]}}
        groups = {"terms": {"field": field, "size": 1000}, "aggs": {"first": first}}
        return [each["first"]["hits"]["hits"][0]["_source"] for each in _buckets(server, rule, query, groups)]
    threshold = rule["threshold"]
    (field,), (distinct,) = threshold["field"], threshold["cardinality"]
    groups = {
        "terms": {"field": field, "size": 1000, "min_doc_count": threshold["value"]},
        "aggs": {"distinct": {"cardinality": {"field": distinct["field"]}}},
    }
    found = _buckets(server, rule, query, groups)
    return [each["key"] for each in found if each["distinct"]["value"] >= distinct["value"]]


def _buckets(server, rule, query, groups):
    answer = search(server, rule["index"], {"size": 0, "query": query, "aggs": {"groups": groups}})
    return answer.get("aggregations", {}).get("groups", {}).get("buckets", [])


def _missing_events(server, rule):
    """OpenSearch has no EQL. Each step's condition runs on it, and the two are joined here."""
    with eql.parser.elasticsearch_syntax, eql.parser.allow_negation:
        sequence = eql.parse_query(rule["query"]).first
    present, absent = sequence.queries
    assert [step.data["is_negated"] for step in sequence.queries] == [False, True]

    def matches(step):
        body = {
            "size": 1000,
            "query": _condition(step.query.query),
            "sort": [{rule["timestamp_field"]: "asc"}],
        }
        hits = search(server, rule["index"], body)["hits"]["hits"]
        return [(fields(hit["_source"])[str(step.join_values[0])][0], hit["sort"][0]) for hit in hits]

    span, later = sequence.max_span.as_milliseconds(), matches(absent)
    return [
        key
        for key, time in matches(present)
        if not any(key == other and time < then <= time + span for other, then in later)
    ]


def _condition(node):
    if isinstance(node, eql.ast.And):
        return {"bool": {"filter": [_condition(term) for term in node.terms]}}
    field, value = str(node.left), node.right.value
    return {"==": {"term": {field: value}}, "<": {"range": {field: {"lt": value}}}}[node.comparator]
