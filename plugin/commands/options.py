"""Arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

MARKS = Path("corrobot-marks.ndjson")

Number = TypeVar("Number", int, float)


def between(kind: Callable[[str], Number], low: float, high: float) -> Callable[[str], Number]:
    def parse(given: str) -> Number:
        try:
            value = kind(given)
        except ValueError:
            value = math.nan  # type: ignore[assignment]
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(
                f"expected a {'whole ' if kind is int else ''}number from {low:g} to {high:g}"
            )
        return value

    return parse


def _modalities(given: str) -> list[str]:
    names = [name.strip() for name in given.split(",")]
    if set(names) - {"lidar", "motion", "network"}:
        raise argparse.ArgumentTypeError("expected some of lidar,motion,network")
    return names


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="+", type=Path, help="a bag, a capture, or Zeek logs"
    )
    parser.add_argument(
        "--topic",
        metavar="NAME",
        action="append",
        default=[],
        help="use this topic in its role; may be repeated",
    )


def add_modalities(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--modalities",
        metavar="LIST",
        type=_modalities,
        default=["lidar", "motion", "network"],
        help="use only these of lidar,motion,network",
    )
