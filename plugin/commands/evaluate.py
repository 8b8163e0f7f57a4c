"""Measure false alerts, and what a model catches.

A recording with labels is judged by them. Over any other, drills are laid: attacks
simulated offline, at several strengths. Use a recording that the model was not trained on.

examples:
  corrobot evaluate tuesday.mcap --model husky.model
  corrobot evaluate attacked/ --model husky.model --labels labels.json --json
  corrobot evaluate tuesday.mcap --model husky.model --drill frozen_scan --strength 1 --out figures/
  corrobot evaluate tuesday.mcap --model husky.model --adaptive
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.collectors.errors import InputError
from corrobot.commands.options import add_inputs, add_modalities, between

if TYPE_CHECKING:
    from corrobot.collectors.inputs import Run
    from corrobot.detector.evaluation.outcomes import Attack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add = parser.add_argument
    add("--model", metavar="FILE", type=Path, required=True, help="the model to measure")
    add(
        "--labels",
        metavar="FILE",
        type=Path,
        help="when attacks ran (default: labels.json in an input folder)",
    )
    add("--drill", metavar="KIND", action="append", help="only this drill; may be repeated")
    add(
        "--strength",
        type=between(float, 0.01, 3),
        action="append",
        help="of drills (default: 0.33, 0.66 and 1)",
    )
    add("--seed", type=between(int, 0, 999_999), action="append", help="for drills' places; may be repeated")
    add("--scoring", choices=["vector", "scalar"], default="vector", help="(default: vector)")
    add_modalities(parser)
    add("--adaptive", action="store_true", help="search for the strongest attacks that go unnoticed")
    add("--json", action="store_true", help="write JSON instead of tables")
    add("--out", metavar="DIR", type=Path, help="a new folder for results, windows, splits and plots")


def _labels(args: argparse.Namespace, runs: "list[Run]") -> "list[list[Attack] | None]":
    """For each run its attacks, or None if it is to be drilled."""
    from corrobot.detector.evaluation.labels import read_labels

    def within(attacks: "list[Attack]", run: "Run") -> "list[Attack]":
        return [attack for attack in attacks if run.start <= attack.start <= run.end]

    def read(path: Path, runs: "list[Run]") -> "list[Attack]":
        attacks = read_labels(path)
        if stray := set(attacks).difference(*(within(attacks, run) for run in runs)):
            spans = ", ".join(f"{run.start / 1e9:.0f} to {run.end / 1e9:.0f}" for run in runs[:3])
            start = min(attack.start for attack in stray) / 1e9
            raise InputError(
                f"{path}: an attack starts at {start:.0f} s since the epoch, outside the inputs ({spans})"
            )
        return attacks

    if args.labels:
        attacks = read(args.labels, runs)
        return [within(attacks, run) for run in runs]
    folders = [path.absolute() for path in args.inputs if path.is_dir()]
    found: list[list[Attack] | None] = []
    for run in runs:
        above = [
            p for p in run.sources[0].path.absolute().parents if any(p.is_relative_to(f) for f in folders)
        ]
        path = next((folder / "labels.json" for folder in above if (folder / "labels.json").is_file()), None)
        found.append((read(path, [run]) or None) if path else None)
    return found


def run(args: argparse.Namespace) -> int:
    import msgspec

    from corrobot import api
    from corrobot.collectors.inputs import open_runs
    from corrobot.detector.evaluation.drills import DRILLS
    from corrobot.evaluation.assessment import Plan, assess
    from corrobot.evaluation.export import Export
    from corrobot.evaluation.text import lines
    from corrobot.progress import progress
    from corrobot.recordings import Cast, introduce, of_robots, pass_on_notes
    from corrobot.terminal import say

    if unknown := set(args.drill or ()) - set(DRILLS):
        raise InputError(f"--drill: there is no {min(unknown)}; the drills are {', '.join(DRILLS)}")
    if args.out and args.out.exists() and any(args.out.iterdir()):
        raise InputError(f"--out: {args.out} is not empty")
    model = api.Model.load(args.model)
    runs = list(of_robots(open_runs(args.inputs), say))
    labels = _labels(args, runs)
    trained = [topic.name for topic in model.topics]
    casts = [
        Cast(run, wanted=args.topic, preferred=lambda _: trained, modalities=args.modalities) for run in runs
    ]
    plan = Plan(
        args.scoring,
        args.drill or list(DRILLS),
        args.strength or (0.33, 0.66, 1.0),
        args.seed or [0],
        args.adaptive,
    )
    with progress("evaluating") as (advance, tell):
        introduce(casts, args.topic, tell)
        for cast in casts:
            for robot in cast.robots:
                api.check_fit(robot, model, cast.modalities(robot), tell)
            if any(
                s.run == cast.run.name and s.start < cast.run.end and cast.run.start < s.end
                for s in model.card.trained_on
            ):
                tell(f"{cast.run.name}: the model was trained on this, so these figures flatter it")
        export = Export(args.out, model) if args.out else None
        labelled = [
            (baseline, own) for cast, own in zip(casts, labels, strict=True) for baseline in cast.baselines()
        ]
        result = assess(model, labelled, plan, export.keep if export else lambda _: None, advance)
        pass_on_notes(casts, tell)
        if not result.attacks and not result.unnoticed:
            tell("No attack was measured: a drill needs a scanner, and 10 s of driving after the first 20 s.")
    if export:
        export.finish(result)
    print(msgspec.json.encode(result).decode() if args.json else "\n".join(lines(result)))
    return 0
