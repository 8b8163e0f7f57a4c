"""Guard live robots: listen to rosbridge and Zeek, and send alerts to the config's outputs.

SIGHUP reloads robots, models and allow-lists. SIGTERM and Ctrl-C stop it cleanly.
With no output in the config, events go to standard output.

examples:
  corrobot watch -c corrobot.yaml
  corrobot watch -c corrobot.yaml --record monday/
"""

import argparse
import signal
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c", "--config", metavar="FILE", type=Path, required=True, help="names the robots and outputs"
    )
    parser.add_argument("--record", metavar="DIR", type=Path, help="also save what the detectors get")


def run(args: argparse.Namespace) -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    import asyncio

    from corrobot.service.log import start_logging
    from corrobot.service.watch import Watch, prepare

    start_logging()
    asyncio.run(Watch(args.config, prepare(args.config), args.record).run())
    return 0
