"""Train, detect and write the report, on a shipped recording of a simulated robot. No server is needed.

The robot drove on a real ROS stack while Zeek watched its network. In one run, a host in
the middle added a false obstacle to its scans.

examples:
  corrobot demo
  corrobot demo --out /tmp/demo
"""

import argparse
from pathlib import Path

from corrobot.terminal import counted, printable

DATA = Path(__file__).parents[1] / "demo_data"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("corrobot-demo"),
        help="for its files (default: corrobot-demo)",
    )


def run(args: argparse.Namespace) -> int:
    from corrobot import api
    from corrobot.config import Config
    from corrobot.detector.findings import Incident
    from corrobot.ecs import Encoder
    from corrobot.progress import progress
    from corrobot.report import page, reading

    args.out.mkdir(parents=True, exist_ok=True)
    print("Training on a normal drive. The first run also compiles the detector.", flush=True)
    with progress("training") as (advance, _):
        model = api.train([DATA / "train"], advance=advance)
    model.save(args.out / "demo.model")
    encoder, lines = Encoder(Config()), []
    for name in ("clean", "attacked"):
        findings = list(api.detect([DATA / name], model, robot="husky-1"))
        lines += [encoder.encode(finding).body for finding in findings]
        alerts = [
            finding for finding in findings if isinstance(finding, Incident) and finding.phase != "closed"
        ]
        print(f"The {name} run: {counted(len(alerts), 'alert') if alerts else 'no alerts'}.")
        for alert in alerts:
            print(printable(f"  {alert.severity.name.lower()}: {alert.reason}"))
    (args.out / "demo.ndjson").write_bytes(b"".join(line + b"\n" for line in lines))
    page.write(reading.from_file(args.out / "demo.ndjson"), args.out / "demo.html")
    print(printable(f"Open {args.out / 'demo.html'} in a browser. The model and the events lie beside it."))
    return 0
