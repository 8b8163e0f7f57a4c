"""What a config file may say. `__post_init__` raises ValueError for keys that do not fit together."""

import ipaddress
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from corrobot.collectors.records import SECOND
from corrobot.detector import policy
from corrobot.detector.findings import Pattern

UNASSIGNED = "unassigned"  # stands in for a robot's name on traffic that belongs to none
LONGEST_SUPPRESSION = timedelta(days=366)
MAC = re.compile(r"[0-9a-f]{2}([:-][0-9a-f]{2}){5}", re.IGNORECASE)
HOST_NAME = re.compile(r"([\w-]{1,63}\.){0,15}(?!\d+\.?$)[\w-]{1,63}\.?")


def _text(pattern: str, expected: str) -> Meta:
    return Meta(pattern=rf"\A(?:{pattern})\Z", description=expected)


# The reader acts on `extra`: it finds a path from the file's folder, and never quotes a secret.
Path = Annotated[str, Meta(min_length=1, description="a path", extra={"path": True})]
Secret = Annotated[
    str, Meta(pattern=r"\A[^\x00-\x1f]+\Z", description="one line of text", extra={"secret": True})
]
Token = Annotated[str, Meta(pattern=r"\A[ -~]+\Z", description="one line of ASCII", extra={"secret": True})]
Name = Annotated[str, _text(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", "a name with no slash or leading dot")]
RosName = Annotated[str, _text(r"(/\w+)+", "a ROS name that starts with a slash, such as /scan")]
RosType = Annotated[str, _text(r"\w+/(msg/)?\w+", "a ROS type, such as sensor_msgs/LaserScan")]
HeaderName = Annotated[str, _text(r"[A-Za-z0-9_-]+", "the name of an HTTP header")]
SocketUrl = Annotated[str, _text(r"wss?://\S+", "a URL that starts with ws:// or wss://")]
HttpUrl = Annotated[str, _text(r"https?://\S+", "a URL that starts with https:// or http://")]
Reason = Annotated[str, Meta(min_length=1, max_length=500, description="a reason of up to 500 characters")]
Moment = Annotated[datetime, Meta(tz=True, description="a time with its zone, such as 2031-03-01T18:00:00Z")]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in the file. A key that it does not know is an error."""

    def __repr__(self) -> str:
        shown = (key for key in self.__struct_fields__ if key not in ("api_key", "password", "headers"))
        return f"{type(self).__name__}({', '.join(f'{key}={getattr(self, key)!r}' for key in shown)})"


def _check_url(key: str, url: str | None, instead: str) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        whole = False
    if not whole:
        raise ValueError(f"{key}: expected a URL with a host, and a port from 1 to 65535 if any")
    if "@" in parts.netloc:
        raise ValueError(f"{key}: a password in a URL would reach the logs; {instead}")


class Tls(Section, frozen=True, kw_only=True):
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")


class Robot(Section, frozen=True, kw_only=True):
    name: Name
    rosbridge: SocketUrl | None = None
    tls: Tls | None = None
    headers: dict[HeaderName, Token] = {}
    topics: dict[RosName, RosType] = {}
    max_mbit: Annotated[float, Meta(ge=0.1, le=10_000, description="Mbit/s from 0.1 to 10000")] = 20.0
    hosts: tuple[str, ...] = ()
    domain: Annotated[int, Meta(ge=0, le=232, description="a DDS domain from 0 to 232")] | None = None
    namespace: RosName | None = None
    model: Path | None = None
    model_digest: (
        Annotated[str, _text(r"(sha256:)?[0-9a-fA-F]{64}", "the digest that `corrobot inspect` shows")] | None
    ) = None
    site: str | None = None
    contact: str | None = None

    def __post_init__(self) -> None:
        _check_url("rosbridge", self.rosbridge, "give an Authorization header under headers")
        if self.name.lower() == UNASSIGNED:
            raise ValueError(f"name: {UNASSIGNED} is kept for traffic that belongs to no robot")
        if self.tls and not (self.rosbridge or "").startswith("wss://"):
            raise ValueError("tls needs a rosbridge URL that starts with wss://")
        if self.model_digest and not self.model:
            raise ValueError("model_digest needs model")
        for host in self.hosts:
            if not (MAC.fullmatch(host) or HOST_NAME.fullmatch(host)):
                try:
                    ipaddress.ip_network(host)
                except ValueError:
                    raise ValueError(
                        "hosts: expected an address, a subnet such as 10.0.1.0/24, a host name or a MAC, "
                        f"got {host!r}"
                    ) from None


class Server(Section, frozen=True, kw_only=True):
    url: HttpUrl | None = None
    api_key: Token | None = None
    user: str | None = None
    password: Secret | None = None
    ca_file: Path | None = None
    verify: bool = True

    def __post_init__(self) -> None:
        _check_url("url", self.url, "give user and password")
        if self.api_key and self.user:
            raise ValueError("give api_key, or user and password, but not both")
        if (self.user is None) != (self.password is None):
            raise ValueError("user and password go together")


class Elasticsearch(Server, frozen=True, kw_only=True):
    cloud_id: str | None = None
    opensearch: bool = False
    namespace: Annotated[str, _text(r"[a-z0-9_.]{1,100}", "lower-case letters, digits and _, no hyphen")] = (
        "default"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.url is None) == (self.cloud_id is None):
            raise ValueError("give either url or cloud_id")


class Kibana(Server, frozen=True, kw_only=True):
    space: Annotated[str, _text(r"[a-z0-9_-]+", "the id of a Kibana space")] = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url is None:
            raise ValueError("url is missing")


class Output(Section, frozen=True, kw_only=True):
    file: Path | None = None
    elasticsearch: Elasticsearch | None = None
    geometry: bool = True
    spool: Path | None = None  # `load` puts it beside the config file
    spool_mb: Annotated[int, Meta(ge=1, le=1_000_000, description="whole megabytes, at least 1")] = 512


class Zeek(Section, frozen=True, kw_only=True):
    url: SocketUrl | None = None
    logs: Path | None = None

    def __post_init__(self) -> None:
        _check_url("url", self.url, "reach Zeek through a tunnel")
        if not (self.url or self.logs):
            raise ValueError("give url, logs or both")


class Captures(Section, frozen=True, kw_only=True):
    """The Zeek package's options of the same names, for the captures that `detect` reads."""

    allowed_publishers: tuple[str, ...] = ()
    protected_topics: tuple[RosName, ...] = ("/cmd_vel",)

    def __post_init__(self) -> None:
        for network in self.allowed_publishers:
            ipaddress.ip_network(network, strict=False)


class Monitoring(Section, frozen=True, kw_only=True):
    enabled: bool = True
    address: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="a port from 0 to 65535")] = 9464


