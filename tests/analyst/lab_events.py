"""Events of real lab runs: one run of each attack, and the hard normal days. Each run is a robot of its own.

To make them again from the lab's benchmark set, with docs/images/report.png:
python -m tests.analyst.lab_events lab-data
"""

import gzip
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from corrobot import api
from corrobot.config import Config, Robot
from corrobot.ecs import Encoder, Event
from corrobot.elastic.names import stream
from corrobot.report.events import decode
from corrobot.report.page import write
from tests.analyst.browser import chromium, opened

FIXTURE = Path(__file__).with_name("lab_events.ndjson.gz")
NORMAL = "normal-"  # begins the name of a robot that nobody attacked; the others are named for their attack


def events(namespace):
    found = []
    for line in gzip.decompress(FIXTURE.read_bytes()).splitlines():
        event = json.loads(line)["event"]
        name = stream(event["dataset"].removeprefix("corrobot."), namespace)
        found.append(Event(event["id"], name, event["kind"], line))
    return found


def make(root):
    runs = {}
    for folder in sorted((root / "tune").glob("main-*")):
        labels = json.loads((folder / "labels.json").read_bytes())
        if not labels["attacks"]:
            runs[f"{NORMAL}{labels['stack']}-{labels['lidar']}-{labels['world']}"] = folder, labels["lidar"]
        elif (labels["scenario"], labels["stack"]) == ("enumeration", "ros1"):
            # Only ROS 1 has to be asked. DDS tells every listener, so the two are different attacks.
            runs["enumeration_ros1"] = folder, labels["lidar"]
        elif labels["attacks"][0]["strength"] == 1:
            runs.setdefault(labels["scenario"], (folder, labels["lidar"]))
    models = {
        lidar: api.train(sorted((root / "train").glob(f"main-*-{lidar}-*")))
        for lidar in {lidar for _, lidar in runs.values()}
    }
    lines = []
    for robot, (folder, lidar) in runs.items():
        encoder = Encoder(Config(robots=(Robot(name=robot, site="Lab", contact="The lab's operator"),)))
        lines += [
            encoder.encode(finding).body + b"\n"
            for finding in api.detect([folder], models[lidar], robot=robot)
        ]
    FIXTURE.write_bytes(gzip.compress(b"".join(lines), mtime=0))
    print(f"{len(lines)} events of {len(runs)} runs")


def photograph(out):
    """The report of four attacks, open on the obstacle that is not there."""
    robots = "stealthy_obstacle", "spoofed_odometry", "injected_command", "jammed_lidar"
    lines = [event.body for event in events("default") if json.loads(event.body)["host"]["name"] in robots]
    with TemporaryDirectory() as folder, chromium() as browser:
        page = Path(folder, "report.html")
        write(map(decode, lines), page)
        with opened(browser, page.as_uri(), viewport={"width": 1440, "height": 990}) as tab:
            tab.locator("#list button", has_text=robots[0]).first.click()
            tab.screenshot(path=out)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
    photograph(Path(__file__).parents[2] / "docs/images/report.png")
