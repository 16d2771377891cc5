"""What a run needs to know about an agent. Each kind in `agents/kinds.py` answers for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from ..inference import SYNC
from ..settings import Effect, Json, settings_with


@dataclass(frozen=True)
class AgentSpec:
    """Who drives, as plain data. A kind adds its settings as fields, and overrides what is different for it."""

    kind: ClassVar[str]  # its name in stored files
    has_node: ClassVar[bool] = True  # we start a policy node for it; otherwise the user starts their own
    sees_images: ClassVar[bool] = False  # its actions may depend on frames, which must then be lerobot-eval's
    needs_privileged_state: ClassVar[bool] = False
    is_person: ClassVar[bool] = False  # may end, discard and redo episodes
    is_lerobot_policy: ClassVar[bool] = False  # its rewards must add up to the very digits of lerobot-eval
    is_single: ClassVar[bool] = False  # there is only one of it, here: so one worker, and no cluster
    is_repeatable: ClassVar[bool] = True  # a later command can name it again, as a resume and shards need
    is_opaque: ClassVar[bool] = False  # we cannot hash its weights, so a resume has it repeat a finished episode
    runs_in_caller: ClassVar[bool] = False  # nothing of ours could interrupt it, so by default it has no time limit
    survives_fork: ClassVar[bool] = True  # its node may be a fork of the program, which starts sooner
    has_weights: ClassVar[bool] = False  # one policy node on each device serves many sims, and holds them once
    limits_own_time: ClassVar[bool] = False  # it reports a timeout itself, and with its cause
    inferences: ClassVar[tuple[str, ...]] = (SYNC,)  # those that some agents of the kind can do

    @property
    def name(self) -> str:
        """In keys and results. Empty if the run has no other agent."""
        return ""

    @property
    def on_gpu(self) -> bool:
        """Whether it computes on an accelerator."""
        return False

    @property
    def memory_gb(self) -> float:
        """Of main memory, for each policy node."""
        return 0.1

    @property
    def rows(self) -> int:
        """The batch size: how many episodes it drives at once."""
        return 1

    @property
    def may_shrink_batch(self) -> bool:
        """Whether the number of episodes that it drives at once is only our guess."""
        return False

    @property
    def compiles(self) -> bool:
        """Whether it is compiled as it loads, which may take any time."""
        return False

    def with_batch(self, rows: int, may_shrink: bool) -> Self:
        """The same agent at another batch size, if it can have one."""
        return self

    def speed_advice(self, batch_size: int) -> str:
        """Which flag would speed it up, in a run that could have batches of up to that size. Empty if none."""
        return ""

    def on_each_device(self) -> Sequence[Self]:
        """The same agent, once for each device that it uses."""
        return (self,)

    def inferences_at_once(self, cores: int) -> int:
        """On one device, beside this many physical cores."""
        return 1

    def identity(self) -> Json:
        """What a resumed run, and every shard of one, must have too."""
        return {"kind": self.kind, **settings_with(self, Effect.SCORE)}

    def summary(self) -> Json:
        """What a bag or a dataset says about who drove."""
        return {"kind": self.kind, **settings_with(self, Effect.NOTED)}

    def provenance(self) -> Json:
        """What an evaluation's results say about how it ran."""
        return {"checkpoint": None, "device": None, "torch_threads": None}


def label_of(summary: Json) -> str:
    """What the results call a run's only agent, whose keys name none: a checkpoint's folder, or else its kind."""
    parts = [
        part for part in summary.get("path", "").split("/") if part not in ("", ".", "..", "…", "pretrained_model")
    ]
    return parts[-1] if parts else summary.get("kind", "agent")
