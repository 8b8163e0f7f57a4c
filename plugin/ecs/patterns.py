"""What each pattern is called, and what to do first, in words that need no robotics."""

from msgspec import Struct

from corrobot.detector.findings import Incident, Pattern
from corrobot.ecs.values import text


class Advice(Struct, frozen=True):
    title: str  # the event's `message`; users' rules and exceptions may match it, so it never changes
    action: str  # must be safe even when the alert is false
    technique: str = ""  # a key of attack.TECHNIQUES


_STOP = "Ask the site to stop the robot with its own stop button"
_PAUSE = "Ask the site to pause the robot"

ADVICE = {
    Pattern.FALSE_OBSTACLE: Advice(
        "Robot sees an obstacle that is likely not there",
        f"{_PAUSE} and to look whether anything stands where it sees the obstacle.",
        "T1692.002",
    ),
    Pattern.HIDDEN_OBSTACLE: Advice(
        "An obstacle was likely erased from a robot's view",
        f"{_STOP} and to keep people clear: it may drive into something that it cannot see.",
        "T1692.002",
    ),
    Pattern.FALSE_RETURNS: Advice(
        "Robot's laser scanner reports likely false points",
        f"{_PAUSE} and to look for dust, rain or a light aimed at its laser scanner.",
        "T1692.002",
    ),
    Pattern.BLINDED_SENSOR: Advice(
        "Robot's laser scanner is likely blinded",
        f"{_STOP} and to look for anything that covers or shines into its laser scanner.",
        "T0815",
    ),
    Pattern.FROZEN_SENSOR: Advice(
        "Robot's sensor data is frozen",
        f"{_STOP} and to keep people clear: it steers by a picture that no longer changes.",
        "T1692.002",
    ),
    Pattern.REPLAYED_SENSOR: Advice(
        "Robot's sensor data is likely replayed",
        f"{_STOP} and to keep people clear: it steers by an old picture of its surroundings.",
        "T1692.002",
    ),
    Pattern.SPOOFED_MOTION: Advice(
        "Robot's reported motion is likely false",
        f"{_PAUSE} and to look whether its wheels slip, or it is being pushed or carried.",
        "T1692.002",
    ),
    Pattern.DELAYED_STREAM: Advice(
        "Robot's data arrives late",
        "Check the health of the robot's network. If that explains nothing, have the robot paused.",
        "T0830",
    ),
    Pattern.BLOCKED_STREAM: Advice(
        "Robot's data is likely being blocked",
        f"{_STOP}, then check its network and the computer that sends the data.",
        "T1691.002",
    ),
    Pattern.INTERCEPTION: Advice(
        "Robot's traffic is likely intercepted",
        f"{_PAUSE}, then find the suspect's MAC address on your switches or access points.",
        "T0830",
    ),
    Pattern.INJECTED_COMMAND: Advice(
        "Robot gets drive commands from an unexpected source",
        f"{_STOP} and to keep people clear, then ask whether anyone is driving it by hand.",
        "T1692.001",
    ),
    Pattern.UNKNOWN_PUBLISHER: Advice(
        "An unknown source sends data to a robot",
        "Ask the site whether the suspect is theirs. If not, have the robot paused.",
        "T1692.002",
    ),
    Pattern.FLOOD: Advice(
        "Robot's network is flooded with messages",
        f"{_PAUSE}, since its real data may arrive late, then find the sender.",
        "T0814",
    ),
    Pattern.DISCOVERY_FLOOD: Advice(
        "Robot's network is flooded with new participants",
        "Ask the site whether a program on the suspect keeps restarting. If not, have the robot paused.",
        "T0814",
    ),
    Pattern.EAVESDROPPING: Advice(
        "An unknown host reads a robot's data",
        "Ask the site whether the suspect is an engineer's computer. The robot can keep working.",
        "T0801",
    ),
    Pattern.ENUMERATION: Advice(
        "A host is mapping a robot's software",
        "Ask the site whether an engineer is inspecting it from the suspect. The robot can keep working.",
        "T0888",
    ),
    Pattern.NODE_KILLED: Advice(
        "A program on a robot was shut down over the network",
        f"{_STOP}, then ask whether anyone shut the program down on purpose.",
        "T0881",
    ),
    Pattern.NODE_TAKEN_OVER: Advice(
        "A program on a robot was replaced from another host",
        f"{_STOP}, then ask whether anyone started its software on a second computer.",
        "T0849",
    ),
    Pattern.PARAMETER_CHANGED: Advice(
        "A robot's setting was changed over the network",
        "Ask the site whether the change was planned. If not, have the robot paused until it is undone.",
        "T0836",
    ),
    Pattern.SILENT_WHILE_MOVING: Advice(
        "Robot went silent while moving",
        "Ask the site to find the robot and see whether it has stopped, then check its network.",
        "T1691.002",
    ),
    Pattern.UNEXPLAINED: Advice(
        "Unexplained change in a robot's behaviour",
        "Ask the site to look at the robot, and whether anything was changed on it or around it.",
    ),
}

HEALTH_TITLES = {
    "healthy": "Robot is watched",
    "degraded": "Robot is only partly watched",
    "blind": "Robot has gone blind: no data arrives",
    "parked": "Robot is parked and silent",
    "drifted": "Robot's normal has changed: retrain its model",
}

_KEEP_CONNECTED = "Do not cut its network while it may be moving: that can also cut the way to stop it."


def first_action(incident: Incident) -> str:
    sentences = [ADVICE[incident.pattern].action]
    if incident.moving is not False:
        sentences.append(_KEEP_CONNECTED)
    if incident.suspect and incident.suspect.borrowed_address:
        sentences.append(
            f"The address {text(incident.suspect.flow.source)} is the victim's: do not block it."
        )
    return " ".join(sentences)
