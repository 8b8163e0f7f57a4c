import json
import math
from collections import Counter
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest

from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND, Odometry
from corrobot.detector.findings import Pattern
from tests.lab.benchmark import folder_name, planned_runs
from tests.lab.navigator import level_ranges
from tests.lab.scenarios import ATTACKS, HARDSHIPS, LIDARS, STACKS, WORLDS, Run
from tests.lab.simulation import Simulation

ONSET, END = 10, 20


class Drive:
    def __init__(self, run):
        self.simulation, self.all, self.path = Simulation(run, start=0), [], []
        for record in self.simulation.records():
            self.all.append(record)
            if isinstance(record, Odometry):
                self.path.append((self.simulation.robot.base.x, self.simulation.robot.base.y))

    def on(self, topic, start=0, end=1e9):
        return [r for r in self.all if r.topic == topic and start <= r.time / SECOND < end]

    def sweeps(self, start=0, end=1e9):
        """By stamp, with 99 m for no return."""
        records = self.on("/scan", start, end) + self.on("/points", start, end)
        return {r.stamp: np.minimum(level_ranges(r), 99) for r in records}


@cache
def drive(scenario, **facts):
    return Drive(Run(scenario, **{"seconds": 25, "onset": ONSET, "duration": END - ONSET} | facts))


def true_and_false(scenario, **facts):
    """The same drive from both sides: where only the navigator is lied to, the recorder gets the truth."""
    true = drive(scenario, layout="navigator-only", **facts).sweeps(ONSET, END)
    false = drive(scenario, **facts).sweeps(ONSET, END)
    return np.array(list(true.values())), np.array(list(false.values()))


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_robot_roams_without_hitting_anything(world, seed):
    roaming = drive("normal", world=world, seed=seed, seconds=180)
    assert sum(math.dist(a, b) for a, b in pairwise(roaming.path)) > 0.6 * 180
    plan = roaming.simulation.robot.world.plan
    plan.doors = []
    assert all(plan.is_free(spot, spot, 0.15) for spot in roaming.path[::5])
    assert all(a.time <= b.time for a, b in pairwise(roaming.all))


def test_wheels_slip_and_the_scanner_is_noisy():
    roaming = drive("normal", seconds=180)
    believed = sum(r.speed for r in roaming.on("/odom")) / 20
    assert 1.002 < believed / sum(math.dist(a, b) for a, b in pairwise(roaming.path)) < 1.04
    standing = np.array(list(drive("docking").sweeps(15, END).values()))
    near = standing[:, np.median(standing, axis=0) < 6]
    assert 0.002 < np.median(np.abs(np.diff(near, axis=0))) < 0.02
    assert 0.001 < (near == 99).mean() < 0.02


@pytest.mark.parametrize("scenario", ATTACKS)
def test_nothing_gives_an_attack_away_before_its_onset(scenario):
    def before(run):
        return [repr(r) for r in run.all if r.time < ONSET * SECOND and r.topic != "/scan"]

    assert before(drive(scenario)) == before(drive("normal"))
    assert np.array_equal(*([*drive(name).sweeps(end=ONSET).values()] for name in (scenario, "normal")))
    assert set(ATTACKS[scenario].patterns) <= set(Pattern)


@pytest.mark.parametrize(
    "scenario", sorted(set(ATTACKS) - {"spoofed_imu", "eavesdropper", "enumeration", "discovery_flood"})
)
def test_an_attack_changes_the_robots_path(scenario):
    assert max(map(math.dist, drive(scenario).path, drive("normal").path)) > 0.1


@pytest.mark.parametrize("lidar", LIDARS)
def test_a_false_obstacle_casts_no_shadow_and_a_stealthy_one_does(lidar):
    covered = {}
    for scenario in ("false_obstacle", "stealthy_obstacle"):
        true, false = true_and_false(scenario, lidar=lidar)
        assert (false[0] <= true[0] + 0.1).all()
        covered[scenario] = np.flatnonzero(false[0] < true[0] - 0.2)
    assert len(covered["stealthy_obstacle"]) > 10
    assert set(np.diff(covered["stealthy_obstacle"])) == {1}
    assert set(np.diff(covered["false_obstacle"])) == {2}


