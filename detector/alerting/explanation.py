"""Says what an incident looks like, in a sentence with units, and whom the wire accuses."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Flow, Notice, Sighted
from corrobot.detector.alerting.course import Course, Sign
from corrobot.detector.alerting.scene import draw
from corrobot.detector.cues.fusion import Fusion
from corrobot.detector.cues.scanner import LIDAR, WHEELS, ScannerCues
from corrobot.detector.findings import Evidence, Incident, Modality, Pattern, Severity, Suspect
from corrobot.detector.geometry.tracker import STANDING

MOST_EVIDENCE = 6
# The seconds that each spans.
COMPARED = {"speed": 2.7, "speed_lasting": 5.4, "turn": 2.7, "turn_lasting": 5.4, "turn_steady": 8.4}

# One attack trips many cues: a frozen scan also disagrees with the wheels. The earliest here names it.
_EXPLAINS = (
    *("frozen", "replayed", "discovery_flood", "shutdown_call", "forged_disposal"),
    *("node_taken_over", "new_commander", "unlisted_publisher", "contested", "flood", "new_setter"),
    *("spikes", "jumped", "stayed", "appeared", "lone", "grown", "gone", "vanished"),
    *("dark", "dark_lasting", "unlit", "erased", "gap"),
    *("late", "delayed", "thinned", "reversed", *COMPARED, "riding"),
    *("imu", "twist", "twist_turn", "joints"),
    *("altered_message", "second_source", "enumeration", "new_publisher", "silent"),
)

_SENTENCES = {
    "appeared": "An object {size} wide appeared out of nowhere, where the LiDAR had just seen empty space.",
    "grown": "An object grew from a speck to {size} wide where it stood, as no real thing does.",
    "reversed": "The LiDAR shows the robot driving {size} the opposite way to what the wheels report.",
    "riding": "An object {size} wide keeps its place beside the robot while the robot drives.",
    "vanished": "An object {size} wide vanished from the LiDAR's view without moving away.",
    "erased": "The LiDAR suddenly gets no echo from an object {size} wide that it had been seeing.",
    "spikes": "{size} of the LiDAR's points stand alone in empty space.",
    "dark": "The LiDAR sees nothing in {size} of its view, where it had been seeing objects.",
    "jumped": "The LiDAR's view changed all at once: {size} of it contradicts the scan before.",
    "frozen": "The LiDAR has sent exactly the same scan for {size}, which a working sensor never does.",
    "replayed": "For {size} the LiDAR's scans have been exact copies of older ones.",
    "late": "The LiDAR's scans arrive {size} later than the robot's other data.",
    "speed_creep": "For some time the wheels have reported a distance {size} off what the LiDAR shows.",
    "turn_creep": "For some time the wheels' heading has drifted from the LiDAR's by {size}.",
    "imu": "The gyroscope and the wheels differ by {size} on how fast the robot turns.",
    "twist": "The robot's reported speed is {size} off the change in its reported position.",
    "twist_turn": "The robot's reported turn rate is {size} off the change in its reported heading.",
    "joints": "The wheels' rotation is {size} off the robot's reported speed.",
    "uncommanded": "The robot reports driving {size} faster than any command asked.",
    "contested": "The drive commands flip {value:.0f} times a second, as when two senders compete.",
    "flood": "{host} sends {topic} at more than {factor:.0f} times its usual rate.",
    "thinned": "{size} of {topic} are missing, while the other data from {host} arrives.",
    "stopped": "{host} has not sent {topic} for {size}, while other data still flows.",
    "resized": "From {host}, the messages of {topic} are {size} outside their usual size.",
    "delayed": "{host} delivers {topic} {size} later than its other data.",
    "new_commander": "{host} sends {topic}, which it never did in training.",
    "new_publisher": "{host} sends {topic}, which it never did in training.",
    "new_listener": "{host}, a host never seen in training, receives {topic} from the robot.",
    "new_setter": "{host} changed the robot's setting {topic}, and never changed any in training.",
    "second_source": "A second machine, {host}, also sends {topic} under the real sender's name.",
    "altered_message": "{host} relayed a message of {topic}, and changed it on the way.",
    "node_taken_over": "{host} took over the name of {program}.",
    "shutdown_call": "{host} told {program} to shut down.",
    "forged_disposal": "{host} falsely announced the end of {program}.",
    "enumeration": "{host} is listing the robot's programs and topics.",
    "discovery_flood": "{host} floods the network with announcements of new programs.",
    "unlisted_publisher": "{host} sends {topic} and is not on its allow-list.",
    "silent": "{topic} has been silent for {size}, and the robot was last known to be moving.",
}
_SAME_SENTENCE = {
    "speed_sum": "speed_creep",
    "turn_sum": "turn_creep",
    "stayed": "appeared",
    "lone": "appeared",
    "gone": "vanished",
    "gap": "vanished",
    "unlit": "erased",
    "dark_lasting": "dark",
}
_TOPICS = {
    "scan": "the LiDAR's scans",
    "points": "the LiDAR's scans",
    "odom": "the wheel readings",
    "joint": "the wheel readings",
    "imu": "the gyroscope's readings",
    "cmd_vel": "the drive commands",
}
_ACCUSING = {"flood", "enumeration", "new_commander", "new_publisher", "new_listener", "new_setter"}


def claims(cue: str, scanner: ScannerCues | None) -> tuple[float, float] | None:
    """What the wheels and the LiDAR each say, for a cue that compares them."""
    if cue not in COMPARED or not scanner:
        return None
    steps = [step for step in scanner.recent(COMPARED[cue]) if step[2] and step[3]]
    wheels, lidar = (scanner.rates(steps, by) or (0.0, 0.0) for by in (WHEELS, LIDAR))
    return (wheels[0], lidar[0]) if cue.startswith("speed") else (wheels[1], lidar[1])


def _rank(sign: Sign) -> tuple[int, float]:
    name = sign.cue.name
    return _EXPLAINS.index(name) if name in _EXPLAINS else len(_EXPLAINS), -sign.score


def _party(sign: Sign, record: Sighted) -> Suspect:
    flow = record.flow
    if sign.cue.name != "new_listener":
        return Suspect(
            flow, record.node, record.topic, isinstance(record, Notice) and record.victim == flow.source
        )
    ports, macs = (flow.destination_port, flow.source_port), (flow.destination_mac, flow.source_mac)
    turned = Flow(source=flow.destination, destination=flow.source, transport=flow.transport, uid=flow.uid)
    turned = replace(
        turned, source_port=ports[0], destination_port=ports[1], source_mac=macs[0], destination_mac=macs[1]
    )
    return Suspect(turned, "", record.topic)


def _suspect(signs: Sequence[Sign]) -> Suspect | None:
    """A notice knows best: a flood through a host in the middle carries the real sender's address."""
    for sign in sorted(signs, key=lambda sign: not isinstance(sign.record, Notice)):
        if sign.record and (isinstance(sign.record, Notice) or sign.cue.name in _ACCUSING):
            return _party(sign, sign.record)
    return None


