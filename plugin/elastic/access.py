"""Whose credentials `setup`, `report` and `mark` use."""

from pathlib import Path

from msgspec.structs import replace

from corrobot.collectors.errors import InputError
from corrobot.config import Config, Elasticsearch, Output, load


def outputs_of(path: Path) -> Output:
    """Where a config sends events, without any secret."""
    return load(path, unused=("robots", "output", "kibana")).output


def load_for_people(path: Path) -> tuple[Config, Elasticsearch]:
    """The writer's key may only write. Kibana's is an Elasticsearch key too, so it is used where given."""
    config = load(path, unused=("robots", "output"))
    server, kibana = config.output.elasticsearch, config.kibana
    if server is None:
        raise InputError(f"{path} has no `output.elasticsearch`")
    if kibana and (kibana.api_key or kibana.user) and not server.opensearch:
        return config, replace(server, api_key=kibana.api_key, user=kibana.user, password=kibana.password)
    config = load(path, unused=("robots",))
    return config, config.output.elasticsearch or server