class Suppression(Section, frozen=True, kw_only=True):
    reason: Reason
    until: Moment
    robots: tuple[str, ...] = ()  # none means all

    def __post_init__(self) -> None:
        if self.until - datetime.now(UTC) > LONGEST_SUPPRESSION:
            raise ValueError(f"until: expected a time at most {LONGEST_SUPPRESSION.days} days from now")

    def applies_to(self, robot: str) -> bool:
        return not self.robots or robot in self.robots


class Allowance(Suppression, frozen=True, kw_only=True):
    pattern: Pattern | None = None
    address: str | None = None
    topic: RosName | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.pattern or self.address or self.topic):
            raise ValueError("give pattern, address or topic; to allow everything, use maintenance")
        if self.address is not None:
            ipaddress.ip_address(self.address)


class Maintenance(Suppression, frozen=True, kw_only=True):
    start: Moment

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.until <= self.start:
            raise ValueError("until must be after start")


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp()) * SECOND


class Config(Section, frozen=True, kw_only=True):
    robots: tuple[Robot, ...] = ()
    zeek: Zeek | None = None
    captures: Captures = Captures()
    output: Output = Output()
    kibana: Kibana | None = None
    monitoring: Monitoring = Monitoring()
    allow: tuple[Allowance, ...] = ()
    maintenance: tuple[Maintenance, ...] = ()

    def __post_init__(self) -> None:
        folded: set[str] = set()
        for robot in self.robots:
            if robot.name.lower() in folded:
                raise ValueError(f"robots: two are named {robot.name!r}")
            folded.add(robot.name.lower())
        names = {UNASSIGNED, *(robot.name for robot in self.robots)}
        for key, rules in (("allow", self.allow), ("maintenance", self.maintenance)):
            for index, rule in enumerate(rules):
                if unknown := [name for name in rule.robots if name not in names]:
                    raise ValueError(f"{key}[{index}].robots: no robot is named {unknown[0]!r}")

    def policy(self, robot: str) -> policy.Policy:
        """The allow-list and the maintenance windows of the robot with that name."""
        return policy.Policy(
            allow=tuple(
                policy.Allowance(
                    until=_nanoseconds(rule.until),
                    reason=rule.reason,
                    pattern=rule.pattern,
                    address=rule.address and str(ipaddress.ip_address(rule.address)),
                    topic=rule.topic,
                )
                for rule in self.allow
                if rule.applies_to(robot)
            ),
            maintenance=tuple(
                policy.Maintenance(
                    start=_nanoseconds(rule.start), until=_nanoseconds(rule.until), reason=rule.reason
                )
                for rule in self.maintenance
                if rule.applies_to(robot)
            ),
        )
