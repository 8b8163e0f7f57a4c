"""Long simulated drives with one hardship after another and no attack. There is no network in them."""

import os
from collections import Counter

from benchmarks.detector.tables import show
from corrobot.detector import Detector
from corrobot.detector.findings import Incident, Severity
from corrobot.detector.learning.training import Baseline, Settings, train
from tests.lab.scenarios import WORLDS, Run
from tests.lab.simulation import Simulation

HOURS = int(os.environ.get("HOURS", "100"))


def hard_days():
    drives = [
        Simulation(Run("hard_day", WORLDS[seed % 2], seed=seed, seconds=900)) for seed in range(4000, 4004)
    ]
    model = train([Baseline(str(drive.run.seed), drive.records) for drive in drives], Settings()).model
    worst = {}
    for hour in range(HOURS):
        drive = Simulation(Run("hard_day", WORLDS[hour % 2], seed=7000 + hour, seconds=3600))
        detector = Detector("robot", model)
        for record in drive.records():
            for finding in detector.feed(record):
                if isinstance(finding, Incident) and finding.phase != "closed":
                    worst[finding.id] = finding
                    if finding.severity > Severity.LOW:
                        print(
                            f"- hour {hour}, {(finding.time - drive.start) / 1e9:.0f} s: {finding.reason}",
                            flush=True,
                        )
    counts = Counter((alert.evidence[0].cue, alert.severity > Severity.LOW) for alert in worst.values())
    rows = [[cue, counts[cue, False], counts[cue, True]] for cue in sorted({cue for cue, _ in counts})]
    rows.append(["all", *(sum(row[column] for row in rows) for column in (1, 2))])
    show(
        f"False alerts in {HOURS} simulated hours of hard days",
        ["leading cue", "low", "medium or above"],
        rows,
    )
