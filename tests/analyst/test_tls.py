"""Certificates are checked by default, by each of the three clients."""

import ssl
import subprocess

import pytest

from corrobot.collectors.errors import InputError
from corrobot.config import Elasticsearch, Kibana
from corrobot.elastic.client import ServerError, connect
from corrobot.elastic.kibana import KibanaApi
from tests.analyst.stand_in_kibana import KEY, stand_in_kibana

CLIENTS = {
    "elasticsearch": lambda **given: connect(Elasticsearch(**given)),
    "opensearch": lambda **given: connect(Elasticsearch(opensearch=True, **given)),
    "kibana": lambda **given: KibanaApi(Kibana(**given)),
}
pytestmark = pytest.mark.parametrize("client", CLIENTS.values(), ids=CLIENTS)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    with stand_in_kibana(context) as server:
        yield server.url, str(folder / "ca.pem")


def failure(client):
    with pytest.raises(ServerError) as refusal:
        client.request("GET", "/nothing")
    return refusal.value


def test_an_unknown_certificate_is_refused(client, secured):
    error = failure(client(url=secured[0], api_key=KEY))
    assert error.status == 0 and "CERTIFICATE_VERIFY_FAILED" in str(error)


def test_the_key_gets_through_with_the_ca_or_with_checking_off(client, secured):
    url, ca = secured
    assert failure(client(url=url, api_key=KEY, ca_file=ca)).status == 404
    assert failure(client(url=url, api_key=KEY, verify=False)).status == 404
    assert failure(client(url=url, user="someone", password="pässword€", ca_file=ca)).status == 401


def test_a_certificate_for_another_name_is_refused(client, secured):
    url, ca = secured
    error = failure(client(url=url.replace("127.0.0.1", "localhost"), api_key=KEY, ca_file=ca))
    assert error.status == 0 and "localhost" in str(error)


def test_a_ca_file_that_is_no_certificate_is_named(client, secured):
    with pytest.raises(InputError, match=r"ca_file .*test_tls.py cannot be used"):
        client(url=secured[0], ca_file=__file__)
