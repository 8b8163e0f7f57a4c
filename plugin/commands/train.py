"""Learn normal operation from recordings. No labels are needed.

Stretches that disagree with the rest are left out and listed. Inputs from several robots
of one kind make one model for them all.

examples:
  corrobot train monday.mcap zeek-logs/ --model husky.model
  corrobot train baseline/ --model fleet.model --false-alerts-per-hour 0.2
  corrobot train baseline/ --model husky.model --marks corrobot-marks.ndjson --force
"""

import argparse
import math
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.collectors.errors import InputError
from corrobot.commands.options import MARKS, add_inputs, add_modalities, between
from corrobot.terminal import counted, say

if TYPE_CHECKING:
    from corrobot.detector.model import Card


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add = parser.add_argument
    add("--model", metavar="FILE", type=Path, required=True, help="the model to write")
    add("--force", action="store_true", help="replace the model if it exists")
    add(
        "--false-alerts-per-hour",
        metavar="RATE",
        type=between(float, 0.001, 100),
        default=1.0,
        help="the sensitivity, for one robot (default: 1)",
    )
    add("--architecture", choices=["compact", "graph"], default="compact", help="(default: compact)")
    add(
        "--window",
        metavar="W",
        type=between(int, 1, 50),
        default=1,
        help="steps that the model sees (default: 1)",
    )
    add(
        "--seed",
        type=between(int, 0, 999_999),
        default=0,
        help="the same seed gives the same model (default: 0)",
    )
    add(
        "--marks",
        metavar="FILE",
        type=Path,
        help=f"incidents marked benign (default: ./{MARKS}, if it exists)",
    )
    add("--keep-all", action="store_true", help="accept everything in the inputs as normal")
    add_modalities(parser)


def _check_destination(path: Path, force: bool) -> None:
    from corrobot.detector.model import Model

    if not path.parent.is_dir():
        raise InputError(f"--model: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"--model: the folder {path.parent} cannot be written")
    if not path.exists():
        return
    try:
        Model.load(path)
    except InputError:
        raise InputError(
            f"--model: {path} exists and is not a model that can be read, so it is left alone"
        ) from None
    if not force:
        raise InputError(f"--model: {path} exists; add --force to replace it")


def _length(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def summarise(card: "Card") -> Iterator[str]:
    from corrobot.detector.evaluation.outcomes import upper_bound

    starts = {span.run: span.start for span in card.trained_on}
    for span in card.left_out:
        start, end = (max(moment - starts[span.run], 0) / 1e9 for moment in (span.start, span.end))
        when = datetime.fromtimestamp(max(span.start, starts[span.run]) / 1e9, UTC)
        yield f"{span.run}: left out {start:.0f} s to {end:.0f} s ({when:%F %T} UTC): {span.reason}"
    for scanner in card.profile.scanners:
        found = scanner.calibration
        if not found and "motion" in card.modalities:
            yield f"{scanner.topic}: the robot drove too little to calibrate it; each run will try anew"
        elif found and abs(found.scale - 1) > 0.15:
            yield f"{scanner.topic}: the wheels report {1 / found.scale:.0%} of its distances; check them"
    held_out, wanted = card.held_out_seconds, card.false_alerts_per_hour
    yield f"Learned from {_length(card.seconds)}, of which {_length(held_out)} set the thresholds."
    if left_out := len(card.left_out):
        yield (
            "If what was left out is normal here, "
            f"expect up to {3600 * left_out / card.seconds:.2g} false alerts an hour from the like, "
            "until you mark them or train with --keep-all."
        )
    if (promise := upper_bound(0, held_out / 3600)) > wanted:
        yield (
            f"So little data can only show fewer than {math.ceil(promise)} false alerts an hour. "
            f"The {wanted:g} asked for is an extrapolation: showing it takes "
            f"{_length(6 * 3600 / wanted)} of normal operation."
        )


def run(args: argparse.Namespace) -> int:
    from corrobot import api
    from corrobot.marks import read_marks
    from corrobot.progress import progress

    _check_destination(args.model, args.force)
    path = args.marks or MARKS
    marks = read_marks(path) if args.marks or path.exists() else ()
    if marks:
        say(f"{path}: accepting {counted(len(marks), 'marked incident')} as benign")
    settings = api.Settings(
        architecture=args.architecture,
        steps=args.window,
        false_alerts_per_hour=args.false_alerts_per_hour,
        seed=args.seed,
        screening=not args.keep_all,
        marks=marks,
    )
    with progress("training") as (advance, tell):
        model = api.train(
            args.inputs, settings, topics=args.topic, modalities=args.modalities, tell=tell, advance=advance
        )
    model.save(args.model)
    for line in summarise(model.card):
        say(line)
    say(f"Wrote {args.model}, with the digest {model.digest}")
    return 0
