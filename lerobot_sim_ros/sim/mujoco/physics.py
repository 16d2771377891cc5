"""Monitors MuJoCo's stepping: which model an env uses, how much sim time a step takes, and whether it is stable."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjData, MjModel

FPS_TOLERANCE = 0.02  # An env step is a whole number of physics steps, so 30 fps may really be 30.3.
# After each of these warnings, MuJoCo resets the world to its initial state and continues.
BLOW_UPS = ("mjWARN_BADQPOS", "mjWARN_BADQVEL", "mjWARN_BADQACC")


@dataclass
class StepReport:
    """Holds how much sim time one env step took, and whether the physics became unstable in it.

    `seconds` and `blow_up` are set only if the step advanced exactly one MuJoCo world.
    """

    seconds: float = 0.0
    blow_up: str = ""
    world: tuple[MjModel, MjData] | None = None  # The world of the last call to mj_step or mj_forward.


@dataclass
class _World:
    data: MjData
    warnings: list[int]  # The warning counts before the step.
    seconds: float = 0.0


class PhysicsWatch:
    """Wraps MuJoCo's stepping functions in this process, to measure sim time and detect unstable physics."""

    def __init__(self) -> None:
        import mujoco

        self._worlds: dict[int, _World] | None = None
        self._warnings = [int(getattr(mujoco.mjtWarning, name)) for name in BLOW_UPS]
        self._step, self._step2 = mujoco.mj_step, mujoco.mj_step2
        self._forward = mujoco.mj_forward
        self._report = StepReport()
        mujoco.mj_step, mujoco.mj_step2, mujoco.mj_forward = self._on_step, self._on_step2, self._on_forward

    @contextmanager
    def watching(self) -> Iterator[StepReport]:
        """Monitor MuJoCo inside the `with` block, and yield a report that is filled in when the block ends."""
        self._report = report = StepReport()
        self._worlds = {}
        try:
            yield report
        finally:
            worlds, self._worlds = list(self._worlds.values()), None
            self._report = StepReport()
        if len(worlds) == 1:
            (world,) = worlds
            counts = zip(BLOW_UPS, world.warnings, self._count_warnings(world.data), strict=True)
            report.seconds = world.seconds
            report.blow_up = ", ".join(name for name, before, now in counts if now > before)

    def _on_step(self, m: MjModel, d: MjData, nstep: int = 1) -> None:
        self._record_steps(m, d, nstep)
        self._step(m, d, nstep)

    def _on_step2(self, m: MjModel, d: MjData) -> None:
        self._record_steps(m, d, 1)
        self._step2(m, d)

    def _on_forward(self, m: MjModel, d: MjData) -> None:
        if self._worlds is not None:
            self._report.world = m, d
        self._forward(m, d)

    def _record_steps(self, model: MjModel, data: MjData, steps: int) -> None:
        if self._worlds is not None:
            self._report.world = model, data
            if id(data) not in self._worlds:
                self._worlds[id(data)] = _World(data, self._count_warnings(data))
            self._worlds[id(data)].seconds += steps * model.opt.timestep

    def _count_warnings(self, data: MjData) -> list[int]:
        return list(data.warning.number[self._warnings])


@cache
def physics_watch() -> PhysicsWatch:
    """Return this process's only `PhysicsWatch`. The first call installs its wrappers around MuJoCo's functions."""
    return PhysicsWatch()


def raised_blow_up(error: Exception) -> str:
    """Return the MuJoCo warnings in dm_control's exception for unstable physics, or "" for any other exception.

    The exception is recognised by its message, because an env server passes on only the message.
    """
    _, found, warnings = str(error).partition("Physics state is invalid. Warning(s) raised: ")
    return warnings.strip() if found else ""


def fps_problem(benchmark: str, fps: float, physics_hz: float) -> str:
    """Return a message if a benchmark's declared fps differs from the step rate of its physics, or else ""."""
    if abs(fps - physics_hz) <= FPS_TOLERANCE * physics_hz:
        return ""
    return f"{benchmark} is labelled {fps:g} fps, but its physics takes {physics_hz:.4g} steps in a second of sim time"
