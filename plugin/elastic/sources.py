"""Reads the files of `dashboards/`."""

from importlib.resources import files
from typing import Any

import yaml

FOLDER = files("corrobot.dashboards")


def read(name: str) -> Any:
    return yaml.safe_load(FOLDER.joinpath(name).read_bytes())


def read_folder(name: str) -> dict[str, Any]:
    """Each YAML file of a folder, by its name without the suffix."""
    found = sorted(entry.name for entry in FOLDER.joinpath(name).iterdir() if entry.name.endswith(".yml"))
    return {entry.removesuffix(".yml"): read(f"{name}/{entry}") for entry in found}
