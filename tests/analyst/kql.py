"""The part of KQL that the rules and dashboards use, as the query DSL that Kibana makes of it."""

import re

from kibana_ql import KqlParser

from corrobot.elastic.templates import field_types

_PARSER = KqlParser()
_RANGES = {">=": "gte", ">": "gt", "<=": "lte", "<": "lt"}


def to_dsl(query):
    if not query:
        return {"match_all": {}}
    return _clause(_PARSER.ast(_PARSER.parse(query)))


def _clause(node, field=None):
    if isinstance(node, str):
        return {"match_phrase": {field: node}}
    if isinstance(node, tuple):
        # The parser takes `a: x b: y`, with its `and` forgotten, for one value of several words.
        (word,) = node
        assert re.fullmatch(r"\w+|\*", word), word
        return {"exists": {"field": field}} if word == "*" else {"match": {field: word}}
    if "field" in node:
        field = node["field"]
        assert field_types()[field] != "stored"
        if node.get("op") in _RANGES:
            assert field_types()[field] in ("long", "double", "float", "date")
            return {"range": {field: {_RANGES[node["op"]]: node["value"][0]}}}
        return _clause(node["value"], field)
    if node["op"] == "not":
        return {"bool": {"must_not": _clause(node["expr"], field)}}
    operands = [_clause(each, field) for each in node.get("exprs") or (node["left"], node["right"])]
    return {
        "bool": {"and": {"filter": operands}, "or": {"should": operands, "minimum_should_match": 1}}[
            node["op"]
        ]
    }
