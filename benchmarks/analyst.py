"""What events cost a SIEM, and how soon the report opens.

python -m benchmarks.analyst
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from corrobot.collectors.records import SECOND
from corrobot.detector.findings import MODALITIES, Score
from corrobot.elastic.client import connect
from corrobot.elastic.names import stream
from tests.analyst import made_up
from tests.analyst.browser import chromium, opened
from tests.analyst.documents import store
from tests.search_server import free_port, own_namespace, running_opensearch

ROBOTS, LINKS, INCIDENTS = 20, 20, 12  # links and incidents a robot-day
MINUTE = 60 * SECOND


def robot_day(robot: str, chance: random.Random) -> list:
    day = []
    for minute in range(24 * 60):
        now = made_up.NOON + minute * MINUTE + chance.randrange(SECOND)
        scores = {modality: chance.random() for modality in MODALITIES}
        day += [Score(time=now, robot=robot, scores=scores, moving=True, model="a1b2c3d4")]
        day += [made_up.health(now, robot=robot)]
        if minute % 60 == 0:
            day += [made_up.link(now, robot=robot, topic=f"/topic_{i}") for i in range(LINKS)]
        if minute % (24 * 60 // INCIDENTS) == 0:
            day += [
                made_up.incident(now, robot=robot, id=str(now), phase=each) for each in ("raised", "closed")
            ]
    return day


def storage() -> None:
    given, chance = os.environ.get("CORROBOT_TEST_OPENSEARCH"), random.Random(1)
    with (
        nullcontext(given) if given else running_opensearch(free_port()) as url,
        own_namespace(url, opensearch=True) as server,
        connect(server, timeout=300) as client,
    ):
        encoder, counts, sizes, spent = made_up.encoder(server), Counter(), Counter(), 0.0
        for robot in range(ROBOTS):
            findings = robot_day(f"amr-{robot}", chance)
            began = time.process_time()
            events = list(map(encoder.encode, findings))
            spent += time.process_time() - began
            store(server, events)
            for event in events:
                counts[event.stream] += 1
                sizes[event.stream] += len(event.body) + 1
        streams = stream("*", server.namespace)
        client.request("POST", f"/{streams}/_forcemerge", params={"max_num_segments": "1"})
        for step in "_refresh", "_flush":
            client.request("POST", f"/{streams}/{step}")
        print(f"For a robot-day, from {ROBOTS}:   events   kB of JSON   kB on disk")
        for name in sorted(counts):
            disk = client.request("GET", f"/{name}/_stats/store")["_all"]["primaries"]["store"][
                "size_in_bytes"
            ]
            figures = counts[name], sizes[name] / 1000, disk / 1000
            print(f"{name.rpartition('-')[0]:24}", *(f"{figure / ROBOTS:11.0f}" for figure in figures))
        print(f"Encoding: {spent / counts.total() * 1e6:.0f} µs of CPU an event")


def report() -> None:
    encoder = made_up.encoder()
    with TemporaryDirectory() as folder, chromium() as browser:
        events, page = Path(folder, "events.ndjson"), Path(folder, "report.html")
        for count in 10, 1000, 10_000:
            findings = (
                made_up.incident(made_up.NOON + i * MINUTE, id=str(i), robot=f"amr-{i % 40}", phase=phase)
                for i in range(count)
                for phase in ("raised", "closed")
            )
            events.write_bytes(b"".join(encoder.encode(finding).body + b"\n" for finding in findings))
            began = time.perf_counter()
            command = [sys.executable, "-m", "corrobot", "report", events, "--out", page]
            subprocess.run(command, check=True, capture_output=True)
            written = time.perf_counter() - began
            shown = []
            for _ in range(3):
                with opened(browser, page.as_uri()) as tab:
                    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
                    shown.append(tab.evaluate(f"{painted}.then(() => performance.now())") / 1000)
            size = page.stat().st_size / 1e6
            print(
                f"{count:6} incidents: written in {written:.2f} s, {size:.1f} MB, shown in {min(shown):.2f} s"
            )


if __name__ == "__main__":
    storage()
    report()
