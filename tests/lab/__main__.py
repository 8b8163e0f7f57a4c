"""A simulated robot to test the detector on. See docs/lab.md."""

import argparse
import os
import shutil
import sys
from dataclasses import fields
from pathlib import Path

from tests.lab.scenarios import LAYOUTS, LIDARS, SCENARIOS, STACKS, WORLDS, LabError, Run


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(function):
        added = commands.add_parser(
            function.__name__[1:], help=function.__doc__, description=function.__doc__
        )
        added.set_defaults(function=function)
        return added

    command(_list)
    _add_run(command(_simulate), seconds=30)
    _add_live(_add_run(command(_record), seconds=30), rosbridge_port=None)
    _add_live(_add_run(command(_serve), seconds=3600), rosbridge_port=9090)
    command(_zeek).add_argument("folders", type=Path, nargs="+", metavar="DIR")
    command(_pictures).add_argument("--out", type=Path, default=Path("docs/images"), metavar="DIR")
    benchmark = command(_benchmark)
    benchmark.add_argument("--out", type=Path, required=True, metavar="DIR")
    benchmark.add_argument("--labs", type=int, default=12, help="how many run at once")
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


def _add_live(parser, rosbridge_port):
    parser.add_argument("--stack", choices=STACKS, default="ros1")
    parser.add_argument(
        "--rosbridge-port", type=int, default=rosbridge_port, help="on loopback; 0 picks a free one"
    )
    parser.add_argument("--tap-port", type=int, help="a port on loopback that leads to the same on the tap's")


def _run(args):
    return Run(**{field.name: getattr(args, field.name) for field in fields(Run) if field.name in args})


def _list(args):
    """Name the scenarios."""
    for name, summary in SCENARIOS.items():
        print(f"{name:20}{summary}")


def _simulate(args):
    """Drive without ROS, faster than real time. Leaves robot.mcap and labels.json."""
    from tests.lab.simulation import Simulation

    Simulation(_run(args)).save(args.out)


def _record(args):
    """Drive on a real ROS stack. Leaves wire.pcap, robot.mcap, labels.json and, with Zeek, zeek/."""
    from tests.lab.session import conduct, write_zeek_logs

    conduct(_run(args), args.out, keep=True, rosbridge_port=args.rosbridge_port, tap_port=args.tap_port)
    if shutil.which("zeek"):
        try:
            write_zeek_logs(args.out)
        except LabError as error:  # the recording is whole, and `zeek` can add the logs later
            print(f"lab: {error}", file=sys.stderr)


def _serve(args):
    """Leave the robot driving on a real ROS stack for `corrobot watch`, and record nothing."""
    from tests.lab.session import conduct

    conduct(_run(args), args.out, keep=False, rosbridge_port=args.rosbridge_port, tap_port=args.tap_port)


def _zeek(args):
    """Write zeek/ anew from wire.pcap, for every run in or below the folders."""
    from tests.lab.session import write_zeek_logs

    for folder in args.folders:
        for capture in sorted(folder.rglob("wire.pcap")):
            if ".unfinished" not in capture.parts:
                write_zeek_logs(capture.parent)


def _benchmark(args):
    """Record the runs of the benchmark set that are not there yet."""
    from tests.lab.benchmark import planned_runs, record_missing

    record_missing(args.out, args.labs, planned_runs())


def _pictures(args):
    """Draw the pictures in docs/lab.md."""
    from tests.lab.pictures import draw_all

    draw_all(args.out)


def main():
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, and the arrays are small
    args = _parser().parse_args()
    try:
        args.function(args)
    except (LabError, OSError) as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
