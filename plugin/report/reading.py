"""Events from NDJSON files, or from the server."""

import codecs
import io
import sys
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec

from corrobot.collectors.errors import InputError
from corrobot.collectors.unpacking import CUT_SHORT, unpacked
from corrobot.elastic.names import stream
from corrobot.report.events import CutShort, Event, decode
from corrobot.terminal import counted, say

if TYPE_CHECKING:
    from corrobot.elastic.client import Client

MAX_LINE = 1 << 20  # bytes
PAGE = 2000  # events a request


def from_file(path: Path) -> Iterator[Event]:
    if str(path) == "-":
        yield from _lines(sys.stdin.buffer, "standard input")
        return
    with path.open("rb") as raw:
        try:
            yield from _lines(unpacked(raw), str(path))
        except CUT_SHORT as error:
            raise InputError(f"{path}: its compression is damaged: {error}") from None


def _lines(file: IO[bytes] | io.BufferedIOBase, name: str) -> Iterator[Event]:
    cut: list[int] = []
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), b""), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"{name}, line {number}: longer than {MAX_LINE:,} bytes, which no event is")
        if line.isspace():
            continue
        try:
            yield decode(line.removeprefix(codecs.BOM_UTF8).rstrip(b"\0\r\n"))
        except CutShort:  # `watch` is writing it, or lost power and went on below it
            cut.append(number)
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
    if cut:
        say(f"{name}: {counted(len(cut), 'line')} cut short and left out, from line {cut[0]} on")


def from_server(client: "Client", namespace: str, since: datetime, until: datetime) -> Iterator[Event]:
    span = {"range": {"@timestamp": {"gte": since.isoformat(), "lte": until.isoformat()}}}
    return _search(
        client, namespace, span, {"terms": {"event.dataset": ["corrobot.incident", "corrobot.health"]}}
    )


def incident_from_server(client: "Client", namespace: str, incident_id: str) -> Iterator[Event]:
    return _search(client, namespace, {"term": {"corrobot.incident.id": incident_id}})


def _search(client: "Client", namespace: str, *filters: object) -> Iterator[Event]:
    """Oldest first."""
    streams = stream("*", namespace)
    search: dict[str, Any] = {
        "size": PAGE,
        "query": {"bool": {"filter": filters}},
        "sort": [{"@timestamp": "asc"}, {"event.id": "asc"}],
        "track_total_hits": False,
    }
    whole = {"allow_partial_search_results": "false"}
    while True:
        answer = client.request("POST", f"/{streams}/_search", search, whole)
        if not isinstance(answer, dict) or "_shards" not in answer:
            raise client.stranger()
        if not answer["_shards"]["total"]:
            raise InputError(f"{client.name} has no {streams}, or these credentials may not read it")
        hits = answer["hits"]["hits"]
        yield from (decode(msgspec.json.encode(hit["_source"])) for hit in hits)
        if len(hits) < PAGE:
            return
        search["search_after"] = hits[-1]["sort"]


def chosen(
    events: Iterable[Event], since: datetime | None, until: datetime | None, robots: Collection[str]
) -> Iterator[Event]:
    unseen = set(robots)
    for event in events:
        if (since or event.time) <= event.time <= (until or event.time) and (
            not robots or event.host.name in robots
        ):
            unseen.discard(event.host.name)
            yield event
    # A misspelt name must not read as a quiet day.
    if unseen:
        raise InputError(f"--robot: no event is about {', '.join(sorted(unseen))}")
