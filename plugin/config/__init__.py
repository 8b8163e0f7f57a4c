"""The config file."""

from corrobot.config.models import load_model
from corrobot.config.reading import load
from corrobot.config.schema import (
    UNASSIGNED,
    Allowance,
    Config,
    Elasticsearch,
    Kibana,
    Maintenance,
    Monitoring,
    Output,
    Robot,
    Server,
    Tls,
    Zeek,
)

__all__ = [
    "UNASSIGNED",
    "Allowance",
    "Config",
    "Elasticsearch",
    "Kibana",
    "Maintenance",
    "Monitoring",
    "Output",
    "Robot",
    "Server",
    "Tls",
    "Zeek",
    "load",
    "load_model",
]
