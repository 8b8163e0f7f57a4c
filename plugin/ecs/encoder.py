"""One finding in, one line of JSON out."""

import hashlib
import socket
from typing import Literal

import msgspec
from msgspec import Struct

from corrobot import __version__
from corrobot.collectors.records import SECOND
from corrobot.config import Config
from corrobot.detector.findings import Finding, Health, Incident, Link, Score, Severity
from corrobot.ecs import incident as parts
from corrobot.ecs.patterns import ADVICE, HEALTH_TITLES, first_action
from corrobot.ecs.values import SENTENCE_LENGTH, Document, ip, metres, number, text, timestamp, without_blanks
from corrobot.elastic import names

Kind = Literal["alert", "event", "metric"]

FORMAT = 1  # of the `corrobot.*` fields
_HOUR = 3600 * SECOND


class Event(Struct, frozen=True):
    id: str  # the same on a retry, and on a second run over the same data
    stream: str  # the data stream's name
    kind: Kind
    body: bytes  # one line of JSON, with no newline


def _digest(*identity: object) -> str:
    return hashlib.blake2b(repr(identity).encode(errors="backslashreplace"), digest_size=12).hexdigest()


def _severity(severity: int | None) -> Document:
    return {"severity": int(severity), "risk_score": int(severity)} if severity else {}


