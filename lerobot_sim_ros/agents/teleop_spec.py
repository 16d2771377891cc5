"""Defines the settings of a teleoperator agent, without importing lerobot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import override

from ..core.run.agent_spec import AgentSpec, Origin
from ..core.settings import Effect, Json, setting


@dataclass(frozen=True)
class TeleopSpec(AgentSpec):
    """Holds the settings of an agent that is a person who uses one of lerobot's teleoperators."""

    kind = "teleop"
    origin = Origin.PERSON
    is_single = True
    # The device libraries connect to the display when they are imported, and a fork would share that connection.
    survives_fork = False

    flags: dict[str, str] = setting(Effect.NONE, dict)  # The --teleop.* flags.
    plugins: Sequence[str] = setting(Effect.NONE, ())
    # If empty, the shipped input map of this teleoperator is used, if there is one.
    map_path: str = setting(Effect.NONE, "")
    rate_hz: float | None = setting(Effect.NONE, None)
    allow: Sequence[str] = setting(Effect.NONE, ())  # The names in the run's --allow.

    @override
    def summary(self) -> Json:
        return {**super().summary(), "type": self.flags["type"]}
