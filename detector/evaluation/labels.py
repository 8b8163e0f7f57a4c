"""The labels file: when attacks ran in a recording."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND
from corrobot.detector.evaluation.outcomes import Attack
from corrobot.detector.findings import Pattern

LARGEST_FILE = 16 << 20
Moment = Annotated[float, Meta(ge=0, lt=9e9)] | Annotated[datetime, Meta(tz=True)]


class _Host(Struct):
    address: str = ""
    mac: str = ""


class _Label(Struct):
    kind: str
    start: Moment
    end: Moment
    strength: float = 1.0
    pattern: tuple[Pattern, ...] = ()
    attacker: _Host | None = None


class _File(Struct):
    attacks: list[_Label]
    version: Literal[1] = 1


def _nanoseconds(moment: float | datetime) -> int:
    return round((moment.timestamp() if isinstance(moment, datetime) else moment) * SECOND)


def read_labels(path: Path) -> list[Attack]:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path}: a labels file may have at most 16 MiB")
    try:
        # The standard library reads JSON in whichever encoding an editor saved it.
        labels = msgspec.convert(json.loads(path.read_bytes()), _File).attacks
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    attacks = []
    for number, label in enumerate(labels):
        start, end = _nanoseconds(label.start), _nanoseconds(label.end)
        if end < start:
            raise InputError(f"{path}: attacks[{number}] ends before it starts")
        attacker = (label.attacker.address, label.attacker.mac.lower()) if label.attacker else ()
        attacks.append(
            Attack(label.kind, start, end, label.strength, label.pattern, tuple(filter(None, attacker)))
        )
    return attacks
