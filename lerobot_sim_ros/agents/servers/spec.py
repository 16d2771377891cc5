"""The settings and the identity of a policy server, as plain data."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, override

from ...core.inference import ASYNC, SYNC
from ...core.run.agent_spec import AgentSpec, Footprint, Inputs, Origin
from ...core.run.spec import Conditions
from ...core.settings import Effect, Json, setting


@dataclass(frozen=True)
class PolicyServerSpec(AgentSpec):
    """A server behind a websocket, to which each worker has its own connection."""

    kind = "policy_server"
    origin = Origin.SERVER
    inputs = Inputs.IMAGES
    is_opaque: ClassVar[bool] = True
    inferences: ClassVar[tuple[str, ...]] = (SYNC, ASYNC)

    type: str = setting(Effect.SCORE, "")
    server: Json = setting(Effect.SCORE, dict)  # what it says about its policy
    greeting: str = setting(Effect.SCORE, "")  # the salted digest of all that it says then; empty for lerobot's
    replan_steps: int | None = setting(Effect.SCORE, None)  # None: the whole chunk is played
    preset_digest: str = setting(Effect.SCORE, "")
    seeded: bool = setting(Effect.SCORE, False)  # none of the protocols has a seed
    preset: str = setting(Effect.NOTED, "")  # its name
    preset_content: Json = setting(Effect.NONE, dict)
    target: Json = setting(Effect.NONE, dict)  # a `Target`; it has the address, which is never stored
    conditions: Conditions = setting(Effect.NONE, Conditions)  # the run's
    workers_are_guess: bool = setting(Effect.NONE, False)  # the run may have several workers without being asked to
    is_shared: bool = setting(Effect.NONE, False)  # the user asked for several workers, or for shards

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
