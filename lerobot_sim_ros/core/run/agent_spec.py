"""Defines what a run needs to know about an agent. Each kind of agent in `agents/kinds.py` provides these facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, Self

from ..inference import SYNC
from ..settings import Effect, Json, settings_with


class Origin(Enum):
    """Says where an agent's actions come from, which decides the nodes that a run starts and its timeouts."""

    SCRIPT = auto()  # Code without a model, such as an expert. Each sim has its own policy node.
    CHECKPOINT = auto()  # One policy node on each device holds the weights once, and serves many sims.
    SERVER = auto()  # The policy node asks a policy server, and reports the server's timeouts itself.
    PERSON = auto()  # A person with a teleoperator, who may also end, discard and redo episodes.
    # An object in the process that called the Python API. It has no time limit by default, because nothing could
    # interrupt it. No later command can name it again, so its run cannot be resumed or split into shards.
    CALLER = auto()
    USER_NODE = auto()  # A node that the user wrote. The run starts no policy node.


class Inputs(Enum):
    """Says which observations an agent's actions may depend on."""

    STATE = auto()
    PRIVILEGED_STATE = auto()
    IMAGES = auto()  # The frames must then be the same as in lerobot-eval.


@dataclass(frozen=True)
class Footprint:
    """Describes the memory, CPU and GPU that one policy node needs in order to run an agent."""

    memory_gb: float = 0.1  # Main memory.
    on_gpu: bool = False
    cores_per_inference: int | None = None  # None means that the node runs one inference at a time.
    compiles: bool = False  # The policy is compiled while it loads, which may take any time.
    may_shrink: bool = False  # The user did not choose how many episodes run at once, so the run may lower that.


@dataclass(frozen=True)
class AgentSpec:
    """Describes an agent (whatever chooses the actions, such as a checkpoint or a person) as plain data.

    Each kind of agent is a subclass, which adds its settings as fields and overrides the defaults that do not fit it.
    """

    kind: ClassVar[str]  # The name of the kind in stored files.
    origin: ClassVar[Origin] = Origin.SCRIPT
    inputs: ClassVar[Inputs] = Inputs.STATE
    inferences: ClassVar[tuple[str, ...]] = (SYNC,)  # The values of --inference.type that the kind may support.
    is_lerobot_policy: ClassVar[bool] = False  # Its rewards must add up to the same digits as in lerobot-eval.
    is_single: ClassVar[bool] = False  # Only one instance exists, so the run has one worker and cannot use Ray.
    is_opaque: ClassVar[bool] = False  # Its weights cannot be hashed, so a resume checks it by repeating an episode.
    survives_fork: ClassVar[bool] = True  # Its policy node may be a fork of the program, which starts sooner.

    @property
    def name(self) -> str:
        """Return the agent's name in episode keys and results. It is empty if the run has only this agent."""
        return ""

    @property
    def rows(self) -> int:
        """Return the batch size, which is the number of episodes that the agent runs at once."""
        return 1

    @property
    def footprint(self) -> Footprint:
        """Return the memory, CPU and GPU that the agent's policy node needs."""
        return Footprint()

    def with_batch(self, rows: int, may_shrink: bool) -> Self:
        """Return a copy of the agent with the batch size `rows`. An agent that cannot run in batches is unchanged."""
        return self

    def on_each_device(self) -> Sequence[Self]:
        """Return one copy of the agent for each device that it computes on."""
        return (self,)

    def identity(self) -> Json:
        """Return the agent's kind and those of its settings that affect the score.

        They must not change when a run is resumed, and must be equal in all shards of a split run.
        """
        return {"kind": self.kind, **settings_with(self, Effect.SCORE)}

    def summary(self) -> Json:
        """Return the facts about the agent that a bag or a dataset stores."""
        return {"kind": self.kind, **settings_with(self, Effect.NOTED)}

    def provenance(self) -> Json:
        """Return the agent's entries in the record of how an evaluation was made, such as its checkpoint and device."""
        return {"checkpoint": None, "device": None, "torch_threads": None}


def label_of(summary: Json) -> str:
    """Return the name to show in the results for an agent that is the only agent of its run.

    The name is that of the checkpoint's folder. An agent without a checkpoint is named after its kind.
    """
    generic = ("", ".", "..", "…", "pretrained_model")
    parts = [part for part in summary.get("path", "").split("/") if part not in generic]
    return parts[-1] if parts else summary.get("kind", "agent")
