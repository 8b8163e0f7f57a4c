"""Does for a dashboard's panels what Kibana would: builds their searches, and has Vega draw the answers."""

import json

import vl_convert

from corrobot.elastic.saved_objects import saved_objects
from tests.analyst.documents import search
from tests.analyst.kql import to_dsl

DATA_VIEW, *DASHBOARDS = saved_objects("default")
PANELS = {
    panel["panelIndex"]: panel
    for each in DASHBOARDS
    for panel in json.loads(each["attributes"]["panelsJSON"])
}
LENS = {name: panel for name, panel in PANELS.items() if panel["type"] == "lens"}
VEGA = {
    name: panel
    for name, panel in PANELS.items()
    if panel["embeddableConfig"].get("savedVis", {}).get("type") == "vega"
}


def columns(panel):
    (layer,) = panel["embeddableConfig"]["attributes"]["state"]["datasourceStates"]["formBased"][
        "layers"
    ].values()
    return {name: layer["columns"][name] for name in layer["columnOrder"]}


def _summary(column):
    field = column["sourceField"]
    match column["operationType"]:
        case "count":
            return {"filter": {"match_all": {}}}
        case "last_value":
            latest = {
                "size": 1,
                "sort": [{column["params"]["sortField"]: "desc"}],
                "docvalue_fields": [field],
            }
            return {"filter": to_dsl(column["filter"]["query"]), "aggs": {"latest": {"top_hits": latest}}}
        case other:
            return {{"unique_count": "cardinality", "max": "max", "min": "min"}[other]: {"field": field}}


def _split(column, summaries):
    field, params = column["sourceField"], column["params"]
    if column["operationType"] == "date_histogram":
        return {"date_histogram": {"field": field, "fixed_interval": "30m", "min_doc_count": 1}}, {}
    by = params["orderBy"].get("columnId", "_key")
    terms = {"field": field, "size": params["size"], "order": {by: params["orderDirection"]}}
    if params["missingBucket"]:
        terms["missing"] = "(missing value)"
    return {"terms": terms}, {by: summaries[by]} if by in summaries else {}


def _value(answer):
    if "latest" in answer:
        hits = answer["latest"]["hits"]["hits"]
        return next(iter(hits[0]["fields"].values()))[0] if hits else None
    return answer["value"] if "value" in answer else answer["doc_count"]


def rows(server, panel, context=None):
    """A Lens panel's table, as a list of rows by the columns' labels."""
    all_columns = columns(panel)
    splits = [name for name, column in all_columns.items() if column["isBucketed"]]
    summaries = {name: _summary(column) for name, column in all_columns.items() if name not in splits}
    aggs = summaries
    for name in reversed(splits):
        split, ranking = _split(all_columns[name], summaries)
        aggs = {name: split | {"aggs": aggs | ranking}}
    own = panel["embeddableConfig"]["attributes"]["state"]["query"]["query"]
    body = {"size": 0, "query": {"bool": {"filter": [to_dsl(own), to_dsl(context)]}}, "aggs": aggs}

    def flatten(answer, remaining):
        if not remaining:
            return [{all_columns[name]["label"]: _value(answer[name]) for name in summaries}]
        label, buckets = all_columns[remaining[0]]["label"], answer[remaining[0]]["buckets"]
        return [{label: each["key"]} | row for each in buckets for row in flatten(each, remaining[1:])]

    return flatten(search(server, [DATA_VIEW["attributes"]["title"]], body)["aggregations"], splits)


def spec_and_source(panel):
    spec = json.loads(panel["embeddableConfig"]["savedVis"]["params"]["spec"])
    return spec, spec["data"][0] if isinstance(spec["data"], list) else spec["data"]


def vega_spec(server, panel, context=None, interval="1m"):
    """The panel's spec in plain Vega, with the server's answer in place of its `url`."""
    spec, source = spec_and_source(panel)
    url = source.pop("url")
    assert url["%context%"] and url["%timefield%"] == "@timestamp" and "query" not in url["body"]
    body = json.dumps(url["body"]).replace(
        '"interval": {"%autointerval%": 80}', f'"fixed_interval": "{interval}"'
    )
    source["values"] = search(server, [url["index"]], json.loads(body) | {"query": to_dsl(context)})
    # The size of a grid cell on a screen 1,600 pixels wide.
    spec |= {"width": panel["gridData"]["w"] * 33, "height": panel["gridData"]["h"] * 28 - 32}
    spec["autosize"] = {"type": "fit", "contains": "padding"}
    return vl_convert.vegalite_to_vega(spec, vl_version="5.21") if "vega-lite" in spec["$schema"] else spec


def drawn(spec):
    """What the Vega runtime draws of the data, without axes and legends: its items by their kind of mark."""
    found = {}

    def walk(mark):
        if mark["role"] == "mark":
            found.setdefault(mark["marktype"], []).extend(mark["items"])
        elif mark["role"] in ("frame", "scope"):
            for group in mark["items"]:
                for inner in group.get("items", ()):
                    walk(inner)

    walk(vl_convert.vega_to_scenegraph(spec)["scenegraph"])
    return found
