"""Lens panels, from the short form in `dashboards/kibana/`."""

from corrobot.ecs.values import Document
from corrobot.elastic.templates import field_types

LAYER = "layer"

_DATA_TYPES = {"keyword": "string", "long": "number", "double": "number", "float": "number"}
_SUMMARIES = {
    "count": "count",
    "distinct": "unique_count",
    "max": "max",
    "min": "min",
    "latest": "last_value",
}


def kuery(query: str) -> Document:
    return {"language": "kuery", "query": query}


def _data_type(field: str) -> str:
    return _DATA_TYPES.get(field_types()[field], field_types()[field])


def _summary(source: Document) -> Document:
    (kind,) = _SUMMARIES.keys() & source.keys()
    field = "___records___" if kind == "count" else source[kind]
    column: Document = {
        "operationType": _SUMMARIES[kind],
        "sourceField": field,
        "dataType": "number" if kind in ("count", "distinct") else _data_type(field),
        "isBucketed": False,
        "scale": "ratio",
        "params": {"emptyAsNull": False},
    }
    if kind == "latest":
        column |= {"params": {"sortField": "@timestamp"}, "filter": kuery(f"{field}: *")}
        column["scale"] = "ordinal" if column["dataType"] == "string" else "ratio"
    if "format" in source:
        column["params"]["format"] = {"id": source["format"], "params": {"decimals": 0}}
    return column


def _terms(source: Document, labels: list[str]) -> Document:
    ranked = "most" in source
    order = (
        {"type": "column", "columnId": f"c{labels.index(source['most'])}"}
        if ranked
        else {"type": "alphabetical"}
    )
    return {
        "operationType": "terms",
        "sourceField": source["each"],
        "dataType": _data_type(source["each"]),
        "isBucketed": True,
        "scale": "ordinal",
        "params": {
            "size": source["size"],
            "orderBy": order,
            "orderDirection": "desc" if ranked else "asc",
            "otherBucket": False,
            "missingBucket": source.get("or_none", False),
            "parentFormat": {"id": "terms"},
        },
    }


def _column(source: Document, labels: list[str]) -> Document:
    if "each" in source:
        column = _terms(source, labels)
    elif "over" in source:
        column = {
            "operationType": "date_histogram",
            "sourceField": source["over"],
            "dataType": "date",
            "isBucketed": True,
            "scale": "interval",
            "params": {"interval": "auto", "includeEmptyRows": True, "dropPartials": False},
        }
    else:
        column = _summary(source)
    return {"label": source["label"], "customLabel": True, **column}


def _table(panel: Document, columns: dict[str, Document]) -> Document:
    shown = [
        {"columnId": name, "alignment": "left", "oneClickFilter": "each" in source}
        | ({"width": source["width"]} if "width" in source else {})
        for name, source in zip(columns, panel["columns"], strict=True)
    ]
    table: Document = {"layerId": LAYER, "layerType": "data", "columns": shown, "rowHeight": "auto"}
    for name, column in columns.items():
        if column["label"] == panel.get("sort"):
            table["sorting"] = {"columnId": name, "direction": "asc"}
    return table


def _chart(series: str, columns: dict[str, Document]) -> Document:
    layer: Document = {"layerId": LAYER, "layerType": "data", "seriesType": series, "accessors": []}
    for name, column in columns.items():
        if column["isBucketed"]:
            layer["xAccessor" if column["operationType"] == "date_histogram" else "splitAccessor"] = name
        else:
            layer["accessors"].append(name)
    return {
        "layers": [layer],
        "preferredSeriesType": series,
        "legend": {"isVisible": True, "position": "bottom", "showSingleSeries": True},
        "axisTitlesVisibilitySettings": {"x": False, "yLeft": False, "yRight": False},
        "valueLabels": "hide",
    }


def attributes(panel: Document, references: list[Document]) -> Document:
    labels = [source["label"] for source in panel["columns"]]
    columns = {f"c{i}": _column(source, labels) for i, source in enumerate(panel["columns"])}
    match panel["kind"]:
        case "number":
            kind, drawn = "lnsMetric", {"layerId": LAYER, "layerType": "data", "metricAccessor": "c0"}
        case "table":
            kind, drawn = "lnsDatatable", _table(panel, columns)
        case other:
            kind, drawn = "lnsXY", _chart({"bars": "bar_stacked", "lines": "line"}[other], columns)
    layer = {"columnOrder": list(columns), "columns": columns, "incompleteColumns": {}}
    return {
        "title": panel.get("title", ""),
        "type": "lens",
        "visualizationType": kind,
        "references": references,
        "state": {
            "datasourceStates": {"formBased": {"layers": {LAYER: layer}}},
            "visualization": drawn,
            "query": kuery(panel["query"]),
            "filters": [],
            "internalReferences": [],
            "adHocDataViews": {},
        },
    }
