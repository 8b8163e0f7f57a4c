"""Kibana's HTTP API, in one space."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from corrobot.config import Kibana
from corrobot.elastic.client import TIMEOUT, ServerError, authorization, tls_context
from corrobot.elastic.names import space_path


class KibanaApi:
    def __init__(self, server: Kibana, timeout: float = 2 * TIMEOUT) -> None:
        url = (server.url or "").rstrip("/")
        self.name = f"Kibana at {url}"
        self._base = url + space_path(server.space)
        self._headers = {"kbn-xsrf": "true", "accept": "application/json"} | authorization(server)
        # Without retries, no redirect is followed, so the credentials go to this URL alone.
        self._pool = urllib3.PoolManager(ssl_context=tls_context(server), timeout=timeout, retries=False)

    def request(
        self, method: str, path: str, body: object = None, params: Mapping[str, str] | None = None
    ) -> Any:
        """Kibana's JSON answer. Anything but success raises ServerError."""
        return self._send(method, path, params, json=body)

    def upload(self, path: str, ndjson: bytes, params: Mapping[str, str]) -> Any:
        return self._send(
            "POST", path, params, fields={"file": ("corrobot.ndjson", ndjson, "application/ndjson")}
        )

    def _send(self, method: str, path: str, params: Mapping[str, str] | None, **content: Any) -> Any:
        url = f"{self._base}{path}?{urlencode(params)}" if params else self._base + path
        try:
            response = self._pool.request(method, url, headers=self._headers, **content)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ServerError(0, f"{self.name} cannot be reached: {error}") from None
        try:
            answer = msgspec.json.decode(response.data or b"{}")
        except (msgspec.DecodeError, ValueError):
            hint = "Is `kibana.url` its own address, with its base path?"
            raise ServerError(0, f"{self.name} answered {response.status}, but not in JSON. {hint}") from None
        if not 200 <= response.status < 300:
            cause = answer.get("message", answer) if isinstance(answer, dict) else answer
            raise ServerError(
                response.status, f"{self.name} answered {response.status} to {path}: {cause!s:.500}"
            )
        return answer