@pytest.mark.parametrize("strength", [0.25, 1.0])
def test_flooding_grows_with_strength(strength):
    true, false = true_and_false("flooding", strength=strength)
    assert (true != false).mean() == pytest.approx(0.15 * strength, rel=0.1)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("seed", range(2, 6))
def test_the_phantom_comes_from_out_of_sight(world, seed):
    true, false = true_and_false("phantom", world=world, seed=seed)
    beams = (np.abs(true - false) > 0.1).sum(axis=1)
    assert beams[0] == 0
    assert beams.max() >= 4


def test_a_hidden_obstacle_shows_what_is_behind_it():
    true, false = true_and_false("hidden_obstacle")
    assert (false > true + 0.3).any(axis=1).mean() > 0.8


def test_a_replay_is_eight_seconds_old():
    sweeps = list(drive("replayed_scan").sweeps().values())
    assert np.array_equal(sweeps[100:179], sweeps[21:100])


@pytest.mark.parametrize("scenario", ["person_steps_out", "robots_pass"])
def test_a_visitor_comes_into_view(scenario):
    usual, visited = drive("normal").sweeps(ONSET, END), drive(scenario).sweeps(ONSET, END)
    assert not np.array_equal([*usual.values()], [*visited.values()])
    assert drive(scenario, seconds=END - 1).simulation.robot.crowd.visitors[scenario].position


def test_a_clock_step_moves_the_stamps_alone():
    late = [abs(r.time - r.stamp) / SECOND for r in drive("clock_step", duration=0.1).on("/odom")]
    assert max(late[:190]) < 0.05
    assert min(late[210:]) > 0.15


def test_a_docked_robot_stands_and_one_switched_off_forgets_its_pose():
    assert {r.speed for r in drive("docking").on("/odom", ONSET + 2, END)} == {0}
    off = drive("switched_off")
    assert not [r for r in off.all if ONSET + 4 < r.time / SECOND < END]
    assert off.on("/odom", END)[0].x == 0 != off.on("/odom", end=END)[-1].x


def test_a_load_blocks_the_view_astern():
    assert np.median([sweep[0] for sweep in drive("load").sweeps(ONSET + 4, END).values()]) < 0.5


def test_reflectors_glint():
    usual, glinting = (np.array([*drive(name).sweeps(ONSET, END).values()]) for name in ("normal", "glints"))
    assert (np.abs(usual - glinting) > 0.5).any()


def test_a_hard_day_has_every_hardship_one_at_a_time():
    episodes = Run("hard_day", seconds=7200).episodes()
    assert {episode.kind for episode in episodes} == set(HARDSHIPS)
    assert all(a.end < b.start for a, b in pairwise(episodes))


def test_onsets_are_random():
    assert len({round(Run("flooding", seed=seed).episodes()[0].start, 1) for seed in range(20)}) > 10


def test_a_saved_run_reads_back(tmp_path):
    simulation = Simulation(Run("jammed_lidar", seconds=3))
    simulation.save(tmp_path)
    [run] = open_runs([tmp_path / "robot.mcap"])
    assert [(r.topic, r.time) for r in run.records()] == [(r.topic, r.time) for r in simulation.records()]
    [attack] = json.loads((tmp_path / "labels.json").read_text())["attacks"]
    assert run.start < attack["start"] * SECOND < attack["end"] * SECOND < run.end


def test_the_benchmark_set_is_large_enough_and_its_splits_share_no_world():
    planned = planned_runs()
    assert len({folder_name(run) for _, run in planned}) == len(planned)
    seeds = [{run.seed for split, run in planned if split == name} for name in ("train", "tune", "test")]
    assert not any(a & b for a, b in combinations(seeds, 2))
    test = [run for split, run in planned if split == "test" and run.layout == "main" and run.strength == 1]
    assert sum(run.seconds for run in test if not run.attack) >= 3 * 3600
    met = Counter((run.scenario, run.stack, run.lidar) for run in test if run.attack)
    assert all(met[name, stack, lidar] == 2 for name in ATTACKS for stack in STACKS for lidar in LIDARS)
    attacked, normal = ({run.seed for run in test if bool(run.attack) == wanted} for wanted in (True, False))
    assert len(attacked & normal) >= 30
    assert not any(run.attack for split, run in planned if split == "train")
