"""Detection rules: from their files to Kibana's form, and into Kibana without undoing a user's changes."""

import hashlib
from collections.abc import Iterator

import msgspec

from corrobot.ecs.attack import FRAMEWORK, TECHNIQUES, Entry
from corrobot.ecs.values import Document
from corrobot.elastic import sources
from corrobot.elastic.client import found
from corrobot.elastic.kibana import KibanaApi

RULES = "/api/detection_engine/rules"
EXTERNAL_ALERTS = "eb079c62-4481-4d6e-9643-3ca499df7aaa"  # the rule_id of Elastic's own rule
EXCEPTION = {
    "item_id": "corrobot-has-its-own-rules",
    "name": "Corrobot",
    "description": "Corrobot's own rules raise its alerts, and leave out the low ones.",
    "type": "simple",
    "entries": [{"field": "event.module", "operator": "included", "type": "match", "value": "corrobot"}],
}


def rules() -> dict[str, Document]:
    """Each rule as Kibana's API takes it, by the name of its file."""
    common = sources.read("rule_defaults.yml")
    built = {}
    for name, own in sources.read_folder("rules").items():
        rule = common["every_rule"] | common["by_type"].get(own["type"], {}) | own
        rule["threat"] = _threat(rule.pop("attack", ()))
        rule["note"] = f"## Triage\n\n{rule['note']}\n{common['end_of_every_guide']}"
        rule["query"] = rule["query"].strip()
        built[name] = rule
    return built


def _threat(technique_ids: list[str]) -> list[Document]:
    def named(entry: Entry) -> Document:
        return {"id": entry.id, "name": entry.name, "reference": entry.reference}

    tactics: dict[Entry, list[Document]] = {}
    for known in map(TECHNIQUES.__getitem__, technique_ids):
        below = {"subtechnique": [named(known.subtechnique)]} if known.subtechnique else {}
        tactics.setdefault(known.tactic, []).append(named(known.technique) | below)
    return [
        {"framework": FRAMEWORK, "tactic": named(tactic), "technique": each}
        for tactic, each in tactics.items()
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def _digests(rule: Document) -> dict[str, str]:
    return {key: _digest(value) for key, value in rule.items() if key != "enabled"}


def with_receipt(rule: Document) -> Document:
    """The rule, with a digest of each field in its `meta`: later, that tells our old text from a user's."""
    return rule | {"meta": {"corrobot": _digests(rule)}}


def install_rules(kibana: KibanaApi, dry_run: bool = False) -> Iterator[tuple[str, str]]:
    """Yields what was done, or would be, as pairs of a verb and a name."""
    for rule in rules().values():
        name = f'rule "{rule["name"]}"'
        installed = found(kibana.request, "GET", RULES, params={"rule_id": rule["rule_id"]})
        if installed is None:
            if not dry_run:
                kibana.request("POST", RULES, with_receipt(rule))
            yield "install", name
            continue
        meta = installed.get("meta") or {}
        receipt = meta.get("corrobot", {})
        ours, theirs = _digests(rule), _digests(installed)
        differing = [key for key in ours if ours[key] != theirs.get(key)]
        # Kibana's editor replaces `meta`. With no receipt, every difference is taken for the user's.
        outdated = [key for key in differing if receipt and receipt.get(key) == theirs.get(key)]
        if outdated and not dry_run:
            meta = meta | {"corrobot": receipt | {key: ours[key] for key in outdated}}
            changes = {key: rule[key] for key in ("rule_id", "type", *outdated)}
            kibana.request("PATCH", RULES, changes | {"meta": meta})
        kept = [key for key in differing if key not in outdated]
        notes = [f", with your own {', '.join(kept)}"] * bool(kept) + [", disabled"] * (
            not installed["enabled"]
        )
        yield "update" if outdated else "keep", name + "".join(notes)


def except_from_external_alerts(kibana: KibanaApi, wanted: bool, dry_run: bool) -> Iterator[tuple[str, str]]:
    """Elastic's External Alerts rule promotes every `event.kind: alert`, so it would show ours twice."""
    name = "exception for Corrobot in the External Alerts rule"
    external = found(kibana.request, "GET", RULES, params={"rule_id": EXTERNAL_ALERTS})
    if external is None:
        if wanted:
            yield "skip", f"{name}: this space does not have that rule"
        return
    item = {"item_id": str(EXCEPTION["item_id"])}
    if found(kibana.request, "GET", "/api/exception_lists/items", params=item):
        yield "keep", name
    elif wanted:
        if not dry_run:
            kibana.request("POST", f"{RULES}/{external['id']}/exceptions", {"items": [EXCEPTION]})
        yield "install", name
    elif external["enabled"]:
        yield "skip", f"{name}: that rule is on and will show each alert twice; add --except-external-alerts"