def _in_words(topic: str) -> str:
    words = next((words for part, words in _TOPICS.items() if part in topic.lower()), "")
    return f"{words} ({topic})" if words else topic or "unnamed data"


def _sentence(sign: Sign, seconds: float) -> str:
    cue, value = sign.cue, abs(sign.observed)
    if sign.claims:
        if cue.unit == "%":
            wheels, lidar = (
                f"{abs(speed):.2f} m/s{' backwards' if speed < -0.005 else ''}" for speed in sign.claims
            )
        else:
            wheels, lidar = (
                f"{abs(math.degrees(turn)):.1f}°/s to the {'left' if turn > 0 else 'right'}"
                for turn in sign.claims
            )
        seconds += COMPARED[cue.name]
        return f"The wheels report {wheels} but the LiDAR shows {lidar}, for {seconds:.0f} s."
    host, topic, program = "", sign.scanner.identity.topic if sign.scanner else "The robot's data", ""
    if sign.record:
        party = _party(sign, sign.record)
        host = f"MAC {party.flow.source_mac}" if party.borrowed_address else party.flow.source
        topic = party.topic if cue.name == "new_setter" else _in_words(party.topic)
        name = party.node or party.topic
        program = f"a program on the robot ({name})" if name else "a program on the robot"
    number = f"{value:.0f}" if value >= 10 else f"{value:.2g}"
    size = number + ("" if cue.unit[:1] in "%°" else " ") + cue.unit
    template = _SENTENCES[_SAME_SENTENCE.get(cue.name, cue.name)]
    return template.format(
        size=size, value=value, factor=value // 100 + 1, host=host, topic=topic, program=program
    )


