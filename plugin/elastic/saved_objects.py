"""The data view and the dashboards, in the form of Kibana 8.9, which later releases migrate on import."""

import json
import re
from collections.abc import Iterator

from corrobot.collectors.errors import InputError
from corrobot.ecs.values import Document
from corrobot.elastic import lens, sources
from corrobot.elastic.kibana import KibanaApi
from corrobot.elastic.names import object_id

GRID_WIDTH = 48
_DRILLDOWN = "DASHBOARD_TO_DASHBOARD_DRILLDOWN"


def saved_objects(space: str) -> list[Document]:
    dashboards = sources.read_folder("kibana")
    return [_data_view(space), *(_dashboard(name, source, space) for name, source in dashboards.items())]


def ndjson(documents: list[Document]) -> bytes:
    return "".join(f"{json.dumps(document)}\n" for document in documents).encode()


def install_saved_objects(kibana: KibanaApi, space: str, dry_run: bool) -> Iterator[tuple[str, str]]:
    objects = saved_objects(space)
    if not dry_run:
        answer = kibana.upload("/api/saved_objects/_import", ndjson(objects), {"overwrite": "true"})
        # A failed import is answered with 200 too.
        if not answer["success"]:
            causes = "; ".join(f"{each['id']}: {json.dumps(each['error'])}" for each in answer["errors"])
            raise InputError(f"{kibana.name} did not import {causes}")
    for each in objects:
        kind = "dashboard" if each["type"] == "dashboard" else "data view"
        yield "install", f'{kind} "{each["attributes"]["title"]}"'


def _saved(kind: str, name: str, version: str, attributes: Document, references: list[Document]) -> Document:
    return {
        "type": kind,
        "id": name,
        "attributes": attributes,
        "references": references,
        "managed": False,
        "coreMigrationVersion": "8.8.0",
        "typeMigrationVersion": version,
    }


def _data_view(space: str) -> Document:
    link = {"id": "url", "params": {"urlTemplate": "{{rawValue}}", "labelTemplate": "Open the incident"}}
    attributes = {
        "name": "Corrobot",
        "title": "logs-corrobot.*",
        "timeFieldName": "@timestamp",
        "allowNoIndex": True,
        "fields": "[]",
        "fieldFormatMap": json.dumps({"event.url": link}),
    }
    return _saved("index-pattern", object_id("events", space), "8.0.0", attributes, [])


def _dashboard(name: str, source: Document, space: str) -> Document:
    panels, references = [], []
    for number, (panel, place) in enumerate(_laid_out(source["panels"])):
        index = f"{name}-{number}"
        kind, config, own = _embeddable(panel, space)
        panels.append(
            {
                "type": kind,
                "version": "8.10.2",
                "panelIndex": index,
                "gridData": place | {"i": index},
                "title": panel.get("title", ""),
                "embeddableConfig": {"hidePanelTitles": "title" not in panel, "enhancements": {}} | config,
            }
        )
        references += [reference | {"name": f"{index}:{reference['name']}"} for reference in own]
    attributes = {
        "title": source["title"],
        "description": source["description"],
        "version": 1,
        "timeRestore": True,
        "timeFrom": "now-24h",
        "timeTo": "now",
        "panelsJSON": json.dumps(panels),
        "optionsJSON": json.dumps({"useMargins": True, "syncCursor": True, "hidePanelTitles": False}),
        "kibanaSavedObjectMeta": {"searchSourceJSON": json.dumps({"query": lens.kuery(""), "filter": []})},
    }
    return _saved("dashboard", object_id(name, space), "8.9.0", attributes, references)


def _laid_out(panels: list[Document]) -> Iterator[tuple[Document, Document]]:
    """Each panel goes to the highest place where it fits, and of those the leftmost."""
    floor = [0] * GRID_WIDTH
    for panel in panels:
        width, height = panel["size"]
        y, x = min((max(floor[x : x + width]), x) for x in range(GRID_WIDTH - width + 1))
        floor[x : x + width] = [y + height] * width
        yield panel, {"x": x, "y": y, "w": width, "h": height}


def _embeddable(panel: Document, space: str) -> tuple[str, Document, list[Document]]:
    if panel["kind"] == "text":
        linked = re.sub(r"\(dashboard:(\w+)\)", lambda m: f"(#/view/{object_id(m[1], space)})", panel["text"])
        return "visualization", _saved_vis("markdown", {"markdown": linked, "fontSize": 12}), []
    if panel["kind"] == "vega":
        spec = sources.read(f"vega/{panel['spec']}.yml")
        for param in spec.get("params", ()):
            param["value"] = panel["params"].get(param["name"], param["value"])
        return "visualization", _saved_vis("vega", {"spec": json.dumps(spec, indent=2)}), []
    view = {"type": "index-pattern", "id": object_id("events", space)}
    references = [view | {"name": f"indexpattern-datasource-layer-{lens.LAYER}"}]
    config: Document = {"attributes": lens.attributes(panel, references)}
    events = []
    for target in panel.get("drill_down", ()):
        action = {
            "factoryId": _DRILLDOWN,
            "name": f"Open the {target} dashboard",
            # Only the clicked value goes along: an incident's id would hide the suspect's other incidents.
            "config": {"useCurrentDateRange": True, "useCurrentFilters": False},
        }
        events.append({"eventId": target, "triggers": ["FILTER_TRIGGER"], "action": action})
        name = f"drilldown:{_DRILLDOWN}:{target}:dashboardId"
        references = [*references, {"type": "dashboard", "id": object_id(target, space), "name": name}]
    if events:
        config["enhancements"] = {"dynamicActions": {"events": events}}
    return "lens", config, references


def _saved_vis(kind: str, params: Document) -> Document:
    data = {"aggs": [], "searchSource": {"query": lens.kuery(""), "filter": []}}
    return {
        "savedVis": {
            "type": kind,
            "title": "",
            "description": "",
            "params": params,
            "uiState": {},
            "data": data,
        }
    }
