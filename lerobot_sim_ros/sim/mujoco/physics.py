"""Watches MuJoCo's stepping: which world an env has, how much time its step really takes, and whether it blew up."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # not every benchmark has MuJoCo
    from mujoco import MjData, MjModel

FPS_TOLERANCE = 0.02  # a step is a whole number of the physics' own, so 30 fps may be 30.3
# MuJoCo answers each of these by putting the world back to its start and going on.
BLOW_UPS = ("mjWARN_BADQPOS", "mjWARN_BADQVEL", "mjWARN_BADQACC")


@dataclass
class StepReport:
    """Empty if the step did not advance exactly one MuJoCo world."""

    seconds: float = 0.0  # of sim time
    blow_up: str = ""
    world: tuple[MjModel, MjData] | None = None  # the last one that was stepped or computed, in any case


@dataclass
class _World:
    data: MjData
    warnings: list[int]  # as counted before the step
    seconds: float = 0.0


class PhysicsWatch:
    """Stands between every simulator in this process and MuJoCo's calls that advance time."""

    def __init__(self) -> None:
        import mujoco

        self._worlds: dict[int, _World] | None = None
        self._warnings = [int(getattr(mujoco.mjtWarning, name)) for name in BLOW_UPS]
        self._step, self._second_half = mujoco.mj_step, mujoco.mj_step2
        self._forward = mujoco.mj_forward
        self._report = StepReport()
        mujoco.mj_step, mujoco.mj_step2, mujoco.mj_forward = self._on_step, self._on_second_half, self._on_forward

    @contextmanager
    def watching(self) -> Iterator[StepReport]:
        """The report is filled when the block ends."""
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
        self._note(m, d, nstep)
        self._step(m, d, nstep)

    def _on_second_half(self, m: MjModel, d: MjData) -> None:
        self._note(m, d, 1)
        self._second_half(m, d)

    def _on_forward(self, m: MjModel, d: MjData) -> None:
        if self._worlds is not None:
            self._report.world = m, d
        self._forward(m, d)

    def _note(self, model: MjModel, data: MjData, steps: int) -> None:
        if self._worlds is not None:
            self._report.world = model, data
            if id(data) not in self._worlds:
                self._worlds[id(data)] = _World(data, self._count_warnings(data))
            self._worlds[id(data)].seconds += steps * model.opt.timestep

    def _count_warnings(self, data: MjData) -> list[int]:
        return list(data.warning.number[self._warnings])


@cache
def physics_watch() -> PhysicsWatch:
    """The one of this process."""
    return PhysicsWatch()


def raised_blow_up(error: Exception) -> str:
    """dm_control raises instead of going on. Its words are all that is left of that behind a server."""
    _, found, warnings = str(error).partition("Physics state is invalid. Warning(s) raised: ")
    return warnings.strip() if found else ""


def fps_problem(benchmark: str, fps: float, physics_hz: float) -> str:
    """Why a rate in steps a second is not that of the physics. Empty if it is."""
    if abs(fps - physics_hz) <= FPS_TOLERANCE * physics_hz:
        return ""
    return f"{benchmark} is labelled {fps:g} fps, but its physics takes {physics_hz:.4g} steps in a second of sim time"
