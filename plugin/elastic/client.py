"""One thin client over `elasticsearch` or `opensearch-py`. It never retries: its callers decide that."""

import ssl
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from corrobot.collectors.errors import InputError
from corrobot.config import Elasticsearch, Server

if TYPE_CHECKING:
    from corrobot.ecs import Event

TIMEOUT = 30.0  # seconds


class ServerError(InputError):
    """A request failed as a whole. `status` is the HTTP status, or 0 where no usable answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Outcome(Struct, frozen=True):
    """What became of one event of a bulk request: 201 is stored, and 409 was stored before."""

    status: int
    error: str = ""


def found(request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A request's answer, or None for 404."""
    try:
        return request(*args, **kwargs)
    except ServerError as error:
        if error.status == 404:
            return None
        raise


def authorization(server: Server) -> dict[str, str]:
    """The libraries would take a password in ASCII or Latin-1 only. The servers read it as UTF-8."""
    if server.api_key:
        if not server.api_key.isascii():
            raise InputError("api_key has a character that no key has: give the key in its encoded form")
        return {"authorization": f"ApiKey {server.api_key}"}
    if server.user:
        return {"authorization": f"Basic {b64encode(f'{server.user}:{server.password}'.encode()).decode()}"}
    return {}


def tls_context(server: Server) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=server.ca_file)
    except OSError as error:
        raise InputError(f"ca_file {server.ca_file} cannot be used: {error.strerror}") from None
    if not server.verify:
        import urllib3

        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return context


def _cause(answer: object) -> str:
    error = answer.get("error", answer) if isinstance(answer, dict) else answer
    return (f"{error.get('type')}: {error.get('reason')}" if isinstance(error, dict) else str(error))[:500]


class Client(ABC):
    name: str  # for messages; it holds no secret

    @abstractmethod
    def _send(self, method: str, path: str, body: object, params: dict[str, str], media: str) -> Any: ...

    @abstractmethod
    def close(self) -> None: ...

    def request(
        self, method: str, path: str, body: object = None, params: Mapping[str, str] | None = None
    ) -> Any:
        """The server's JSON answer. Anything but success raises ServerError."""
        return self._send(method, path, body, dict(params or {}), "application/json")

    def version(self) -> dict[str, Any]:
        answer = self.request("GET", "/")
        if not (isinstance(answer, dict) and isinstance(version := answer.get("version"), dict)):
            raise self.stranger()
        return version

    def stranger(self) -> ServerError:
        return ServerError(0, f"{self.name} does not answer as a search server does; check its url")

    def bulk(self, events: "Sequence[Event]") -> list[Outcome]:
        """Create each event under its id, and say what became of each, in order."""
        if not events:
            return []
        lines = b"".join(
            b"%b\n%b\n"
            % (msgspec.json.encode({"create": {"_index": event.stream, "_id": event.id}}), event.body)
            for event in events
        )
        wanted = {"filter_path": "items.create.status,items.create.error,items.create.failure_store"}
        answer = self._send("POST", "/_bulk", lines, wanted, "application/x-ndjson")
        items = answer.get("items", ()) if isinstance(answer, dict) else ()
        if len(items) != len(events):
            raise ServerError(0, f"{self.name} answered for {len(items)} of {len(events)} events")
        return [_outcome(item["create"]) for item in items]

    def _refusal(self, status: int, answer: object) -> ServerError:
        return ServerError(status, f"{self.name} answered {status}: {_cause(answer)}")

    def _silence(self, cause: object) -> ServerError:
        return ServerError(0, f"{self.name} cannot be reached: {cause}")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


def _outcome(item: dict[str, Any]) -> Outcome:
    # With the failure store on, Elasticsearch answers 201 for a document that it rejected.
    if item.get("failure_store") == "used":
        return Outcome(400, "rejected, and kept in the data stream's failure store")
    return Outcome(item["status"], _cause(item) if "error" in item else "")


class _Elasticsearch(Client):
    def __init__(self, server: Elasticsearch, timeout: float) -> None:
        import elasticsearch

        url = (server.url or "").rstrip("/")
        self.name = f"Elasticsearch at {url}" if url else "Elastic Cloud"
        options: dict[str, Any] = {"headers": authorization(server)}
        if not url or url.startswith("https:"):
            options |= {
                "ssl_context": tls_context(server),
                "verify_certs": server.verify,
                "ssl_show_warn": False,
            }
        if url:
            # The client insists on a port.
            parts = urlsplit(url)
            port = "" if parts.port else ":443" if parts.scheme == "https" else ":80"
            options["hosts"] = f"{parts.scheme}://{parts.netloc}{port}{parts.path}"
        else:
            options["cloud_id"] = server.cloud_id
        self._client = elasticsearch.Elasticsearch(request_timeout=timeout, max_retries=0, **options)

    def _send(self, method: str, path: str, body: object, params: dict[str, str], media: str) -> Any:
        import elasticsearch

        headers = {"accept": "application/json", **({} if body is None else {"content-type": media})}
        try:
            return self._client.perform_request(method, path, params=params, headers=headers, body=body).body
        except elasticsearch.UnsupportedProductError:
            hint = "does not say that it is Elasticsearch. For OpenSearch, set `opensearch: true`"
            raise ServerError(0, f"{self.name} {hint}") from None
        except elasticsearch.ApiError as error:
            if error.status_code == 406:
                hint = "refuses Elasticsearch 8's media types. For OpenSearch, set `opensearch: true`"
                raise ServerError(0, f"{self.name} {hint}") from None
            raise self._refusal(error.status_code, error.body) from None
        except elasticsearch.TransportError as error:
            raise self._silence(error.errors[0] if error.errors else error.message) from None

    def close(self) -> None:
        self._client.close()


class _OpenSearch(Client):
    def __init__(self, server: Elasticsearch, timeout: float) -> None:
        try:
            import opensearchpy
        except ImportError:
            raise InputError("`opensearch: true` needs one more package: pip install opensearch-py") from None
        if not server.url:
            raise InputError("`opensearch: true` needs a `url`")
        url = server.url.rstrip("/")
        self.name = f"OpenSearch at {url}"
        options: dict[str, Any] = {"ssl_context": tls_context(server)} if url.startswith("https:") else {}
        options["headers"] = authorization(server)
        self._client = opensearchpy.OpenSearch(url, timeout=timeout, max_retries=0, **options)

    def _send(self, method: str, path: str, body: object, params: dict[str, str], media: str) -> Any:
        import opensearchpy

        headers = {"content-type": media}
        try:
            return self._client.transport.perform_request(method, path, params, body, headers=headers)
        except opensearchpy.ConnectionError as error:
            raise self._silence(error.info) from None
        except opensearchpy.TransportError as error:
            raise self._refusal(int(error.status_code), error.info or error.error) from None
        except opensearchpy.SerializationError:
            raise self.stranger() from None

    def close(self) -> None:
        self._client.close()


def connect(server: Elasticsearch | None, timeout: float = TIMEOUT) -> Client:
    """Nothing is sent until the first request."""
    if server is None:
        raise InputError("the config has no `output.elasticsearch`")
    try:
        return (_OpenSearch if server.opensearch else _Elasticsearch)(server, timeout)
    except ValueError as error:
        raise InputError(f"`output.elasticsearch` cannot be used: {error}") from None
