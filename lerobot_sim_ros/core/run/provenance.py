"""Records how and where an evaluation was made. `journal.jsonl` and `metrics.json` store this record."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

from ..settings import Json

_UNCHECKED_PREFIX = "episodes_with_unchecked_"
_ALWAYS_STORED = ("checkpoint", "measured_latency_ms", "allowed", "replay_flags")


@dataclass(frozen=True)
class Provenance:
    """Holds background facts about how a run was made, such as the package versions and the number of workers.

    Unlike the run's settings, these facts may differ when a run is resumed or merged. They are stored as one flat
    mapping, which has the `details` and each field that is not at its default.
    """

    version: str = ""  # The version of this package that started the run.
    details: Json = field(default_factory=dict)  # Facts that are only displayed, such as the package versions.
    checkpoint: Json | None = None  # The path and the hashes of the first agent, if it is a checkpoint.
    checkpoints: dict[str, Json] = field(default_factory=dict)  # The same by name, in a run of several checkpoints.
    server_is_shared: bool | None = None  # Whether several workers or shards used the policy server.
    workers: int | None = None
    asked_batch_size: int | None = None  # The value of --eval.batch_size, where 0 asks for the default.
    measured_latency_ms: float | None = None
    allowed: tuple[str, ...] = ()  # The names in --allow, of this command and of those that it resumes.
    replay_flags: tuple[str, ...] = ()  # The --env.* flags that `replay` needs for a benchmark that is not built in.
    renderers: tuple[str, ...] = ()
    merged_from: tuple[str, ...] = ()  # The names of the shards' folders.
    unscored: dict[str, str] = field(default_factory=dict)  # The error of each agent that could not be scored.
    # For each hash that could not be compared, this counts the episodes that were stored without that hash.
    unchecked: dict[str, int] = field(default_factory=dict)
    start_sha256: str = ""  # A hash of the agent's first actions, by which `merge` compares the agents of shards.
    agent_changed: bool = False  # At the end of the run, the agent no longer repeated its first episode.
    agent_samples: bool = False  # The agent does not repeat its own actions, so a change cannot be detected.

    def unscored_lines(self) -> list[str]:
        """Return a sentence for each agent that could not be scored, which gives the reason."""
        return [f"{agent} could not be scored: {reason}" for agent, reason in self.unscored.items()]

    def to_json(self) -> Json:
        """Return the provenance as one flat JSON object, without most of the fields that are at their default."""
        defaults = vars(Provenance())
        content: Json = {}
        for name, value in vars(self).items():
            if name == "details":
                content |= self.details
            elif name == "unchecked":
                content |= {_UNCHECKED_PREFIX + part: count for part, count in self.unchecked.items()}
            elif name in _ALWAYS_STORED or value != defaults[name]:
                content[name] = value
        return content

    @classmethod
    def from_json(cls, content: Json) -> Self:
        """Build the provenance from the JSON that this or any earlier version stored."""
        typed: Json = {"details": {}, "unchecked": {}}
        names = {item.name for item in fields(cls)} - typed.keys()
        for name, value in content.items():
            if name in names:
                typed[name] = tuple(value) if isinstance(value, list) else value
            elif name.startswith(_UNCHECKED_PREFIX):
                typed["unchecked"][name.removeprefix(_UNCHECKED_PREFIX)] = value
            else:
                typed["details"][name] = value
        return cls(**typed)


def merged(shards: Sequence[Provenance], folders: Sequence[str], allowed: Collection[str]) -> Provenance:
    """Combine the provenance (how and where a run was made) of a split run's shards into that of the whole run.

    `allowed` holds the names that the `merge` command was given in `--allow`.
    """
    return replace(
        shards[0],
        merged_from=tuple(folders),
        allowed=tuple(sorted({name for shard in shards for name in (*shard.allowed, *allowed)})),
        renderers=tuple(sorted({name for shard in shards for name in shard.renderers})),
        unscored={name: reason for shard in shards for name, reason in shard.unscored.items()},
        unchecked=dict(sum((Counter(shard.unchecked) for shard in shards), Counter())),
        agent_samples=any(shard.agent_samples for shard in shards),
    )
