"""Training and detection from Python. The commands of the same names are thin layers over these."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import asdict

from corrobot.collectors.errors import InputError
from corrobot.collectors.inputs import Run, open_runs
from corrobot.collectors.pcap import AllowList, Capture
from corrobot.collectors.records import SECOND, Tick
from corrobot.config import UNASSIGNED, Config, load_model
from corrobot.detector.engine import Detector
from corrobot.detector.findings import MODALITIES, Finding, Modality
from corrobot.detector.learning import training
from corrobot.detector.learning.training import Settings
from corrobot.detector.model import Model
from corrobot.recordings import Cast, Tell, introduce, of_robots, pass_on_notes, refuse_unknown

__all__ = ["InputError", "Model", "Settings", "detect", "train"]

Inputs = str | Path | Iterable[str | Path]
_WORDS = {"lidar": "LiDAR scans", "motion": "odometry", "network": "network traffic"}


def _ignore(_: object) -> None:
    pass


def _runs(inputs: Inputs) -> list[Run]:
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    if not paths:
        raise InputError("no input was given")
    return open_runs(paths)


def train(
    inputs: Inputs,
    settings: Settings = Settings(),  # noqa: B008
    *,
    topics: Collection[str] = (),
    modalities: Collection[Modality] = MODALITIES,
    tell: Tell = _ignore,
    advance: Callable[[float], None] = _ignore,
) -> Model:
    """Learn normal operation from recordings. `tell` gets each remark, and `advance` each share done."""
    casts = [Cast(run, wanted=topics, modalities=modalities) for run in of_robots(_runs(inputs), tell)]
    introduce(casts, topics, tell)
    try:
        trained = training.train(
            [baseline for cast in casts for baseline in cast.baselines()], settings, advance
        )
    finally:
        pass_on_notes(casts, tell)
    for note in trained.notes:
        tell(note)
    return trained.model


def detect(
    inputs: Inputs,
    model: Model | None = None,
    *,
    config: Config | None = None,
    robot: str | None = None,
    topics: Collection[str] = (),
    tell: Tell = _ignore,
    advance: Callable[[float], None] = _ignore,
) -> Iterator[Finding]:
    """Score recordings as they are read. Without `model`, each robot has its own from the config, if any."""
    config = config or Config()
    entries = {entry.name: entry for entry in config.robots}
    loaded: dict[str, Model] = {}

    def model_of(name: str) -> Model | None:
        if name == UNASSIGNED:
            return None
        return model or (load_model(entries[name], loaded) if name in entries else None)

    def usual_topics(name: str) -> list[str]:
        if name in entries and entries[name].topics:
            return list(entries[name].topics)
        return [topic.name for topic in own.topics] if (own := model_of(name)) else []

    runs = _runs(inputs)
    if robot and len(recorded := {run.robot for run in runs} - {"", UNASSIGNED}) > 1:
        refuse_unknown(robot, recorded)
        runs = [run for run in runs if run.robot == robot]
    for source in (source for run in runs for source in run.sources):
        if isinstance(source, Capture):
            source.allow_list = AllowList(**asdict(config.captures))
    casts = [Cast(run, config, robot, topics, usual_topics) for run in runs]
    introduce(casts, topics, tell)
    _check_fits(
        [(name, model_of(name), cast.modalities(name)) for cast in casts for name in cast.robots], tell
    )
    whole = max(sum(run.end - run.start for run in runs), 1)
    for cast in casts:
        detectors: dict[str, Detector] = {}
        shown, pauses = cast.run.start, cast.pauses()
        for record in cast.records():
            while pauses and pauses[0][0] < record.time:
                end, name = pauses.pop(0)
                if name in detectors:
                    yield from _finish(name, detectors.pop(name), end, tell)
            for name in cast.owners(record):
                if name not in detectors:
                    hosts = cast.networks(name)
                    detectors[name] = Detector(name, model_of(name), config.policy(name), hosts)
                yield from detectors[name].feed(record)
            if record.time - shown > 5 * SECOND:
                advance((record.time - shown) / whole)
                shown = record.time
        ends = {name: end for end, name in reversed(pauses)}
        for name, detector in detectors.items():
            yield from _finish(name, detector, ends.get(name, cast.run.end), tell)
    pass_on_notes(casts, tell)


def _finish(robot: str, detector: Detector, time: int, tell: Tell) -> Iterator[Finding]:
    yield from detector.feed(Tick(time))
    yield from detector.finish()
    for remark in detector.remarks():
        tell(f"{robot}: {remark}")


def _check_fits(robots: Sequence[tuple[str, Model | None, set[Modality]]], tell: Tell) -> None:
    """One recording that is of no use does not stop a folder of good ones."""
    misfits = []
    for robot in robots:
        try:
            check_fit(*robot, tell)
        except InputError as error:
            misfits.append(error)
    if misfits and len(misfits) == len(robots):
        raise misfits[0]
    for misfit in misfits:
        tell(str(misfit))


def check_fit(robot: str, model: Model | None, present: Collection[Modality], tell: Tell) -> None:
    """Say where a model and an input differ, and refuse when they share nothing."""

    def words(modalities: Sequence[Modality]) -> str:
        return " or ".join(_WORDS[modality] for modality in modalities)

    if model is None:
        if "network" not in present:
            raise InputError(
                f"{robot}: without a model only Zeek's notices can be reported; give --model FILE"
            )
        tell(f"{robot}: there is no model, so only Zeek's notices and silence are reported")
        return
    known = model.card.modalities
    if not set(known) & set(present):
        raise InputError(f"{robot}: the input has no {words(known)}, and the model knows nothing else")
    if absent := [modality for modality in known if modality not in present]:
        tell(f"{robot}: the input has no {words(absent)}, so attacks that show only there go unseen")
    if extra := [modality for modality in MODALITIES if modality in present and modality not in known]:
        tell(
            f"{robot}: the model was trained without {words(extra)}, and uses fixed limits there; train again"
        )
