"""Record a baseline from live robots and Zeek, until Ctrl-C or for a given time.

Each robot gets a folder in DIR, which `train`, `detect` and `inspect` read. The models in the
config need not exist yet.

examples:
  corrobot record -c corrobot.yaml --out baseline/ --minutes 45
  corrobot train baseline/husky-1 --model husky.model
"""

import argparse
from pathlib import Path

from corrobot.collectors.errors import InputError
from corrobot.commands.options import between
from corrobot.terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c", "--config", metavar="FILE", type=Path, required=True, help="names the robots and Zeek"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    parser.add_argument(
        "--minutes", metavar="N", type=between(float, 0.001, 500_000), help="stop after this long"
    )


def run(args: argparse.Namespace) -> int:
    import asyncio

    from corrobot.config import UNASSIGNED
    from corrobot.service.log import start_logging
    from corrobot.service.plan import read_plan
    from corrobot.service.recording import record

    start_logging()
    plan = read_plan(args.config, watching=False)
    saved = asyncio.run(record(plan, args.out, args.minutes * 60 if args.minutes else float("inf")))
    names = [robot.name for robot in plan.config.robots]
    for name in [*names, UNASSIGNED]:
        if saved.messages[name] or saved.traffic[name]:
            say(f"{args.out / name}: {saved.messages[name]} messages, {saved.traffic[name]} traffic records")
    if saved.failure:
        raise InputError(saved.failure)
    silent = [name for name in names if not saved.messages[name] and name in plan.addresses]
    if silent or not (saved.messages or saved.traffic):
        raise InputError(f"nothing came from {', '.join(silent) or 'Zeek'}; `corrobot check` says why")
    return 0
