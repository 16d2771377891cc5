"""From an `AgentSpec` to agents. Only the chosen kind's libraries are imported."""

from collections.abc import Sequence

from ..errors import unknown
from ..records import Description
from .base import Agent, AgentSpec, ExpertAgent, RandomAgent


def make_agents(spec: AgentSpec, description: Description, count: int) -> Sequence[Agent]:
    """One agent for each of `count` sims that match the description."""
    if spec.kind == "random":
        return [RandomAgent(description) for _ in range(count)]
    if spec.kind == "expert":
        return [ExpertAgent(**spec.options) for _ in range(count)]
    if spec.kind == "checkpoint":
        from .checkpoint import Checkpoint, CheckpointOptions

        return Checkpoint(CheckpointOptions(**spec.options), description).agents(count)
    if spec.kind == "teleop":
        from .teleop import TeleopAgent, TeleopOptions

        return [TeleopAgent(TeleopOptions(**spec.options), description)]
    raise unknown("agent", spec.kind, ["checkpoint", "expert", "random", "teleop"])
