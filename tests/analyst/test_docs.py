"""The docs' tables of fields, patterns and rules are those of the code."""

import re
from pathlib import Path

from corrobot.ecs.patterns import ADVICE
from corrobot.elastic import sources
from corrobot.elastic.rules import rules

DOCS = Path(__file__).resolve().parents[2] / "docs"


def fields_table():
    rows = (f"| `{name}` | {kind} | {text} |\n" for name, (kind, text) in sources.read("fields.yml").items())
    return f"| Field | Type | Meaning |\n|---|---|---|\n{''.join(rows)}"


def patterns_table():
    queries = {name: rule["query"] for name, rule in rules().items()}

    def rule_of(pattern):
        return next(name for name, query in queries.items() if re.search(rf"\b{pattern}\b", query))

    rows = (
        f"| `{pattern}` | {advice.title} | {advice.technique or 'none'} | `{rule_of(pattern)}` |\n"
        for pattern, advice in ADVICE.items()
    )
    return f"| `corrobot.pattern` | Title | ATT&CK for ICS | Rule |\n|---|---|---|---|\n{''.join(rows)}"


def test_the_fields():
    assert fields_table() in (DOCS / "events.md").read_text()


def test_the_patterns():
    assert patterns_table() in (DOCS / "triage.md").read_text()


def test_the_rules_and_retention():
    page = (DOCS / "elastic.md").read_text()
    assert [name for name in rules() if f"`{name}`" not in page] == []
    for dataset, days in sources.read("indices.yml")["retention"].items():
        assert re.search(rf"^\| `{dataset}`.*\| {days} days \|$", page, re.MULTILINE)
