"""What the search server needs before the first event: mappings, the pipeline and retention."""

import hashlib
from functools import cache

import msgspec
from msgspec import Struct

from corrobot.collectors.errors import InputError
from corrobot.ecs.values import SENTENCE_LENGTH, Document
from corrobot.elastic import sources
from corrobot.elastic.client import Client, found
from corrobot.elastic.names import DATASETS, stream

PIPELINE = "corrobot-final"
MAPPINGS = "corrobot@mappings"
CUSTOM = "corrobot@custom"  # the user's own component template, which is never written

_SETTINGS = {
    "index.final_pipeline": PIPELINE,
    "index.codec": "best_compression",
    "index.auto_expand_replicas": "0-1",
}
_MAPPING_OF = {
    "keyword": {"type": "keyword", "ignore_above": SENTENCE_LENGTH},
    "stored": {"type": "double", "index": False, "doc_values": False},
}


class Resource(Struct, frozen=True):
    """Something that a PUT installs."""

    path: str
    body: Document
    users_own: bool = False  # once it exists, it is left as it is


@cache
def field_types() -> dict[str, str]:
    return {name: kind for name, (kind, _) in sources.read("fields.yml").items()}


def mappings() -> Document:
    # A field that is not listed stays in the event without being searchable. `strict` would lose the alert.
    root: Document = {"dynamic": False, "dynamic_templates": []}
    for name, kind in field_types().items():
        *parents, leaf = name.split(".")
        node = root
        for parent in parents:
            node = node.setdefault("properties", {}).setdefault(parent, {})
        mapping = _MAPPING_OF.get(kind, {"type": kind})
        if leaf == "*":
            node |= {"type": "object", "dynamic": True}
            root["dynamic_templates"].append({parents[-1]: {"path_match": name, "mapping": mapping}})
        else:
            node.setdefault("properties", {})[leaf] = mapping
    digest = hashlib.sha256(msgspec.json.encode(root)).hexdigest()[:16]
    return {"_meta": {"corrobot": digest}, **root}


def resources(elastic: bool) -> list[Resource]:
    """In the order of installation. `elastic` adds what OpenSearch refuses."""
    source = sources.read("indices.yml")
    wanted = [
        Resource(f"/_ingest/pipeline/{PIPELINE}", source["pipeline"]),
        Resource(
            f"/_component_template/{MAPPINGS}", {"template": {"mappings": mappings(), "settings": _SETTINGS}}
        ),
    ]
    for dataset in DATASETS:
        name = f"logs-corrobot.{dataset}"
        template: Document = {
            "index_patterns": [stream(dataset, "*")],
            "data_stream": {},
            "priority": 200,  # above the built-in template for logs-*-*
            "composed_of": [MAPPINGS],
        }
        if elastic:
            # LogsDB, the default from 9.0, may rebuild _source, and a scene's lists need their order.
            settings = {"index.lifecycle.name": name, "index.mode": "standard"}
            wanted += [
                Resource(f"/_ilm/policy/{name}", _retention(source["retention"][dataset]), users_own=True),
                Resource(f"/_component_template/{name}@settings", {"template": {"settings": settings}}),
            ]
            template["composed_of"] += [f"{name}@settings", CUSTOM]
            template["ignore_missing_component_templates"] = [CUSTOM]
        wanted.append(Resource(f"/_index_template/{name}", template))
    return wanted


def _retention(days: int) -> Document:
    hot = {"actions": {"rollover": {"max_age": "30d", "max_primary_shard_size": "50gb"}}}
    return {"policy": {"phases": {"hot": hot, "delete": {"min_age": f"{days}d", "actions": {"delete": {}}}}}}


def install_templates(client: Client, namespace: str, dry_run: bool = False) -> list[tuple[str, str]]:
    """Returns what was done, or would be, as pairs of a verb and a name."""
    steps = []
    for resource in resources(client.version().get("distribution") != "opensearch"):
        if resource.users_own and found(client.request, "GET", resource.path):
            steps.append(("keep", resource.path))
            continue
        if not dry_run:
            client.request("PUT", resource.path, resource.body)
        steps.append(("install", resource.path))
    for name in _outdated_streams(client, namespace):
        if not dry_run:
            client.request("POST", f"/{name}/_rollover")
        steps.append(("roll over", name))
    return steps


def _outdated_streams(client: Client, namespace: str) -> list[str]:
    """Streams that were first written before these templates: only a new index takes them."""
    pattern = stream("*", namespace)
    resolved = client.request("GET", f"/_resolve/index/{pattern}")
    if plain := [index["name"] for index in resolved["indices"] if "data_stream" not in index]:
        raise InputError(
            f"{', '.join(plain)}: events were written before `corrobot setup`, into a plain index with "
            "guessed field types. Delete it or choose another `namespace`, and run setup again"
        )
    current = mappings()["_meta"]["corrobot"]
    outdated = []
    for each in resolved["data_streams"]:
        newest = each["backing_indices"][-1]
        meta = client.request("GET", f"/{newest}/_mapping")[newest]["mappings"].get("_meta", {})
        if meta.get("corrobot") != current:
            outdated.append(each["name"])
    return outdated