def _pattern(signs: Sequence[Sign]) -> Pattern:
    lead = signs[0]
    if lead.claims and lead.cue.unit == "%" and abs(lead.claims[1]) < 0.05 * abs(lead.claims[0]):
        return Pattern.FROZEN_SENSOR  # with noise added, so that it is no exact copy
    return lead.cue.pattern


def _ordered(course: Course) -> list[Sign]:
    signs = sorted(course.peaks.values(), key=_rank)
    sudden = max(
        (sign.observed for sign in signs if sign.cue.name in ("appeared", "stayed", "lone")), default=0.0
    )
    # What came whole has not grown.
    signs = [sign for sign in signs if sign.cue.name != "grown" or sign.observed > 1.25 * sudden]
    objects = [sign for sign in signs if sign.cue.pattern is Pattern.FALSE_OBSTACLE]
    # An object with no shadow is all spikes.
    if objects and signs[0].cue.name == "spikes" and signs[0].score < 2:
        signs.insert(0, signs.pop(signs.index(objects[0])))
    return signs


def describe(robot: str, model: str, fusion: Fusion, time: int, course: Course) -> Incident:
    """The incident as it stands. Its id, phase and severity are the caller's to set."""
    signs = _ordered(course)
    lead = signs[0]
    # The second sentence comes from the other side of the wire, where there is one.
    told = [
        lead,
        *[sign for sign in signs if (sign.cue.modality == "network") != (lead.cue.modality == "network")][:1],
    ]
    sentences = [
        _sentence(sign, (course.latest[sign.key] - course.first[sign.key]) / SECOND) for sign in told
    ]
    weights: defaultdict[Modality, float] = defaultdict(float)
    for sign in signs:
        weights[sign.cue.modality] = max(weights[sign.cue.modality], min(sign.score, 5.0))
    scanner = next((sign.scanner for sign in signs if sign.scanner and sign.cue.modality != "network"), None)
    odometry, witnesses = fusion.odometry.last, fusion.witnesses
    return Incident(
        time=time,
        robot=robot,
        id="",
        phase="raised",
        start=course.start,
        severity=Severity.LOW,
        score=max(sign.score for sign in signs),
        pattern=_pattern(signs),
        reason=" ".join(sentences + ["The robot has since come to a stop."] * course.stopped),
        shares={modality: weight / sum(weights.values()) for modality, weight in weights.items()},
        evidence=tuple(
            _evidence(sign) for sign in [*told, *(s for s in signs if s not in told)][:MOST_EVIDENCE]
        ),
        sensor=scanner.identity.topic if scanner else "",
        suspect=_suspect(signs),
        moving=max(abs(witnesses.speed), abs(witnesses.turn_rate)) > STANDING if odometry else None,
        position=(odometry.x, odometry.y) if odometry else None,
        position_frame=odometry.frame if odometry else "",
        scene=draw(scanner or next(iter(fusion.scanners.values()), None), lead.cue.name, fusion.network),
        model=model,
    )


def _evidence(sign: Sign) -> Evidence:
    cue = sign.cue
    topic = sign.record.topic if sign.record else sign.scanner.identity.topic if sign.scanner else ""
    normal = sign.normal if cue.unit else 0.0
    return Evidence(cue.name, cue.modality, cue.label, cue.unit, sign.observed, normal, sign.score, topic)
