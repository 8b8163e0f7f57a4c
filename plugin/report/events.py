"""The part of an event that the page shows. Other fields are skipped, and a wrong type is an error."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from corrobot.collectors.errors import InputError
from corrobot.ecs.encoder import FORMAT

Moment = Annotated[datetime, Meta(tz=True)]
Columns = dict[str, list[float | None]]


class Part(Struct, frozen=True, omit_defaults=True, gc=False):
    """Every field has a default, since an event leaves out what is unknown."""


class Named(Part, frozen=True):
    id: str = ""
    name: str = ""


class Details(Part, frozen=True):
    id: str = ""
    kind: str = ""
    reason: str = ""
    severity: int = 0
    start: Moment | None = None
    url: str = ""


class Host(Part, frozen=True):
    name: str = ""
    geo: Named = Named()


class Endpoint(Part, frozen=True):
    address: str = ""
    port: int = 0
    mac: str = ""


class Network(Part, frozen=True):
    community_id: str = ""


class Zeek(Part, frozen=True):
    session_id: str = ""


class Technique(Part, frozen=True):
    id: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    subtechnique: "Technique | None" = None


class Threat(Part, frozen=True):
    technique: Technique | None = None


class Incident(Part, frozen=True):
    id: str = ""
    phase: str = ""


class Position(Part, frozen=True):
    x: float | None = None
    y: float | None = None
    frame: str = ""


class Suspect(Part, frozen=True):
    borrowed_address: bool = False
    node: str = ""
    topic: str = ""


class Cue(Part, frozen=True):
    text: str = ""
    cue: str = ""
    observed: float | None = None
    modality: str = ""
    score: float | None = None
    topic: str = ""


class Health(Part, frozen=True):
    state: str = ""


class Own(Part, frozen=True):
    format: int = 0
    incident: Incident = Incident()
    pattern: str = ""
    first_action: str = ""
    contact: str = ""
    suppressed: str = ""
    moving: bool | None = None
    position: Position | None = None
    sensor: str = ""
    suspect: Suspect | None = None
    share: dict[str, float] = {}
    evidence: tuple[Cue, ...] = ()
    model: Named = Named()
    scene: dict[str, Columns] = {}
    health: Health = Health()


class Event(Part, frozen=True):
    time: Moment = field(name="@timestamp")
    corrobot: Own
    message: str = ""
    event: Details = Details()
    host: Host = Host()
    source: Endpoint | None = None
    destination: Endpoint | None = None
    network: Network | None = None
    zeek: Zeek | None = None
    threat: Threat | None = None


class CutShort(InputError):
    """A line that is right as far as it goes."""


_DECODER = msgspec.json.Decoder(Event)


def decode(line: bytes) -> Event:
    try:
        event = _DECODER.decode(line)
    except msgspec.ValidationError as error:
        raise InputError(f"not an event of Corrobot's: {error}") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        at_the_end = str(error).endswith(("truncated", f"(byte {len(line)})"))
        kind = CutShort if at_the_end else InputError
        raise kind("expected one whole JSON event on each line, in UTF-8") from None
    if event.corrobot.format > FORMAT:
        raise InputError(f"a newer Corrobot wrote this event, in format {event.corrobot.format}: upgrade")
    return event
