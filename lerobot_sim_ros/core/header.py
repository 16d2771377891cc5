"""What an evaluation is of: the first line of its journal, from which a resume and `merge` know it."""

from dataclasses import asdict, dataclass, fields
from itertools import groupby
from typing import Self

from .records import Description, EpisodeKey
from .settings import Json
from .spec import RunSpec


@dataclass(frozen=True)
class EpisodeGrid:
    """Which episodes an evaluation runs: `n_episodes` for each task and latency. The fields are a `RunSpec`'s."""

    n_episodes: int
    seed: int
    max_episode_steps: int | None
    latencies_ms: list[float]

    def keys(self, description: Description) -> list[EpisodeKey]:
        """In key order, which is the order of every output."""
        return [
            EpisodeKey(suite, task_id, index, self.seed + index, latency)
            for suite, task_id in description.tasks
            for latency in self.latencies_ms
            for index in range(self.n_episodes)
        ]


@dataclass(frozen=True)
class Header:
    """The simulator, the episodes and the settings of one evaluation, or of one shard."""

    description: Description
    grid: EpisodeGrid
    settings: Json  # the rest of the run's stored settings, and under "agent" its agent's identity
    provenance: Json  # how the run was made, where that decides nothing
    smoke: bool = False
    shard: tuple[int, int] = (0, 1)

    @classmethod
    def of(cls, run: RunSpec, description: Description, agent_settings: Json, provenance: Json) -> Self:
        """The header of a run that is about to start on the described sim."""
        settings = {**run.stored_settings(), **agent_settings}
        grid = EpisodeGrid(**{item.name: settings.pop(item.name) for item in fields(EpisodeGrid)})
        return cls(description, grid, settings, provenance, run.outputs.smoke, run.episodes.shard)

    @property
    def batch_size(self) -> int:
        """It is 1 for an agent that has none, and for a run that stored none."""
        return int(self.settings["agent"].get("batch_size", 1))

    def batches(self) -> list[list[EpisodeKey]]:
        """The whole run's episodes in key order, grouped as lerobot-eval starts them."""
        keys, size = self.grid.keys(self.description), self.batch_size
        groups = groupby(keys, lambda key: (key.task, key.latency_ms, key.episode_index // size))
        return [list(batch) for _, batch in groups]

    def planned_keys(self) -> list[EpisodeKey]:
        """A shard is a stretch of whole batches, so that it builds few tasks."""
        batches, (index, count) = self.batches(), self.shard
        own = batches[len(batches) * index // count : len(batches) * (index + 1) // count]
        return [key for batch in own for key in batch]

    def identity(self) -> Json:
        """What must be equal for episodes to belong to one result. Our own version is not part of it."""
        simulator = self.description.to_json()
        del simulator["versions"]["lerobot_sim_ros"], simulator["format_version"]
        simulator["settings"].pop("agent", None)  # `settings` has it, also in format 1
        agent = dict(self.settings["agent"])
        if "sha256" in agent:  # a checkpoint
            agent["batch_size"] = self.batch_size
        if "rename_map" in agent:  # a checkpoint's own may name cameras that only its training data had
            observed = {feature.name for feature in self.description.features}
            agent["rename_map"] = {name: to for name, to in agent["rename_map"].items() if name in observed}
        defaults = RunSpec().stored_settings()  # a setting that a stored run lacks is newer than that run
        return {**defaults, **asdict(self.grid), **self.settings, "agent": agent, "simulator": simulator}
