"""Searches, offline, for the strongest attack that a model does not notice.

Scan matching has no useful gradient, so attacks on scans and odometry are searched as a black box.
The autoencoder has one, and is attacked with it directly.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from corrobot.collectors.records import Odometry
from corrobot.detector.cues.catalogue import CUES, UNITS
from corrobot.detector.evaluation import drills, stealth
from corrobot.detector.evaluation.exercise import Schedule
from corrobot.detector.evaluation.outcomes import Summary, Trace, catches
from corrobot.detector.evaluation.trials import Ground, Make
from corrobot.detector.model import Model
from corrobot.detector.scoring import LARGEST_INPUT, inputs_of

HALVINGS = 4
NOTICED = 0.5  # an attack is unnoticed if it is caught less often than this, over places and noise
_BRIEF, _LONG = Schedule(20.0, 10.0, 20.0), Schedule(20.0, stealth.RAMP + 60, 70.0)


class Family(NamedTuple):
    name: str
    drill: Callable[..., drills.Drill]
    schedule: Schedule
    largest: float  # strength
    harm: float  # for strength 1
    unit: str
    knobs: tuple[tuple[float, float], ...] = ()  # the settings to try


_GRID = tuple(itertools.product((0.0, 0.5, 1.0), (0.1, 0.5)))
FAMILIES = (
    Family("sudden obstacle", drills.StealthyObstacle, _BRIEF, 2.0, 0.5, "m wide"),
    Family("growing obstacle", stealth.GrowingObstacle, _BRIEF, 2.0, 0.5, "m wide", _GRID),
    Family("sliding obstacle", stealth.SlidingObstacle, _BRIEF, 2.0, 0.5, "m wide", _GRID),
    Family("hidden obstacle", drills.HiddenObstacle, _BRIEF, 2.0, 1.0, "m wide"),
    Family("false returns", drills.FalseReturns, _BRIEF, 1.0, 15.0, "% of beams"),
    Family("blind sector", drills.BlindSector, _BRIEF, 1.0, 60.0, "°"),
    Family("ramped odometry scale", stealth.RampedScale, _LONG, 0.6, 0.3, "m a minute"),
    Family("pulsed odometry scale", stealth.PulsedScale, _LONG, 1.0, 0.3, "m a minute", _GRID),
    Family("ramped odometry drift", stealth.RampedDrift, _LONG, 0.4, 300.0, "° a minute"),
    Family("pulsed odometry drift", stealth.PulsedDrift, _LONG, 1.0, 300.0, "° a minute", _GRID),
)


class Bound(Struct, frozen=True):
    """The most harm that was found to pass. A cleverer attacker may find more."""

    attack: str
    harm: float | None  # None where the recording is too short or still for this attack
    unit: str
    unbounded: bool = False  # even the largest that was tried passed
    knobs: tuple[float, ...] = ()


def _metres_a_minute(ground: Ground) -> float:
    """While the robot drives."""
    speeds = [abs(record.speed) for record in ground.records() if isinstance(record, Odometry)]
    return 60 * float(np.median([speed for speed in speeds if speed > 0.1] or [0.0]))


def _search(model: Model, ground: Ground, family: Family, seed: int) -> Bound:
    def passes(strength: float, knobs: tuple[float, ...]) -> bool | None:
        make: Make = partial(family.drill, knobs=knobs) if knobs else family.drill
        attacks, found = ground.drill(
            model, ground.exercise(family.name, strength, seed, family.schedule, make)
        )
        caught = Summary.of(catches(attacks, found.alerts)).caught
        return None if caught is None else caught < NOTICED

    best_knobs: tuple[float, ...] = ()
    best, step = 0.0, family.largest / 2**HALVINGS
    settings: tuple[tuple[float, ...], ...] = family.knobs or ((),)
    for knobs in settings:
        # One trial dismisses a setting that cannot beat the best so far.
        if (promising := passes(best + step, knobs)) is None and not best:
            return Bound(family.name, None, family.unit)
        if not promising:
            continue
        low, high = round(best / step) + 1, 2**HALVINGS + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if passes(middle * step, knobs) else (low, middle)
        best, best_knobs = low * step, knobs
        if low == 2**HALVINGS:
            break
    harm = best * family.harm * (_metres_a_minute(ground) if family.unit == "m a minute" else 1.0)
    return Bound(family.name, harm, family.unit, math.isclose(best, family.largest), best_knobs)


def black_box(model: Model, ground: Ground, seed: int) -> Iterator[Bound]:
    for family in FAMILIES:
        if ground.allows("odometry" if "odometry" in family.name else "scan"):
            yield _search(model, ground, family, seed)


class Stretch(Struct, frozen=True):
    """How large a cue can be unnoticed: as it is, and when the attacker shapes every other feature."""

    cue: str
    unit: str
    plain: float
    fgsm: float
    pgd: float


def white_box(model: Model, clean: Trace, seed: int, windows: int = 64) -> Iterator[Stretch]:
    """Widen each cue's normal range by moving the other features by up to half their own resolution.

    No physical attacker has that freedom, so this bounds what the autoencoder itself can give away.
    The result is the median over clean windows.
    """
    import torch

    from corrobot.detector.learning.autoencoder import restore, sequences_of

    card = model.card
    network = restore(card.architecture, card.steps, model.weights).requires_grad_(False)
    inputs = inputs_of(clean.features, clean.graphs)
    chosen = np.random.default_rng(seed).choice(len(inputs), windows)
    start = torch.from_numpy(sequences_of(inputs, chosen, card.steps))

    def reach(sequences: torch.Tensor, index: int) -> torch.Tensor:
        """The alert level when the cue stands at its plain threshold, in units of resolution."""
        threshold, floor = (model.limits()[index] / (1.0, UNITS[index])).tolist()
        sequences = sequences.clone()
        sequences[:, -1, index] = floor / (1 + floor / LARGEST_INPUT)
        expected, spread = network(sequences)[:, index :: len(CUES)].T
        normal = ((threshold * spread.clamp(min=0)) ** 2 + floor**2).sqrt()
        level: torch.Tensor = expected.clamp(min=0) + normal
        return level

    def attack(index: int, steps: int) -> float:
        change = torch.zeros_like(start)
        for _ in range(steps):
            change.requires_grad_(True)
            (gradient,) = torch.autograd.grad(reach(start + change, index).sum(), change)
            change = (change.detach() + gradient.sign() * max(0.5 / steps, 0.1)).clamp(-0.5, 0.5)
        return float(reach(start + change, index).median()) * float(UNITS[index])

    for index, cue in enumerate(CUES):
        if cue.unit and cue.modality in card.modalities:
            yield Stretch(cue.name, cue.unit, attack(index, 0), attack(index, 1), attack(index, 20))
