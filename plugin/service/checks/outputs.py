"""Tries the file, the spool, the search server and Kibana."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from corrobot.collectors.errors import InputError
from corrobot.config import Config, Elasticsearch, load
from corrobot.delivery import Outputs
from corrobot.delivery.ndjson import refuse_other_file
from corrobot.delivery.outputs import is_full
from corrobot.delivery.spool import Spool
from corrobot.ecs import Encoder
from corrobot.elastic.client import Client, ServerError, connect
from corrobot.elastic.kibana import KibanaApi
from corrobot.elastic.names import DATASETS, stream
from corrobot.service.checks.verdict import Verdict

TIMEOUT = 10.0  # seconds


def _writable(subject: str, name: str) -> Verdict:
    path = Path(name)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        return Verdict("FAIL", subject, f"{path} cannot be written; does its folder exist, and is it yours?")
    if is_full(name):
        return Verdict("FAIL", subject, f"the disk of {path} is full")
    return Verdict("ok", subject, f"{path} can be written")


def _if_allowed(request: Callable[..., Any], *args: str) -> Any:
    """A writer's key may do nothing but write, so a 403 proves that it is known and no more."""
    try:
        return request(*args)
    except ServerError as error:
        if error.status == 403:
            return None
        raise


def _check_server(server: Elasticsearch, client: Client) -> Iterator[Verdict]:
    _if_allowed(client.version)
    yield Verdict("ok", "server", f"{client.name} answers")
    if not server.verify:
        yield Verdict(
            "warn", "server", "its certificate is not checked; give ca_file instead of verify: false"
        )
    elif (server.url or "").startswith("http:") and (server.api_key or server.user):
        yield Verdict("warn", "server", "the credentials travel unencrypted; use https")
    try:
        templates = [
            _if_allowed(client.request, "GET", f"/_index_template/logs-corrobot.{name}") for name in DATASETS
        ]
    except ServerError as error:
        if error.status != 404:
            raise
        yield Verdict(
            "FAIL", "server", "the index templates are missing; run `corrobot setup` before any event is sent"
        )
    else:
        if all(templates):
            yield Verdict("ok", "server", "the index templates are installed")
        else:
            yield Verdict(
                "ok", "server", "these credentials may not read templates; --test-alert tries a write"
            )


def _check_spool(config: Config) -> Iterator[Verdict]:
    assert config.output.spool
    yield _writable("spool", config.output.spool)
    if Path(config.output.spool).is_file():
        with closing(Spool(config.output.spool, config.output.spool_mb * 1_000_000)) as spool:
            if waiting := spool.count():
                yield Verdict("warn", "spool", f"{waiting} events wait for the server")
            if rejected := spool.count(rejected=True):
                advice = "mend the cause, then use --resend"
                yield Verdict(
                    "FAIL", "spool", f"{rejected} events were rejected ({spool.last_rejection()}); {advice}"
                )


def check_outputs(config: Config) -> Iterator[Verdict]:
    output = config.output
    if output.file:
        try:
            refuse_other_file(output.file)
            yield _writable("file", output.file)
        except (InputError, OSError) as error:
            yield Verdict("FAIL", "file", str(error))
    if not output.elasticsearch:
        return
    try:
        with connect(output.elasticsearch, TIMEOUT) as client:
            yield from _check_server(output.elasticsearch, client)
    except InputError as error:
        unknown = isinstance(error, ServerError) and error.status == 401
        yield Verdict(
            "FAIL", "server", f"{error}{'; check api_key, or user and password' if unknown else ''}"
        )
    try:
        yield from _check_spool(config)
    except InputError as error:
        yield Verdict("FAIL", "spool", str(error))


def check_kibana(path: Path) -> Verdict:
    try:
        server = load(path).kibana
    except InputError as error:
        return Verdict("warn", "kibana", f"not tried, and only setup needs it: {error}")
    assert server
    try:
        kibana = KibanaApi(server, TIMEOUT)
        kibana.request("GET", "/api/status")
    except InputError as error:
        return Verdict("FAIL", "kibana", str(error))
    return Verdict("ok", "kibana", f"{kibana.name} answers")


def send_test_alert(config: Config) -> Iterator[Verdict]:
    """Past the spool, so that a failed test does not surface days later."""
    event, server = Encoder(config).test_alert(time.time_ns()), config.output.elasticsearch
    try:
        if config.output.file:
            with Outputs(replace(config, output=replace(config.output, elasticsearch=None))) as outputs:
                outputs.send([event])
            yield Verdict("ok", "test alert", f"written to {config.output.file}")
        if server:
            with connect(server, TIMEOUT) as client:
                (outcome,) = client.bulk([event])
            if outcome.status != 201:
                raise InputError(f"refused with {outcome.status}: {outcome.error}")
            where = stream("incident", server.namespace)
            yield Verdict(
                "ok", "test alert", f"stored in {where}; Elastic Security should show it within minutes"
            )
        elif not config.output.file:
            raise InputError("the config has no output to send it to")
    except (InputError, OSError) as error:
        yield Verdict("FAIL", "test alert", str(error))


def resend(config: Config) -> Verdict:
    if not config.output.elasticsearch:
        return Verdict("FAIL", "resend", "the config has no output.elasticsearch")
    try:
        with Outputs(config, tell=lambda action, message: None) as outputs:
            assert outputs.spool
            count = outputs.spool.requeue()
    except InputError as error:
        return Verdict("FAIL", "resend", str(error))
    return Verdict("ok", "resend", f"{count} rejected events were sent again")
