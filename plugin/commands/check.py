"""Try every connection in a config, and say what to mend.

It loads the models, listens to each robot and to Zeek for a few seconds, says what each
rosbridge exposes, and tries the outputs. It never publishes to a robot. The exit code is 1
if a line says FAIL.

examples:
  corrobot check -c corrobot.yaml
  corrobot check -c corrobot.yaml --test-alert
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from corrobot.commands.options import between
from corrobot.terminal import printable

if TYPE_CHECKING:
    from corrobot.service.checks.verdict import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--config", metavar="FILE", type=Path, required=True, help="the config to try")
    add("--seconds", metavar="N", type=between(int, 1, 60), default=3, help="how long to listen (default: 3)")
    add("--test-alert", action="store_true", help="also send one marked test alert to the outputs")
    add("--resend", action="store_true", help="first send the events that the server rejected again")


def _verdicts(args: argparse.Namespace) -> Iterator["Verdict"]:
    import asyncio

    from corrobot.config import load
    from corrobot.service.checks import outputs
    from corrobot.service.checks.robots import check_sources

    config = load(args.config, unused=("kibana",))
    yield from asyncio.run(check_sources(config, args.seconds))
    if args.resend:
        yield outputs.resend(config)
    yield from outputs.check_outputs(config)
    if config.kibana:
        yield outputs.check_kibana(args.config)
    if args.test_alert:
        yield from outputs.send_test_alert(config)


def run(args: argparse.Namespace) -> int:
    failed = False
    for level, subject, message in _verdicts(args):
        print(printable(f"{level:4}  {subject}: {message}"), flush=True)
        failed |= level == "FAIL"
    return int(failed)
