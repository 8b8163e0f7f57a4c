"""Who is in a recorded run: its robots, the topics chosen for each, and whose each record is."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate

from corrobot.collectors.contents import NO_TRAFFIC, unreadable
from corrobot.collectors.errors import InputError
from corrobot.collectors.records import SECOND, Telemetry, Topic
from corrobot.collectors.runs import SPLIT_GAP, Run
from corrobot.collectors.topics import ESSENTIAL, ROLES, choose_topics, counterparts, split_robots
from corrobot.collectors.traffic import Sighted, Traffic
from corrobot.config import UNASSIGNED, Config
from corrobot.detector.findings import MODALITIES, Modality
from corrobot.detector.learning.training import Baseline
from corrobot.service.fleet import Fleet

Tell = Callable[[str], None]


def modality_of(topic: Topic) -> Modality | None:
    role = ROLES[topic.type]
    return None if role == "transforms" else "lidar" if role == "scanner" else "motion"


def refuse_unknown(robot: str, present: Collection[str]) -> None:
    """Among several robots, a name picks one. It cannot rename them all."""
    if robot not in present:
        raise InputError(f"--robot: the input holds several robots; pick one of {', '.join(sorted(present))}")


class Cast:
    """`wanted` names topics to use instead of those that would be chosen.

    `preferred` gives a robot's names that may be absent, or in another namespace.
    """

    def __init__(
        self,
        run: Run,
        config: Config | None = None,
        robot: str | None = None,
        wanted: Collection[str] = (),
        preferred: Callable[[str], Collection[str]] = lambda _: (),
        modalities: Collection[Modality] = MODALITIES,
    ) -> None:
        self.run = run
        self.has_traffic = run.has_traffic and "network" in modalities
        self._fleet = Fleet(config) if config and config.robots else None
        self.robots: dict[str, list[Topic]] = {}
        self._namespaces: dict[str, str] = {}
        self._saw_traffic = False
        self._listeners: dict[str, list[str]] = {}
        found = {"": run.topics} if run.robot else split_robots(run.topics)
        if robot and len(found) > 1:
            names = {self._name(space, config, None if space else robot): space for space in found}
            refuse_unknown(robot, names)
            found = {names[robot]: found[names[robot]]}
        for namespace, topics in found.items():
            usable = {topic.name for topic in topics if topic.type in ROLES and topic.messages}
            if not usable and self._fleet and not run.robot:  # its traffic finds its robots
                continue
            name = self._name(namespace, config, robot)
            chosen = choose_topics(topics, usable.intersection(wanted), counterparts(preferred(name), topics))
            self.robots[name] = [topic for topic in chosen if modality_of(topic) in (None, *modalities)]
            self._namespaces[namespace] = name
            for topic in self.robots[name]:
                self._listeners.setdefault(topic.name, []).append(name)

    def _name(self, namespace: str, config: Config | None, given: str | None) -> str:
        robots = config.robots if config else ()
        if self.run.robot:
            return self.run.robot if self.run.robot == UNASSIGNED else given or self.run.robot
        if namespace:
            return next((robot.name for robot in robots if robot.namespace == f"/{namespace}"), namespace)
        own = self.run.stem
        if len(robots) <= 1 and not given:
            return robots[0].name if robots else own
        names = [robot.name for robot in robots]
        if names and (given or own) not in names:
            raise InputError(
                f"{self.run.name}: say with --robot which of the config's robots this is: {', '.join(names)}"
            )
        return given or own

    def owners(self, record: Telemetry | Traffic) -> Sequence[str]:
        if not isinstance(record, Sighted):
            return self._listeners.get(record.topic, ())
        if not self.has_traffic:
            return ()
        self._saw_traffic = True
        if self._fleet and not self.run.robot:
            return self._fleet.owners(record) or (UNASSIGNED,)
        namespace = record.topic.lstrip("/")
        while namespace and namespace not in self._namespaces:
            namespace = namespace.rpartition("/")[0]
        return (self._namespaces.get(namespace, UNASSIGNED),)

    def networks(self, robot: str) -> list[str]:
        return self._fleet.networks(robot) if self._fleet else []

    def records(self, robot: str | None = None) -> Iterator[Telemetry | Traffic]:
        """One robot's records, or all."""
        if robot is None:
            return self.run.records(self._listeners)
        own = self.run.records([topic.name for topic in self.robots[robot]])
        return (record for record in own if robot in self.owners(record))

    def modalities(self, robot: str) -> set[Modality]:
        topics = [topic for topic in self.robots.get(robot, ()) if topic.type in ESSENTIAL]
        found = {modality for topic in topics if (modality := modality_of(topic))}
        return found | {"network"} if self.has_traffic else found

    def pauses(self) -> list[tuple[int, str]]:
        """Each time at which a robot's bags end and the run goes on, with that robot. Earliest first.

        That is the recorder's silence, not the robot's. Only `corrobot record` listens throughout.
        """
        found = []
        for robot, topics in () if self.run.robot else self.robots.items():
            names = {topic.name for topic in topics if modality_of(topic)}
            bags = [source for source in self.run.sources if any(t.name in names for t in source.topics)]
            ends = accumulate((bag.end for bag in bags), max)
            nexts = [*(bag.start for bag in bags[1:]), self.run.end]
            found += [(end, robot) for end, then in zip(ends, nexts, strict=False) if then - end > SPLIT_GAP]
        return sorted(found)

    def baselines(self) -> list[Baseline]:
        seconds = max((self.run.end - self.run.start) / SECOND, 1.0)
        names = {
            robot: f"{self.run.name}: {robot}" if len(self.robots) > 1 else self.run.name
            for robot in self.robots
        }
        return [
            Baseline(names[robot], partial(self.records, robot), topics, seconds)
            for robot, topics in self.robots.items()
        ]

    def notes(self) -> list[str]:
        """What reading the records has turned up. No alert means little where the tap was blind."""
        blind = unreadable(self.run.blind_spots()) if self.has_traffic else []
        blind += [NO_TRAFFIC] if self.has_traffic and not (blind or self._saw_traffic) else []
        return self.run.notes + [f"{self.run.name}: {text}" for text in blind]

    def announce(self, tell: Tell) -> None:
        for baseline in self.baselines():
            parts = [f"{topic.name} ({ROLES[topic.type]})" for topic in baseline.topics]
            parts += ["network traffic"] if self.has_traffic else []
            tell(f"{baseline.name}: using {', '.join(parts) or 'nothing: no scans, odometry or traffic'}")


def of_robots(runs: Sequence[Run], tell: Tell) -> Sequence[Run]:
    """Without the part of a recording that is nobody's, unless it is all that there is."""
    if (own := [run for run in runs if run.robot != UNASSIGNED]) and len(own) < len(runs):
        tell(f"{UNASSIGNED}: left out, because that traffic belongs to no robot")
    return own or runs


def introduce(casts: Sequence[Cast], wanted: Collection[str], tell: Tell) -> None:
    """Say what will be read. A wanted topic that no input has is an error."""
    topics = [topic for cast in casts for topic in cast.run.topics if topic.type in ROLES and topic.messages]
    if missing := set(wanted) - {topic.name for topic in topics}:
        known = ", ".join(sorted({topic.name for topic in topics})) or "none"
        raise InputError(f"--topic: no usable topic is named {min(missing)}; the usable ones are: {known}")
    if len(casts) > 1:
        tell(f"The inputs are {len(casts)} separate runs, since they differ in time or in robot.")
    for cast in casts:
        cast.announce(tell)


def pass_on_notes(casts: Sequence[Cast], tell: Tell) -> None:
    """Say what reading the inputs has turned up."""
    for note in dict.fromkeys(note for cast in casts for note in cast.notes()):
        tell(note)