class Encoder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._robots = {robot.name: robot for robot in config.robots}
        server = config.output.elasticsearch
        self._namespace = server.namespace if server else "default"

    def encode(self, finding: Finding) -> Event:
        match finding:
            case Incident():
                return self._incident(finding)
            case Score():
                return self._score(finding)
            case Health():
                return self._health(finding)
            case Link():
                return self._link(finding)

    def service(
        self, time: int, action: str, message: str, severity: Severity | None = None, **figures: float
    ) -> Event:
        """What the service says of itself. A rule fires when no `heartbeat` comes for five minutes."""
        host = socket.gethostname()
        document = {
            "message": f"Corrobot: {action.replace('_', ' ')}",
            "event": {
                "action": action,
                "reason": text(message, SENTENCE_LENGTH),
                "category": ["process"],
                "type": ["info"],
                **_severity(severity),
            },
            "observer": {"hostname": host},
            "corrobot": {
                "group": _digest(host, action, time // _HOUR) if severity else "",
                "service": {name: number(figure, 12) for name, figure in figures.items()},
            },
        }
        kind: Kind = "metric" if not severity else "event" if severity < Severity.MEDIUM else "alert"
        return self._event("health", kind, time, (host, action, message), document)

    def test_alert(self, time: int) -> Event:
        """An alert about no robot, which only the test rule picks up."""
        name = _digest("test", time)
        document = {
            "message": "Corrobot test alert",
            "tags": ["corrobot-test"],
            "event": {
                "action": "test-alert",
                "category": ["intrusion_detection"],
                "type": ["info"],
                "reason": "Someone ran `corrobot check --test-alert`. No robot is concerned.",
                **_severity(Severity.LOW),
            },
            "observer": {"hostname": socket.gethostname()},
            "corrobot": {"group": name, "first_action": "Close this alert. It shows that alerts reach you."},
        }
        return self._event("incident", "alert", time, (name,), document)

    def _incident(self, incident: Incident) -> Event:
        advice = ADVICE[incident.pattern]
        closed = incident.phase == "closed"
        suspect = parts.suspect(incident.suspect)
        geometry = self._config.output.geometry
        x, y = map(metres, incident.position) if geometry and incident.position else (None, None)
        group = incident.robot, incident.pattern.value, int(incident.severity), suspect.get("id")
        document = {
            "message": advice.title,
            "event": {
                "action": f"incident-{incident.phase}",
                "category": ["intrusion_detection"],
                "type": ["info"],
                "reason": text(incident.reason, SENTENCE_LENGTH),
                "start": timestamp(incident.start),
                "end": timestamp(incident.time) if closed else None,
                "duration": incident.time - incident.start if closed else None,
                "url": self._incident_url(incident),
                **_severity(incident.severity),
            },
            "threat": parts.threat(advice.technique),
            **(parts.network(incident.suspect.flow) if incident.suspect else {}),
            "corrobot": {
                "incident": {
                    "id": text(incident.id),
                    "phase": incident.phase,
                    "score": number(incident.score, 3),
                },
                "severity": Severity(incident.severity).name.lower(),
                "pattern": incident.pattern.value,
                "group": _digest(*group, incident.time // _HOUR),
                "first_action": first_action(incident),
                "suppressed": text(incident.suppressed),
                "moving": incident.moving,
                "position": {"x": x, "y": y, "frame": "" if x is None else text(incident.position_frame)},
                "sensor": text(incident.sensor),
                "suspect": suspect,
                "share": {modality: number(round(share, 3)) for modality, share in incident.shares.items()},
                "evidence": parts.evidence(incident.evidence),
                "model": {"id": text(incident.model)},
                # The closing event describes a scene that is quiet again.
                "scene": {} if closed else parts.scene(incident, geometry),
            },
        }
        kind: Kind = "event" if closed or incident.suppressed else "alert"
        identity = incident.id, incident.phase, int(incident.severity)
        return self._event("incident", kind, incident.time, identity, document, incident.robot)

    def _incident_url(self, incident: Incident) -> str:
        span = timestamp(incident.start - _HOUR // 4), timestamp(incident.time + _HOUR)
        quoted = text(incident.id).replace("\\", "\\\\").replace('"', '\\"')
        return names.dashboard_url(self._config.kibana, "incident", f'corrobot.incident.id:"{quoted}"', *span)

    def _score(self, score: Score) -> Event:
        document = {
            "event": {"action": "score", "category": ["intrusion_detection"], "type": ["info"]},
            "corrobot": {
                "score": {modality: number(value, 3) for modality, value in score.scores.items()},
                "moving": score.moving,
                "model": {"id": text(score.model)},
            },
        }
        return self._event("score", "metric", score.time, (), document, score.robot)

    def _health(self, health: Health) -> Event:
        document = {
            "message": HEALTH_TITLES[health.state],
            "event": {
                "action": "health",
                "category": ["host"],
                "type": ["change" if health.changed else "info"],
                "reason": text(health.reason, SENTENCE_LENGTH),
            },
            "corrobot": {
                # With no hour in it, a robot that stays blind for days fires the rule once.
                "group": _digest(health.robot) if health.state == "blind" else "",
                "health": {
                    "state": health.state,
                    "present": health.present,
                    "missing": health.missing,
                    "outage": text(health.outage),
                },
                "model": {"id": text(health.model)},
            },
        }
        identity = health.state, health.present, health.missing
        return self._event("health", "metric", health.time, identity, document, health.robot)

    def _link(self, link: Link) -> Event:
        document = {
            "event": {"action": "link", "category": ["network"], "type": ["connection"]},
            **parts.network(link.flow, link.protocol),
            "corrobot": {
                "link": {
                    "topic": text(link.topic),
                    "type": text(link.type),
                    "node": text(link.node),
                    "messages_per_second": number(link.messages_per_second, 3),
                    "first_seen": timestamp(link.first_seen),
                    "new": link.new,
                }
            },
        }
        identity = msgspec.structs.astuple(link.flow), link.protocol, link.topic, link.node
        return self._event("inventory", "metric", link.time, identity, document, link.robot)

    def _event(
        self, dataset: str, kind: Kind, time: int, identity: object, own: Document, robot: str = ""
    ) -> Event:
        name = _digest(dataset, robot, int(time), identity)
        known = self._robots.get(robot)
        document = {
            "@timestamp": timestamp(time),
            **own,
            "host": {"name": text(robot), "geo": {"name": text(known.site) if known else ""}},
            "observer": {
                "product": "Corrobot",
                "type": "ids",
                "version": __version__,
                **own.get("observer", {}),
            },
            "data_stream": {"type": "logs", "dataset": f"corrobot.{dataset}", "namespace": self._namespace},
            "ecs": {"version": "8.17.0"},
        }
        document["event"] |= {
            "id": name,
            "kind": kind,
            "module": "corrobot",
            "dataset": f"corrobot.{dataset}",
        }
        document["corrobot"]["format"] = FORMAT
        if known and dataset in ("incident", "health"):
            document["host"]["ip"] = [address for address in map(ip, known.hosts) if address]
            document["corrobot"]["contact"] = text(known.contact)
        body = msgspec.json.encode(without_blanks(document))
        return Event(name, names.stream(dataset, self._namespace), kind, body)
