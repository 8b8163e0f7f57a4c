"""A trained model, and its file: safetensors with JSON metadata. Nothing is ever unpickled."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from msgspec import Meta, Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from corrobot.collectors.errors import InputError
from corrobot.collectors.records import Topic
from corrobot.detector.cues.catalogue import CUES, FEATURES, INDEX
from corrobot.detector.cues.scanner import SCAN_RATE
from corrobot.detector.findings import Modality
from corrobot.detector.learning.thresholds import caution
from corrobot.detector.migration import in_todays_units, with_all_features
from corrobot.detector.profile import Profile
from corrobot.detector.scoring import Weights, build_network

FORMAT = 4
_ADDED = {"grown": 2, "reversed": 2, "lone": 3, "gap": 3, "turn_steady": 4}  # the first format with each
LARGEST_FILE = 64 << 20
MOST_STEPS = 50
Architecture = Literal["compact", "graph"]
Positive = Annotated[float, Meta(gt=0)]


class Span(Struct, frozen=True):
    """A stretch of a training run. Times are nanoseconds since the epoch."""

    run: str
    start: int
    end: int
    reason: str = ""


class Card(Struct, frozen=True, kw_only=True):
    """All of a model but its weights."""

    architecture: Architecture
    steps: Annotated[int, Meta(ge=1, le=MOST_STEPS)]  # W: the windows that the encoders see
    seed: int
    false_alerts_per_hour: Positive
    modalities: tuple[Modality, ...]
    topics: tuple[Topic, ...]
    profile: Profile
    features: tuple[str, ...]
    thresholds: dict[str, Positive]  # by cue: times the spread that the autoencoder gives
    floors: dict[str, Positive] = {}  # by cue: the least deviation that alerts, whatever the spread
    accepted: dict[str, float] = {}  # by cue: a higher floor, since an analyst marked a deviation benign
    scalar_threshold: Positive
    trained_on: tuple[Span, ...]
    left_out: tuple[Span, ...]
    held_out: tuple[Span, ...]  # it set the thresholds, and the weights did not see it
    seconds: float  # of the windows that were kept
    held_out_seconds: float


class _Header(Struct):
    format: int
    checksum: str = ""
    card: msgspec.Raw = msgspec.Raw(b"null")


def _checksum(card: bytes, weights: Weights) -> str:
    digest = hashlib.sha256(card)
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].tobytes())
    return digest.hexdigest()


def _migrated(format: int, card: Card, weights: Weights) -> tuple[Card, Weights]:
    """A cue that an older format lacks is judged at its resolution. Format 1 has no floors either."""
    added = [name for name, since in _ADDED.items() if format < since]
    thresholds = card.thresholds | dict.fromkeys(added, caution(card.false_alerts_per_hour))
    floors = {cue.name: thresholds[cue.name] * cue.resolution for cue in CUES} | card.floors
    if "turn_steady" in added:  # without the wheels' wander, it must be as coarse as the next shorter span
        floors["turn_steady"] = thresholds["turn_steady"] * CUES[INDEX["turn_lasting"]].resolution
    weights = with_all_features(weights, card.features, card.steps)
    if format == 1:
        weights = in_todays_units(weights, {"jumped": 45.0, "stopped": 12.0}, card.steps)
    return replace(card, features=FEATURES, thresholds=thresholds, floors=floors), weights


class Model:
    scan_rate = SCAN_RATE

    def __init__(
        self, card: Card, weights: Weights, content: bytes | None = None, format: int = FORMAT
    ) -> None:
        self.card, self.weights, self.format = card, weights, format
        if content is None:
            text = msgspec.json.encode(card)
            header = msgspec.json.encode(_Header(FORMAT, _checksum(text, weights), msgspec.Raw(text)))
            content = safetensors.numpy.save(weights, {"corrobot": header.decode()})
        self._content = content
        self.digest = hashlib.sha256(content).hexdigest()  # of the file, as sha256sum gives it
        self.id = self.digest[:12]
        self.topics = card.topics
        self.network = build_network(card.architecture, card.steps, weights)

    def limits(self, coarse: bool = False) -> NDArray[np.float64]:
        """For each cue, its threshold and its floor. `coarse` undoes what training narrowed."""
        card = self.card
        least = caution(card.false_alerts_per_hour) * coarse
        floors = [
            max(card.floors[c.name], card.accepted.get(c.name, 0.0), least * c.resolution) for c in CUES
        ]
        return np.column_stack([[card.thresholds[cue.name] for cue in CUES], floors])

    @staticmethod
    def load(path: str | Path) -> "Model":
        path = Path(path)
        if path.stat().st_size > LARGEST_FILE or not path.is_file():
            raise InputError(f"{path} is not a Corrobot model: a model is a file of at most 64 MiB")
        content = path.read_bytes()
        try:
            weights = safetensors.numpy.load(content)
            layout = msgspec.json.decode(content[8 : 8 + int.from_bytes(content[:8], "little")])
            header = msgspec.json.decode(layout["__metadata__"]["corrobot"], type=_Header)
        except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a Corrobot model, or is damaged or cut short") from error
        if header.format > FORMAT:
            raise InputError(
                f"{path} has format {header.format}, and this Corrobot reads {FORMAT}: upgrade it"
            )
        if header.checksum != _checksum(bytes(header.card), weights):
            raise InputError(f"{path} is damaged: its contents do not match its checksum")
        try:
            card = msgspec.json.decode(header.card, type=Card)
            if header.format < FORMAT:
                card, weights = _migrated(header.format, card, weights)
            names = {cue.name for cue in CUES}
            if card.features != FEATURES or not set(card.thresholds) == set(card.floors) == names:
                raise ValueError("its features are not those of its format")
            if not all(
                values.dtype == np.float32 and np.isfinite(values).all() for values in weights.values()
            ):
                raise ValueError("its weights are not all finite 32-bit numbers")
            return Model(card, weights, content, header.format)
        except (msgspec.DecodeError, ValueError, LookupError, RuntimeError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def save(self, path: str | Path) -> None:
        """Write the file whole or not at all."""
        path = Path(path)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".corrobot-") as folder:
            draft = Path(folder, "model")
            with draft.open("wb") as file:
                file.write(self._content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)

    def describe(self) -> dict[str, Any]:
        card = msgspec.to_builtins(self.card)
        del card["features"], card["held_out"], card["floors"]
        card["thresholds"] = {
            cue.name: f"{floor:.3g} {cue.unit}".strip()
            for cue, (_, floor) in zip(CUES, self.limits().tolist(), strict=True)
            if cue.modality in self.card.modalities
        }
        return {"id": self.id, "digest": self.digest, "format": self.format, **card}
