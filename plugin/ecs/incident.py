"""The fields that tell an analyst what happened, how sure it is, and whom the wire points at."""

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow
from corrobot.detector.findings import Evidence, Incident, Scene, Suspect
from corrobot.ecs import values
from corrobot.ecs.attack import FRAMEWORK, TECHNIQUES, Entry
from corrobot.ecs.values import Document, number, text

LEADING_CUES = 5
_UNSPACED = "%°\N{MULTIPLICATION SIGN}"


def threat(technique_id: str) -> Document:
    if not technique_id:
        return {}
    known = TECHNIQUES[technique_id]
    return {
        "framework": FRAMEWORK,
        "tactic": _entry(known.tactic),
        "technique": {**_entry(known.technique), "subtechnique": _entry(known.subtechnique)},
    }


def _entry(entry: Entry | None) -> Document:
    return {"id": [entry.id], "name": [entry.name], "reference": [entry.reference]} if entry else {}


def network(flow: Flow, protocol: str = "") -> Document:
    return {
        "source": values.endpoint(flow.source, flow.source_port, flow.source_mac),
        "destination": values.endpoint(flow.destination, flow.destination_port, flow.destination_mac),
        "network": {
            "transport": flow.transport,
            "protocol": text(protocol.lower()),
            "community_id": values.community_id(flow),
        },
        "related": {"ip": sorted({values.ip(flow.source), values.ip(flow.destination)} - {""})},
        # The name that Elastic's own Zeek integration gives to `uid`, so that one search finds both.
        "zeek": {"session_id": text(flow.uid)},
    }


def suspect(found: Suspect | None) -> Document:
    if found is None:
        return {}
    address, hardware = text(found.flow.source), values.mac(found.flow.source_mac)
    return {
        "id": hardware if found.borrowed_address else address or hardware,
        "borrowed_address": found.borrowed_address,
        "node": text(found.node),
        "topic": text(found.topic),
    }


def evidence(cues: tuple[Evidence, ...]) -> list[Document]:
    return [values.without_blanks(_cue(cue)) for cue in cues[:LEADING_CUES]]


def _cue(cue: Evidence) -> Document:
    label, unit = text(cue.label), text(cue.unit)
    side = "at most" if cue.observed >= cue.normal else "at least"
    observed, normal = (_quantity(value, unit) for value in (cue.observed, cue.normal))
    # A cue with no unit is a fact, not a figure.
    sentence = f"{label}: {observed}, normally {side} {normal}" if unit else label
    return {
        # Kibana shows a list of objects as one list for each field, so each cue also stands whole.
        "text": sentence[:1].upper() + sentence[1:],
        "cue": text(cue.cue),
        "modality": cue.modality,
        "label": label,
        "unit": unit,
        "observed": number(cue.observed),
        "normal": number(cue.normal),
        "score": number(cue.score, 3),
        "topic": text(cue.topic),
    }


def _quantity(value: float, unit: str) -> str:
    figure = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return f"{figure}{'' if unit[:1] in _UNSPACED else ' '}{unit}"


def scene(incident: Incident, geometry: bool) -> Document:
    """One list for each quantity, which is a third of the size of a list of objects."""
    drawn = incident.scene
    return {
        **(_scan(drawn) if geometry else {}),
        "motion": {
            "time": [round((sample.time - incident.time) / SECOND, 2) for sample in drawn.motion],
            "wheel_speed": _series([sample.wheel_speed for sample in drawn.motion]),
            "lidar_speed": _series([sample.lidar_speed for sample in drawn.motion]),
            "wheel_turn_rate": _series([sample.wheel_turn_rate for sample in drawn.motion]),
            "lidar_turn_rate": _series([sample.lidar_turn_rate for sample in drawn.motion]),
        },
        "traffic": {
            "time": [round((sample.time - incident.time) / SECOND, 2) for sample in drawn.traffic],
            "messages_per_second": _series([sample.messages_per_second for sample in drawn.traffic]),
            "bytes_per_second": _series([sample.bytes_per_second for sample in drawn.traffic]),
            "delay": _series([sample.delay for sample in drawn.traffic]),
        },
    }


def _scan(drawn: Scene) -> Document:
    return {
        name: {"x": [values.metres(x) for x, _ in points], "y": [values.metres(y) for _, y in points]}
        for name, points in (("points", drawn.points), ("suspect_points", drawn.suspect_points))
    }


def _series(samples: list[float | None]) -> list[float | None]:
    rounded = [None if sample is None else number(round(sample, 3)) for sample in samples]
    return rounded if any(sample is not None for sample in rounded) else []
