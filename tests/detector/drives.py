"""Simulated drives, and a short way to ask what the detector makes of them."""

from functools import cache

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.detector import Detector
from corrobot.detector.findings import Incident
from corrobot.detector.learning.training import Baseline, Settings, train
from tests.lab.scenarios import Run
from tests.lab.simulation import Simulation

START = 1_700_000_000 * SECOND


@cache
def drive(seed=2, seconds=45, scenario="normal", **more):
    return tuple(Simulation(Run(scenario, seed=seed, seconds=seconds, **more), START).records())


def learn(*runs, **settings):
    return train(
        [Baseline(f"run {n}", lambda run=run: run) for n, run in enumerate(runs)], Settings(**settings)
    )


@cache
def model():
    return learn(drive(1, 120)).model


@cache
def seasoned():
    """Trained for long enough to have narrowed its floors."""
    return learn(drive(1, 1200)).model


def findings(records, trained=None, **options):
    detector = Detector("robot", trained or model(), **options)
    return [finding for record in records for finding in detector.feed(record)] + detector.finish()


def alerts(records, trained=None, **options):
    found = findings(records, trained, **options)
    return [finding for finding in found if isinstance(finding, Incident) and finding.phase != "closed"]


def at(record):
    """Seconds into the drive."""
    return (record.time - START) / SECOND


def altered(records, kind, change, start=0.0, end=1e9):
    """Records of a kind get the fields that `change` gives, or are dropped for None."""
    result = []
    for record in records:
        fields = change(record) if isinstance(record, kind) and start <= at(record) < end else {}
        result += [] if fields is None else [replace(record, **fields)]
    return sorted(result, key=lambda record: record.time)
