"""What `setup` installs, as files for a manual import."""

import json
from pathlib import Path

from corrobot.elastic.rules import rules, with_receipt
from corrobot.elastic.saved_objects import ndjson, saved_objects
from corrobot.elastic.templates import resources


def export(folder: Path, space: str, opensearch: bool) -> list[Path]:
    requests = (f"PUT {each.path}\n{json.dumps(each.body, indent=2)}\n" for each in resources(not opensearch))
    contents = {"corrobot-templates.console": "\n".join(requests).encode()}
    if not opensearch:
        contents["corrobot-dashboards.ndjson"] = ndjson(saved_objects(space))
        contents["corrobot-rules.ndjson"] = ndjson([with_receipt(rule) for rule in rules().values()])
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in contents]
