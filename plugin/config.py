"""The config file's schema."""

from msgspec import Struct


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in the file. A key that it does not know is an error."""


class Robot(Section, frozen=True, kw_only=True):
    name: str
    rosbridge: str | None = None
    hosts: tuple[str, ...] = ()
    model: str | None = None
    site: str | None = None
    contact: str | None = None


class Server(Section, frozen=True, kw_only=True):
    url: str | None = None
    api_key: str | None = None
    user: str | None = None
    password: str | None = None
    ca_file: str | None = None
    verify: bool = True


class Elasticsearch(Server, frozen=True, kw_only=True):
    cloud_id: str | None = None
    opensearch: bool = False
    namespace: str = "default"


class Kibana(Server, frozen=True, kw_only=True):
    space: str = "default"


class Output(Section, frozen=True, kw_only=True):
    file: str | None = None
    elasticsearch: Elasticsearch | None = None
    geometry: bool = True


class Zeek(Section, frozen=True, kw_only=True):
    url: str | None = None
    logs: str | None = None


class Config(Section, frozen=True, kw_only=True):
    robots: tuple[Robot, ...] = ()
    zeek: Zeek | None = None
    output: Output = Output()
    kibana: Kibana | None = None
