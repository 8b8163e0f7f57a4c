"""The pictures in docs/lab.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from corrobot.collectors.records import SECOND, Scan
from tests.lab.lidar import AZIMUTHS, MOUNT
from tests.lab.scenarios import WORLDS, Run
from tests.lab.simulation import Simulation

_SOLID, _PATH, _TRUE, _FALSE = "#555b63", "#1f6fb2", "#8a9099", "#d1342f"
_PUBLISHED = ("false_obstacle", "stealthy_obstacle", "flooding")


def draw_all(folder: Path):
    folder.mkdir(parents=True, exist_ok=True)
    _worlds().savefig(folder / "lab-worlds.png", dpi=90)
    _attacks().savefig(folder / "lab-attacks.png", dpi=90)


def _worlds():
    figure = Figure((12, 4.9), layout="constrained")
    for axes, world in zip(figure.subplots(1, 2), WORLDS, strict=True):
        simulation, path = Simulation(Run(world=world, seed=3, seconds=90)), []
        for record in simulation.records():
            if isinstance(record, Scan):
                base, scan = simulation.robot.base, record
                path.append((base.x, base.y))
        plan = simulation.robot.world.plan
        for solid in plan.solids + plan.doors:
            corner, colour = (
                (solid.x - solid.half_x, solid.y - solid.half_y),
                "#d9a441" if solid in plan.doors else _SOLID,
            )
            box = Rectangle(corner, 2 * solid.half_x, 2 * solid.half_y, color=colour)
            axes.add_patch(Circle((solid.x, solid.y), solid.half_x, color=colour) if solid.round else box)
        axes.plot(*np.transpose(path), color=_PATH, linewidth=1, label="90 s of driving")
        returns = base.x + 1j * base.y + (MOUNT[0] + _returns(scan.ranges)) * np.exp(1j * base.yaw)
        axes.plot(returns.real, returns.imag, ".", color=_FALSE, markersize=2, label="last scan")
        people = [person.position for person in simulation.robot.crowd.people]
        axes.plot(*np.transpose(people), "o", color="#2e8b57", markersize=4, label="people")
        axes.plot([], [], color="#d9a441", label="doors, drawn shut")
        axes.set(title=world, aspect="equal", xlabel="metres")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _attacks():
    figure = Figure((12, 4.9), layout="constrained")
    for axes, scenario in zip(figure.subplots(1, 3), _PUBLISHED, strict=True):
        # Where only the navigator is lied to, the recorder gets the true scan of the same moment.
        true, false = (_scan_at_onset(scenario, layout) for layout in ("navigator-only", "main"))
        for ranges, label, style in (
            (np.where(true == false, true, np.nan), "real", {"color": _TRUE}),
            (np.where(true != false, true, np.nan), "removed", {"color": _PATH, "marker": "x"}),
            (np.where(true != false, false, np.nan), "false", {"color": _FALSE}),
        ):
            returns = _returns(ranges)
            axes.scatter(-returns.imag, returns.real, s=9, linewidths=0.7, label=label, **style)
        axes.add_patch(Rectangle((-0.335, -MOUNT[0] - 0.5), 0.67, 1.0, color="#d9a441", label="robot"))
        axes.set(title=scenario, aspect="equal", xlim=(-3.5, 3.5), ylim=(-1, 6), xlabel="metres")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _scan_at_onset(scenario, layout):
    records = Simulation(Run(scenario, seed=3, onset=6, layout=layout), start=0).records()
    return next(r.ranges for r in records if isinstance(r, Scan) and r.stamp >= 6 * SECOND)


def _returns(ranges):
    """As complex numbers: ahead of the scanner, and to its left."""
    seen = np.isfinite(ranges)
    return ranges[seen] * np.exp(1j * AZIMUTHS[seen])
