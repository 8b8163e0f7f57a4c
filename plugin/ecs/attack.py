"""The techniques of ATT&CK for ICS, version 20, that alerts and rules name."""

from msgspec import Struct

FRAMEWORK = "MITRE ATT&CK"


class Entry(Struct, frozen=True):
    """A tactic, a technique or a sub-technique."""

    id: str
    name: str

    @property
    def reference(self) -> str:
        section = "tactics" if self.id.startswith("TA") else "techniques"
        return f"https://attack.mitre.org/{section}/{self.id.replace('.', '/')}/"


class Technique(Struct, frozen=True):
    tactic: Entry
    technique: Entry
    subtechnique: Entry | None = None


_COLLECTION = Entry("TA0100", "Collection")
_DISCOVERY = Entry("TA0102", "Discovery")
_EVASION = Entry("TA0103", "Evasion")
_IMPACT = Entry("TA0105", "Impact")
_IMPAIR = Entry("TA0106", "Impair Process Control")
_INHIBIT = Entry("TA0107", "Inhibit Response Function")
_UNAUTHORIZED = Entry("T1692", "Unauthorized Message")
_BLOCK = Entry("T1691", "Block Operational Technology Message")

TECHNIQUES = {
    (each.subtechnique or each.technique).id: each
    for each in (
        Technique(_COLLECTION, Entry("T0801", "Monitor Process State")),
        Technique(_INHIBIT, Entry("T0814", "Denial of Service")),
        Technique(_IMPACT, Entry("T0815", "Denial of View")),
        Technique(_COLLECTION, Entry("T0830", "Adversary-in-the-Middle")),
        Technique(_IMPAIR, Entry("T0836", "Modify Parameter")),
        Technique(_DISCOVERY, Entry("T0846", "Remote System Discovery")),
        Technique(_EVASION, Entry("T0849", "Masquerading")),
        Technique(_INHIBIT, Entry("T0881", "Service Stop")),
        Technique(_DISCOVERY, Entry("T0888", "Remote System Information Discovery")),
        Technique(_INHIBIT, _BLOCK, Entry("T1691.002", "Reporting Message")),
        Technique(_IMPAIR, _UNAUTHORIZED, Entry("T1692.001", "Command Message")),
        Technique(_IMPAIR, _UNAUTHORIZED, Entry("T1692.002", "Reporting Message")),
    )
}
