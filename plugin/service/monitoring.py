"""/metrics for Prometheus, and /health."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from corrobot.collectors.errors import InputError
from corrobot.config import Monitoring
from corrobot.service.log import log


@contextmanager
def serve(settings: Monitoring, metrics: Collector, health: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """It answers from its own threads, so it can report an event loop that hangs."""
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.answer(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(registry))
            elif path == "/health":
                report = health()
                status = HTTPStatus.SERVICE_UNAVAILABLE if report["status"] == "failing" else HTTPStatus.OK
                self.answer(status, "application/json", json.dumps(report).encode() + b"\n")
            else:
                self.answer(HTTPStatus.NOT_FOUND, "text/plain", b"Try /health or /metrics.\n")

        def answer(self, status: HTTPStatus, media: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", media)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.address else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: Any, client_address: Any) -> None:
            log.debug("a monitoring request failed", exc_info=True)

    try:
        server = Server((settings.address, settings.port), Handler)
    except OSError as error:
        raise InputError(
            f"monitoring cannot listen on {settings.address} port {settings.port}: {error.strerror}. "
            "If Corrobot is not running already, change monitoring.port"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="monitoring", daemon=True).start()
        log.info("/health and /metrics are on %s port %d", *server.server_address[:2])
        try:
            yield
        finally:
            server.shutdown()
