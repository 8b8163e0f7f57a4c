"""What things are called in Elasticsearch and Kibana."""

from urllib.parse import quote

from corrobot.config import Kibana

DATASETS = ("incident", "score", "health", "inventory")


def stream(dataset: str, namespace: str) -> str:
    return f"logs-corrobot.{dataset}-{namespace}"


def object_id(name: str, space: str) -> str:
    """Ids are unique across spaces: Kibana would give a second space's copy a random one, and break links."""
    return f"corrobot-{name}" if space == "default" else f"corrobot-{name}-{space}"


def space_path(space: str) -> str:
    return "" if space == "default" else f"/s/{quote(space, safe='')}"


def dashboard_url(kibana: Kibana | None, dashboard: str, query: str, start: str, end: str) -> str:
    """A link that opens a dashboard on a KQL query and a span of time."""
    if kibana is None or not kibana.url:
        return ""
    rison = query.replace("!", "!!").replace("'", "!'")
    return (
        f"{kibana.url.rstrip('/')}{space_path(kibana.space)}"
        f"/app/dashboards#/view/{quote(object_id(dashboard, kibana.space))}"
        f"?_g=(time:(from:'{start}',to:'{end}'))&_a=(query:(language:kuery,query:'{quote(rison, safe=':')}'))"
    )
