"""Score recordings, and write ECS events as NDJSON.

Events go to standard output, or with -c to that file's outputs. The exit code is 0 with or
without alerts. With no model at all, Zeek's notices still become alerts.

examples:
  corrobot detect tuesday.mcap zeek-logs/ --model husky.model > events.ndjson
  corrobot detect baseline/ -c corrobot.yaml
  corrobot detect wire.pcap
"""

import argparse
from pathlib import Path

from corrobot.commands.options import add_inputs
from corrobot.terminal import counted, printable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    add = parser.add_argument
    add("--model", metavar="FILE", type=Path, help="the model (default: each robot's own in the config)")
    add(
        "-c",
        "--config",
        metavar="FILE",
        type=Path,
        help="take robots, allow-lists and outputs from this file",
    )
    add(
        "--robot",
        metavar="NAME",
        type=printable,
        help="the robot's name in events; of several, the one to score",
    )


def run(args: argparse.Namespace) -> int:
    from corrobot import api, config
    from corrobot.delivery import Outputs
    from corrobot.detector.findings import Incident
    from corrobot.ecs import Encoder
    from corrobot.progress import progress

    settings = config.load(args.config, unused=("robots", "kibana")) if args.config else config.Config()
    model = api.Model.load(args.model) if args.model else None
    encoder = Encoder(settings)
    incidents = 0
    with progress("detecting") as (advance, tell), Outputs(settings) as outputs:
        for finding in api.detect(
            args.inputs,
            model,
            config=settings,
            robot=args.robot,
            topics=args.topic,
            tell=tell,
            advance=advance,
        ):
            outputs.send([encoder.encode(finding)])
            incidents += isinstance(finding, Incident) and finding.phase == "raised"
    say(f"{counted(incidents, 'incident')}.")
    return 0
