"""A simulated robot, to test the detector on. See docs/lab.md."""

import argparse
from dataclasses import fields
from pathlib import Path

from tests.lab.layouts import WORLDS
from tests.lab.lidar import LIDARS
from tests.lab.scenarios import LAYOUTS, SCENARIOS, Run


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="name the scenarios")
    _add_run(commands.add_parser("simulate", help="drive without ROS, faster than real time"), 30)
    return parser


def _add_run(parser, seconds):
    parser.add_argument("scenario")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seconds", type=float, default=seconds)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--world", choices=WORLDS, default="indoor")
    parser.add_argument("--lidar", choices=LIDARS, default="2d")
    parser.add_argument("--layout", choices=LAYOUTS, default="main")
    parser.add_argument("--strength", type=float, default=1.0, help="of the attack; 1 is the usual size")
    parser.add_argument("--onset", type=float, help="seconds until the attack or hardship; random by default")
    parser.add_argument("--duration", type=float, help="its seconds")
    return parser


def main():
    args = _parser().parse_args()
    if args.command == "list":
        for name, summary in SCENARIOS.items():
            print(f"{name:20}{summary}")
        return
    from tests.lab.simulation import Simulation

    Simulation(Run(**{f.name: getattr(args, f.name) for f in fields(Run) if f.name in args})).save(args.out)


if __name__ == "__main__":
    main()
