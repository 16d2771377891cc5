"""The physical factors. They begin after the reset, so an episode starts as the nominal one does."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.draws import draws
from ...core.levels import FRICTION_RATIO, MASS_RATIO, PUSH_M, PUSH_M_S
from . import sizes
from .arrays import Changes

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjData, MjModel

# The limits at levels 1, 2 and 3.

PUSH_S = 1.0
LEVER_M = 0.2  # a hinge is pushed as if this far from its axis


@dataclass(frozen=True)
class _Shove:
    place: NDArray[np.float64]  # a view of its joint's position, as `velocity` is of its velocity
    start: NDArray[np.float64]
    velocity: NDArray[np.float64]
    farthest: float
    until: float  # sim time


def object_dofs(model: MjModel, data: MjData) -> NDArray[np.bool_]:
    """Which degrees of freedom are not the robot's: no actuator and no mocap body drives any of their tree."""
    import mujoco

    rows = zip(data.moment_rowadr, data.moment_rownnz, strict=True)
    driven = [tree for at, count in rows for tree in model.dof_treeid[data.moment_colind.ravel()[at : at + count]]]
    for kind, *pair in zip(model.eq_objtype, model.eq_obj1id, model.eq_obj2id, strict=True):
        if kind == mujoco.mjtObj.mjOBJ_BODY and (model.body_mocapid[pair] >= 0).any():
            driven += list(model.body_treeid[pair])
    return ~np.isin(model.dof_treeid, driven)


class Objects:
    """One episode's friction, mass and push."""

    def __init__(self, model: MjModel, data: MjData, seed: int, levels: Mapping[str, int]) -> None:
        self._model, self._data, self._seed, self._levels = model, data, seed, levels
        self._dofs, self._changes = object_dofs(model, data), Changes()
        self._shove: _Shove | None = None
        if "friction" in levels:
            self._scale_friction(sizes.ratio(draws(seed, "friction"), FRICTION_RATIO[levels["friction"] - 1]))
        if "mass" in levels:
            self._scale_mass(sizes.ratio(draws(seed, "mass"), MASS_RATIO[levels["mass"] - 1]))

    def restore(self) -> None:
        """Leave the model as it was found."""
        self._changes.undo()

    def push(self, of_interest: Collection[str]) -> None:
        """Add speed to one object: a loose one if there is any, and of those one whose body is named."""
        import mujoco

        model, kinds, random = self._model, mujoco.mjtJoint, draws(self._seed, "push")
        joints = np.flatnonzero(self._dofs[model.jnt_dofadr]).tolist()
        named = [joint for joint in joints if model.body(model.jnt_bodyid[joint]).name in of_interest]
        loose = [joint for joint in named or joints if model.jnt_type[joint] == kinds.mjJNT_FREE]
        joint, level = random.choice(loose or named or joints), self._levels["push"] - 1
        lever = LEVER_M if model.jnt_type[joint] in (kinds.mjJNT_HINGE, kinds.mjJNT_BALL) else 1.0
        speed = sizes.vector(random, PUSH_M_S[level], dimensions=2 if loose else 1) / lever
        self._data.qvel[model.jnt_dofadr[joint] :][: len(speed)] += speed
        place = self._data.qpos[model.jnt_qposadr[joint] :][: len(speed)]
        velocity = self._data.qvel[model.jnt_dofadr[joint] :][: 6 if loose else 1]
        self._shove = _Shove(place, place.copy(), velocity, PUSH_M[level] / lever, self._data.time + PUSH_S)

    def follow_push(self) -> None:
        """Before each later step. A drawer or a ball that went on rolling might solve the task by itself."""
        shove = self._shove
        if shove and self._data.time < shove.until and np.linalg.norm(shove.place - shove.start) >= shove.farthest:
            shove.velocity[:], self._shove = 0, None

    def _scale_friction(self, ratio: float) -> None:
        # A contact has the higher friction of its two shapes, so an object is only as slippery as what it touches.
        self._changes.scale(self._model.geom_friction, ratio)
        self._changes.scale(self._model.pair_friction, ratio)
        self._changes.scale(self._model.dof_frictionloss, ratio, self._dofs)
        self._changes.scale(self._model.dof_damping, ratio, self._dofs)

    def _scale_mass(self, ratio: float) -> None:
        # mj_setConst would derive the rest, but from bodies that the env has moved since, and for the robot too.
        model, bodies = self._model, np.isin(self._model.body_treeid, self._model.dof_treeid[self._dofs])
        added = np.where(bodies, model.body_mass * (ratio - 1), 0)
        for body in range(model.nbody - 1, 0, -1):
            added[model.body_parentid[body]] += added[body]
        self._changes.set(model.body_subtreemass, model.body_subtreemass + added)
        for array in (model.body_mass, model.body_inertia):
            self._changes.scale(array, ratio, bodies)
        for array in (model.dof_M0, model.dof_armature):
            self._changes.scale(array, ratio, self._dofs)
        self._changes.scale(model.body_invweight0, 1 / ratio, bodies)
        self._changes.scale(model.dof_invweight0, 1 / ratio, self._dofs)
