"""Applies the physical changes that an episode can make to the world: `friction`, `mass` and `push`.

They take effect after the reset, so that the episode starts in the same state as it does without them.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...core.draws import random_stream
from ...core.levels import FRICTION_RATIO, MASS_RATIO, PUSH_M, PUSH_M_S
from . import sizes
from .arrays import Changes

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjData, MjModel


PUSH_S = 1.0
LEVER_M = 0.2  # An object on a hinge is pushed as if at this distance from the axis.


@dataclass(frozen=True)
class _Push:
    position: NDArray[np.float64]  # A live view of the joint's position. `velocity` is a live view too.
    start: NDArray[np.float64]
    velocity: NDArray[np.float64]
    farthest: float
    until: float  # In seconds of sim time.


def object_dofs(model: MjModel, data: MjData) -> NDArray[np.bool_]:
    """Return a mask of the MuJoCo degrees of freedom that belong to objects, and not to the robot.

    An object is a kinematic tree that no actuator and no mocap body drives.
    """
    import mujoco

    rows = zip(data.moment_rowadr, data.moment_rownnz, strict=True)
    driven = [tree for at, count in rows for tree in model.dof_treeid[data.moment_colind.ravel()[at : at + count]]]
    for kind, *pair in zip(model.eq_objtype, model.eq_obj1id, model.eq_obj2id, strict=True):
        if kind == mujoco.mjtObj.mjOBJ_BODY and (model.body_mocapid[pair] >= 0).any():
            driven += list(model.body_treeid[pair])
    return ~np.isin(model.dof_treeid, driven)


class Objects:
    """Applies one episode's random changes to friction and object mass, and pushes an object."""

    def __init__(self, model: MjModel, data: MjData, seed: int, levels: Mapping[str, int]) -> None:
        self._model, self._data, self._seed, self._levels = model, data, seed, levels
        self._dofs, self._changes = object_dofs(model, data), Changes()
        self._push: _Push | None = None
        if "friction" in levels:
            self._scale_friction(sizes.ratio(random_stream(seed, "friction"), FRICTION_RATIO[levels["friction"] - 1]))
        if "mass" in levels:
            self._scale_mass(sizes.ratio(random_stream(seed, "mass"), MASS_RATIO[levels["mass"] - 1]))

    def restore(self) -> None:
        """Undo the changes to friction and mass in the MuJoCo model."""
        self._changes.undo()

    def push(self, of_interest: Collection[str]) -> None:
        """Add a random velocity to one randomly chosen object.

        Bodies named in `of_interest` are preferred. Among the candidates, an object on a free joint is preferred.
        """
        import mujoco

        model, kinds, rng = self._model, mujoco.mjtJoint, random_stream(self._seed, "push")
        joints = np.flatnonzero(self._dofs[model.jnt_dofadr]).tolist()
        named = [joint for joint in joints if model.body(model.jnt_bodyid[joint]).name in of_interest]
        free = [joint for joint in named or joints if model.jnt_type[joint] == kinds.mjJNT_FREE]
        joint, level = rng.choice(free or named or joints), self._levels["push"] - 1
        lever = LEVER_M if model.jnt_type[joint] in (kinds.mjJNT_HINGE, kinds.mjJNT_BALL) else 1.0
        speed = sizes.vector(rng, PUSH_M_S[level], dimensions=2 if free else 1) / lever
        self._data.qvel[model.jnt_dofadr[joint] :][: len(speed)] += speed
        position = self._data.qpos[model.jnt_qposadr[joint] :][: len(speed)]
        velocity = self._data.qvel[model.jnt_dofadr[joint] :][: 6 if free else 1]
        self._push = _Push(position, position.copy(), velocity, PUSH_M[level] / lever, self._data.time + PUSH_S)

    def follow_push(self) -> None:
        """Stop the pushed object if it has moved its maximum distance. Call this before each step after the push.

        Otherwise a drawer or a ball that kept moving might solve the task by itself.
        """
        push = self._push
        if push and self._data.time < push.until and np.linalg.norm(push.position - push.start) >= push.farthest:
            push.velocity[:], self._push = 0, None

    def _scale_friction(self, ratio: float) -> None:
        # Scale every geom, not only the objects, because a contact uses the higher friction of its two geoms.
        self._changes.scale(self._model.geom_friction, ratio)
        self._changes.scale(self._model.pair_friction, ratio)
        self._changes.scale(self._model.dof_frictionloss, ratio, self._dofs)
        self._changes.scale(self._model.dof_damping, ratio, self._dofs)

    def _scale_mass(self, ratio: float) -> None:
        # Update the derived arrays by hand. mj_setConst would compute them from bodies that the env has since moved,
        # and would also change those of the robot.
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
