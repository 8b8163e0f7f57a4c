"""A real search server for the tests.

`make test` installs OpenSearch, and the fixtures start it once. The `elasticsearch` client reaches it
through a proxy that translates the two headers by which that client tells the products apart.

CORROBOT_TEST_OPENSEARCH     the URL of a running OpenSearch to use instead
CORROBOT_TEST_ELASTICSEARCH  the URL of a real Elasticsearch, for that client
CORROBOT_TEST_API_KEY        its key; SSL_CERT_FILE names its CA

`python -m tests.search_server PORT` keeps one running.
"""

import http.client
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from corrobot.config import Elasticsearch
from corrobot.elastic.client import ServerError, connect
from corrobot.elastic.names import DATASETS, stream
from corrobot.elastic.templates import install_templates

INSTALLED = Path(__file__).resolve().parents[1] / ".tools" / "opensearch"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _hand_to_nobody(folder):
    """OpenSearch refuses to run as root, and `nobody` cannot read a checkout in root's home."""
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    prefix = INSTALLED
    if not all(path.stat().st_mode & stat.S_IXOTH for path in (INSTALLED, *INSTALLED.parents)):
        prefix = shutil.copytree(INSTALLED, folder / "installed", symlinks=True)
    return prefix, {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def running_opensearch(port):
    assert INSTALLED.is_dir(), "OpenSearch is not installed: run `make .tools/opensearch/installed`"
    with tempfile.TemporaryDirectory(prefix="corrobot-opensearch-") as name:
        folder = Path(name)
        shutil.copytree(INSTALLED / "libexec/opensearch/config", folder / "config")
        prefix, user = _hand_to_nobody(folder) if os.geteuid() == 0 else (INSTALLED, {})
        home = prefix / "libexec/opensearch"
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        # Its own launcher starts four more JVMs first, and writes into the installation.
        command = [
            prefix / "lib/jvm/bin/java",
            *("-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            f"-javaagent:{home}/agent/opensearch-agent.jar",
            f"-Djava.io.tmpdir={folder}",
            "-Dlog4j2.disable.jmx=true",
            f"-Dopensearch.path.home={home}",
            f"-Dopensearch.path.conf={folder}/config",
            *("-Dopensearch.distribution.type=tar", "-Dopensearch.bundled_jdk=true"),
            *("-cp", f"{home}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
            *(f"-E{key}={value}" for key, value in settings.items()),
        ]
        log = folder / "output.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **user
            )
        try:
            url = f"http://127.0.0.1:{port}"
            deadline = time.monotonic() + 300
            while not _answers(f"{url}/_cluster/health?wait_for_status=yellow"):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
                time.sleep(0.2)
            yield url
        finally:
            process.kill()
            process.wait()


def _answers(url):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=40),
    ):
        return True
    return False


class _Translator(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        media = (
            "application/x-ndjson" if "ndjson" in self.headers.get("content-type", "") else "application/json"
        )
        upstream = http.client.HTTPConnection(self.server.upstream, timeout=120)
        try:
            upstream.request(
                self.command, self.path, body, {"content-type": media, "accept": "application/json"}
            )
            answer = upstream.getresponse()
            content = answer.read()
        finally:
            upstream.close()
        self.send_response(answer.status)
        self.send_header("content-type", answer.getheader("content-type", "application/json"))
        self.send_header("content-length", str(len(content)))
        self.send_header("x-elastic-product", "Elasticsearch")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = forward

    def log_message(self, *_):
        pass


@contextmanager
def translating_proxy(upstream, port=0):
    """Yields its URL. Leave it and enter it again on the same port, for a server that was down."""
    with ThreadingHTTPServer(("127.0.0.1", port), _Translator) as proxy:
        proxy.upstream = urlsplit(upstream).netloc
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


@pytest.fixture(scope="session")
def opensearch_url():
    if given := os.environ.get("CORROBOT_TEST_OPENSEARCH"):
        yield given
    else:
        with running_opensearch(free_port()) as url:
            yield url


@pytest.fixture(scope="session")
def elasticsearch_url(request):
    if given := os.environ.get("CORROBOT_TEST_ELASTICSEARCH"):
        yield given
    else:
        with translating_proxy(request.getfixturevalue("opensearch_url")) as url:
            yield url


@contextmanager
def own_namespace(url, opensearch):
    """`output.elasticsearch` for data streams that nothing else uses, with the templates installed."""
    key = None if opensearch else os.environ.get("CORROBOT_TEST_API_KEY")
    server = Elasticsearch(
        url=url, api_key=key, opensearch=opensearch, namespace=f"test{uuid.uuid4().hex[:12]}"
    )
    with connect(server, timeout=120) as client:
        install_templates(client, server.namespace)
        try:
            yield server
        finally:
            for dataset in DATASETS:
                with suppress(ServerError):
                    client.request("DELETE", f"/_data_stream/{stream(dataset, server.namespace)}")


@pytest.fixture(params=["elasticsearch", "opensearch"])
def search_server(request):
    """Runs a test once with each client library."""
    url = request.getfixturevalue(f"{request.param}_url")
    with own_namespace(url, request.param == "opensearch") as server:
        yield server


def indexed(server):
    """Every event in a namespace, oldest first."""
    streams = stream("*", server.namespace)
    with connect(server, timeout=120) as client:
        client.request("POST", f"/{streams}/_refresh")
        answer = client.request(
            "POST", f"/{streams}/_search", {"size": 10_000, "sort": [{"@timestamp": "asc"}]}
        )
    return [hit["_source"] for hit in answer["hits"]["hits"]]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_opensearch(int(sys.argv[1])) as address:
        print(f"export CORROBOT_TEST_OPENSEARCH={address}", flush=True)
        signal.pause()
