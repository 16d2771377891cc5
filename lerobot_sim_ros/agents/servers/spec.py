"""Defines the settings and the identity of a policy server, as plain data."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, override

from ...core.inference import ASYNC, SYNC
from ...core.run.agent_spec import AgentSpec, Footprint, Inputs, Origin
from ...core.run.spec import Conditions
from ...core.settings import Effect, Json, setting


@dataclass(frozen=True)
class PolicyServerSpec(AgentSpec):
    """Holds the settings of an agent that is a policy server, and what the server reports about its policy."""

    kind = "policy_server"
    origin = Origin.SERVER
    inputs = Inputs.IMAGES
    is_opaque: ClassVar[bool] = True
    inferences: ClassVar[tuple[str, ...]] = (SYNC, ASYNC)

    type: str = setting(Effect.SCORE, "")
    server: Json = setting(Effect.SCORE, dict)  # What the server reports about its policy.
    # The salted digest of the server's first message. It is empty for lerobot's server.
    greeting: str = setting(Effect.SCORE, "")
    replan_steps: int | None = setting(Effect.SCORE, None)  # None means that the complete chunk is played.
    preset_digest: str = setting(Effect.SCORE, "")
    seeded: bool = setting(Effect.SCORE, False)  # None of the protocols can send a seed.
    preset: str = setting(Effect.NOTED, "")  # The preset's name.
    preset_content: Json = setting(Effect.NONE, dict)
    target: Json = setting(Effect.NONE, dict)  # A `Target` as a dict. It has the address, so it is never stored.
    conditions: Conditions = setting(Effect.NONE, Conditions)  # The run's latencies, conditions and inference types.
    # Whether the run may use several workers although the user did not ask for them.
    workers_are_guess: bool = setting(Effect.NONE, False)
    is_shared: bool = setting(Effect.NONE, False)  # Whether the user asked for several workers or for shards.

    @property
    @override
    def footprint(self) -> Footprint:
        return Footprint(may_shrink=self.workers_are_guess)

    @override
    def with_batch(self, rows: int, may_shrink: bool) -> Self:
        return replace(self, workers_are_guess=False)

    @override
    def identity(self) -> Json:
        return {name: value for name, value in super().identity().items() if name != "greeting" or value}

    @override
    def summary(self) -> Json:
        return {name: value for name, value in (self.identity() | super().summary()).items() if name != "greeting"}

    @override
    def provenance(self) -> Json:
        return {**super().provenance(), "preset": self.preset, "server_is_shared": self.is_shared}
