from corrobot.collectors.traffic import Flow, GraphChange, Notice, NoticeKind
from corrobot.config import Config, Robot
from corrobot.service import fleet as module
from corrobot.service.fleet import Fleet

MAC_A, MAC_B, STRANGER = "02:00:00:00:00:0a", "02:00:00:00:00:0b", "02:00:00:00:00:66"


def fleet(**robots):
    return Fleet(Config(robots=tuple(Robot(name=name, **keys) for name, keys in robots.items())))


def seen(source, destination="239.255.0.1", mac="", topic="/scan", **more):
    flow = Flow(source=source, destination=destination, source_mac=mac)
    return GraphChange(
        time=0, seen=0, flow=flow, protocol="rtps", topic=topic, role="publisher", present=True, **more
    )


def test_a_single_robot_needs_no_hosts():
    assert fleet(a={"rosbridge": "ws://10.0.0.1"}).owners(seen("10.9.9.9")) == ["a"]


def test_identical_topics_go_by_address_and_the_narrowest_subnet():
    robots = fleet(
        a={"hosts": ("10.0.0.0/16",)},
        b={"hosts": ("10.0.2.0/24", "FD00::1")},
        c={"rosbridge": "ws://10.1.0.1"},
    )
    assert robots.owners(seen("10.0.1.5")) == ["a"]
    assert robots.owners(seen("10.0.2.5")) == robots.owners(seen("fd00::1")) == ["b"]
    assert robots.owners(seen("10.66.0.1", "10.1.0.1")) == ["c"]
    assert robots.owners(seen("10.0.1.5", "10.0.2.5")) == ["a", "b"]
    assert robots.owners(seen("10.66.0.1")) == robots.owners(seen("rubbish")) == []


def test_a_shared_server_blames_only_the_robot_that_it_talks_to():
    robots = fleet(a={"hosts": ("10.0.0.1", "10.0.0.9")}, b={"hosts": ("10.0.0.2", "10.0.0.9")})
    assert robots.owners(seen("10.0.0.9", "10.0.0.2")) == ["b"]
    assert robots.owners(seen("10.0.0.9")) == []


def test_macs_follow_swapped_leases():
    robots = fleet(
        a={"hosts": ("10.0.0.1", MAC_A.upper().replace(":", "-"))}, b={"hosts": ("10.0.0.2", MAC_B)}
    )
    assert robots.owners(seen("10.0.0.1", mac=STRANGER)) == ["a"]  # an impostor
    for _ in range(100):
        assert robots.owners(seen("10.0.0.2", mac=MAC_A)) == ["a"]
    assert robots.owners(seen("10.0.0.1", mac=MAC_B)) == ["b"]
    assert robots.owners(seen("10.0.0.1", mac=STRANGER)) == []  # the next holder of the lease


def test_host_names_follow_roaming_and_outlast_a_dns_failure(monkeypatch):
    dns = {"a.example": {"10.0.0.1"}, "b.example": {"10.0.0.2"}}
    monkeypatch.setattr(module, "_addresses", dns.get)
    robots = fleet(a={"hosts": ("a.example",)}, b={"hosts": ("b.example",)})
    assert robots.owners(seen("10.0.0.2")) == ["b"]
    dns.update({"a.example": {"10.0.0.2"}, "b.example": {"10.0.7.2"}})
    robots.resolve()
    assert robots.owners(seen("10.0.0.2")) == ["a"]
    dns.clear()
    robots.resolve()
    assert robots.owners(seen("10.0.7.2")) == ["b"]
    assert robots.unresolved == ["a.example", "b.example"]


def test_domains_and_namespaces_part_robots_on_one_host():
    robots = fleet(a={"domain": 1}, b={"domain": 2, "namespace": "/b"}, c={"domain": 2, "namespace": "/b2"})
    assert robots.owners(seen("10.0.0.1", domain=1)) == ["a"]
    assert robots.owners(seen("10.0.0.1", domain=2, topic="/b2/laser/scan")) == ["c"]
    assert robots.owners(seen("10.0.0.1", domain=2, topic="/tf", node="/b/driver")) == ["b"]
    assert (
        robots.owners(seen("10.0.0.1", domain=2))
        == robots.owners(seen("10.0.0.1", domain=3, topic="/b/scan"))
        == []
    )


def test_a_notice_goes_to_its_victim():
    keys = {"kind": NoticeKind.SECOND_SOURCE, "message": "", "victim": "10.0.0.2"}
    notice = Notice(time=0, seen=0, flow=Flow(source="10.0.0.66"), protocol="rtps", **keys)
    assert fleet(a={"hosts": ("10.0.0.1",)}, b={"hosts": ("10.0.0.2",)}).owners(notice) == ["b"]
