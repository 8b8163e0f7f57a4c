import pytest

from tests.zeek import packets


@pytest.mark.parametrize("name", ["zenoh", "udpros"])
def test_a_protocol_that_is_not_decoded_is_named(zeek, name):
    logs = zeek(name)
    assert name in logs.services()
    assert {(spot.protocol, spot.reason) for spot in logs.blind} == {(name, "not_decoded")}


def test_udpros_shows_without_the_request_for_it(tap, capture):
    logs = tap([packet for packet in capture("udpros") if packet.protocol == packets.UDP])
    assert {(spot.protocol, spot.reason) for spot in logs.blind} == {("udpros", "not_decoded")}
