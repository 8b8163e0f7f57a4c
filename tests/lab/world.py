"""A floor plan in MuJoCo, with the bodies that move in it."""

import math

import mujoco
import numpy as np

from tests.lab.layouts import Plan, Solid

# MuJoCo's geom groups decide which rays see what.
_REAL, _FORGED, _CONCEALED = 0, 1, 2
TRUE_VIEW = np.array([1, 0, 1, 0, 0, 0], np.uint8)
FORGED_VIEW = np.array([1, 1, 0, 0, 0, 0], np.uint8)
_OFFSTAGE = (0.0, 0.0, -100.0)


class World:
    """Add the moving bodies, then `build`. A body starts offstage."""

    def __init__(self, plan: Plan):
        self.plan = plan
        self.open_doors: set[Solid] = set()  # those that will stay so for a while
        self._bodies: list[str] = []

    def add_body(self, shape: Solid, *, lift: float = 0.0, forged: bool = False) -> int:
        """A forged body shows only in the forged view. `lift` is the height of its underside."""
        self._bodies.append(_geom(shape, 0, 0, lift, _FORGED if forged else _REAL))
        return len(self._bodies) - 1

    def build(self):
        solids = "".join(_geom(solid, solid.x, solid.y, 0, _REAL) for solid in self.plan.solids)
        bodies = "".join(f'<body mocap="true" pos="0 0 -100">{geom}</body>' for geom in self._bodies)
        self._model = mujoco.MjModel.from_xml_string(
            f'<mujoco><worldbody>{solids}<geom type="plane" size="0 0 1"/>{bodies}</worldbody></mujoco>'
        )
        self._data = mujoco.MjData(self._model)
        self._positions, self._rotations = self._data.mocap_pos, self._data.mocap_quat
        mujoco.mj_forward(self._model, self._data)
        # By geom id. The spare last entry answers for -1, which is no hit.
        self.is_reflector = np.zeros(self._model.ngeom + 1, bool)
        self.is_furniture = np.zeros(self._model.ngeom + 1, bool)
        for geom, solid in enumerate(self.plan.solids):
            self.is_reflector[geom], self.is_furniture[geom] = solid.reflector, not solid.wall

    def place(self, body: int, x: float, y: float, yaw: float | None = None):
        self._positions[body] = x, y, 0.0
        if yaw is not None:
            self._rotations[body] = math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)

    def remove(self, body: int):
        self._positions[body] = _OFFSTAGE

    def conceal(self, geom: int):
        """Leave a solid out of the forged view."""
        self._model.geom_group[geom] = _CONCEALED

    def cast(self, origin, directions, reach: float, view=TRUE_VIEW):
        """The distance along each ray, infinite where nothing is within reach, and the geom that it hit."""
        count = len(directions)
        distances, geoms = np.empty(count), np.empty(count, np.int32)
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_multiRay(
            self._model,
            self._data,
            origin,
            directions.ravel(),
            view,
            True,
            -1,
            geoms,
            distances,
            None,
            count,
            reach,
        )
        distances[(distances < 0) | (distances > reach)] = np.inf
        return distances, geoms


def _geom(solid, x, y, lift, group):
    half = solid.height / 2
    shape = (
        f'type="cylinder" size="{solid.half_x} {half}"'
        if solid.round
        else f'type="box" size="{solid.half_x} {solid.half_y} {half}"'
    )
    return f'<geom {shape} pos="{x} {y} {lift + half}" group="{group}" contype="0" conaffinity="0"/>'
