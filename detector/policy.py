"""What a site has said must not call an analyst. Suppressed incidents are still reported, marked so."""

from msgspec import Struct

from corrobot.detector.findings import Incident, Pattern


class Allowance(Struct, frozen=True, kw_only=True):
    """Incidents that match every given field are allowed until `until`, in nanoseconds since the epoch."""

    until: int
    reason: str
    pattern: Pattern | None = None
    address: str | None = None  # of the suspect
    topic: str | None = None

    def covers(self, incident: Incident) -> bool:
        suspect = incident.suspect
        return (
            incident.time < self.until
            and self.pattern in (None, incident.pattern)
            and self.address in (None, suspect.flow.source if suspect else "")
            and self.topic in (None, incident.sensor, suspect.topic if suspect else "")
        )


class Maintenance(Struct, frozen=True, kw_only=True):
    start: int
    until: int
    reason: str

    def covers(self, incident: Incident) -> bool:
        return self.start <= incident.time < self.until


class Policy(Struct, frozen=True):
    allow: tuple[Allowance, ...] = ()
    maintenance: tuple[Maintenance, ...] = ()

    def suppresses(self, incident: Incident) -> str:
        """The reason why the incident is suppressed, or an empty string."""
        rules: tuple[Allowance | Maintenance, ...] = (*self.maintenance, *self.allow)
        return next((rule.reason or "allowed" for rule in rules if rule.covers(incident)), "")
