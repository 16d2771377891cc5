"""The settings of a person who drives with a teleoperator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import override

from ..core.run.agent_spec import AgentSpec, Origin
from ..core.settings import Effect, Json, setting


@dataclass(frozen=True)
class TeleopSpec(AgentSpec):
    """A person, through one of lerobot's teleoperators."""

    kind = "teleop"
    origin = Origin.PERSON
    is_single = True
    survives_fork = False  # its libraries connect to the display as they are imported, which a fork would share

    flags: dict[str, str] = setting(Effect.NONE, dict)  # --teleop.* flags
    plugins: Sequence[str] = setting(Effect.NONE, ())
    map_path: str = setting(Effect.NONE, "")  # empty: the shipped map of this teleoperator, if there is one
    rate_hz: float | None = setting(Effect.NONE, None)
    allow: Sequence[str] = setting(Effect.NONE, ())  # the run's

    @override
    def summary(self) -> Json:
        return {**super().summary(), "type": self.flags["type"]}
