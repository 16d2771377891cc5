"""What an evaluation is of: the first line of its journal, from which a resume and `merge` know it."""

from dataclasses import asdict, dataclass, field, fields, replace
from itertools import groupby, product
from typing import Self

from ..conditions import ALL, NOMINAL, as_in_key, expanded
from ..episode.description import Description
from ..episode.records import Cell, EpisodeKey
from ..inference import SYNC, inference_in_key
from ..settings import Json
from .provenance import Provenance
from .spec import RunSpec


@dataclass(frozen=True)
class EpisodeGrid:
    """Which episodes an evaluation runs: `n_episodes` for each task and cell. The fields are a `RunSpec`'s."""

    n_episodes: int
    seed: int
    max_episode_steps: int | None
    latencies_ms: list[float]
    conditions: list[str] = field(default_factory=lambda: [NOMINAL])  # as they were typed
    stop_early: bool = False
    agent_names: list[str] = field(default_factory=lambda: [""])
    inferences: list[str] = field(default_factory=lambda: [SYNC])

    def cells(self) -> list[Cell]:
        """In the order of the flags. The first gives the run's headline score."""
        axes = product(self.agent_names, self.conditions, self.inferences, self.latencies_ms)
        return [Cell(name, as_in_key(condition), ms, inference_in_key(how)) for name, condition, how, ms in axes]

    @property
    def varies_only_latency(self) -> bool:
        """Whether it has one agent, condition and inference, and so the files and the table of a plain run."""
        return len(self.agent_names) == len(self.conditions) == len(self.inferences) == 1

    @property
    def names_inference(self) -> bool:
        """Whether it has another than sync."""
        return set(self.inferences) != {SYNC}

    def keys(self, description: Description) -> list[EpisodeKey]:
        """In key order, which is the order of every output. What is slowest to change comes first."""
        by_agent = [list(cells) for _, cells in groupby(self.cells(), lambda cell: cell.agent)]
        return [
            EpisodeKey(*task, index, self.seed + index).in_cell(cell)
            for cells in by_agent
            for task in description.tasks
            for cell in cells
            for index in range(self.n_episodes)
        ]


@dataclass(frozen=True)
class Header:
    """The simulator, the episodes and the settings of one evaluation, or of one shard."""

    description: Description
    grid: EpisodeGrid
    settings: Json  # the rest of the run's stored settings, and `RunSpec.agent_settings`
    provenance: Provenance  # how the run was made, where that decides nothing
    smoke: bool = False
    shard: tuple[int, int] = (0, 1)

    @classmethod
    def of(cls, run: RunSpec, description: Description, agent_settings: Json, provenance: Provenance) -> Self:
        """The header of a run that is about to start on the described sim."""
        settings = {**run.stored_settings(), **agent_settings}
        settings["agent_names"] = list(agent_settings.get("agents", [""]))
        typed = settings["conditions"]
        settings["conditions"] = list(description.conditions) if ALL in typed else expanded(typed, ())
        grid = EpisodeGrid(**{item.name: settings.pop(item.name) for item in fields(EpisodeGrid)})
        return cls(description, grid, settings, provenance, run.outputs.smoke, run.episodes.shard)

    @property
    def first_agent(self) -> Json:
        """The identity of the run's first agent, as it is stored. All agents of a run are of one kind."""
        return dict(self.settings["agent"])

    @property
    def batch_size(self) -> int:
        """It is 1 for an agent that has none, and for a run that stored none."""
        return int(self.first_agent.get("batch_size", 1))

    def scored(self) -> Self:
        """Return the header as if the run had only the agents that were not given up on."""
        names = [name for name in self.grid.agent_names if name not in self.provenance.unscored]
        return replace(self, grid=replace(self.grid, agent_names=names))

    def batches(self) -> list[list[EpisodeKey]]:
        """The whole run's episodes in key order, grouped as lerobot-eval starts them."""
        keys, size = self.grid.keys(self.description), self.batch_size
        groups = groupby(keys, lambda key: (key.task, key.cell, key.episode_index // size))
        return [list(batch) for _, batch in groups]

    def planned_keys(self) -> list[EpisodeKey]:
        """A shard is a stretch of whole batches, so that it loads few agents and builds few tasks."""
        batches, (index, count) = self.batches(), self.shard
        own = batches[len(batches) * index // count : len(batches) * (index + 1) // count]
        return [key for batch in own for key in batch]

    def agents(self) -> dict[str, Json]:
        """Each agent's identity, by its name in keys."""
        stored = self.settings.get("agents") or {"": self.first_agent}
        return {name: self._comparable(agent) for name, agent in stored.items()}

    def checkpoint(self, name: str) -> Json:
        """What the provenance says about the agent of this name. Empty unless it is a checkpoint."""
        return (self.provenance.checkpoints[name] if name else self.provenance.checkpoint) or {}

    def identity(self) -> Json:
        """What must be equal for episodes to belong to one result. Our own version is not part of it."""
        simulator = replace(
            self.description, agents={}, conditions=(NOMINAL,)
        ).to_json()  # The header has these itself.
        del simulator["versions"]["lerobot_sim_ros"], simulator["format_version"]
        agents = {"agent": self._comparable(self.first_agent)}
        if "agents" in self.settings:
            agents["agents"] = self.agents()
        defaults = RunSpec().stored_settings()  # a setting that a stored run lacks is newer than that run
        return {**defaults, **asdict(self.grid), **self.settings, **agents, "simulator": simulator}

    def _comparable(self, stored: Json) -> Json:
        agent = dict(stored)
        if "sha256" in agent:  # a checkpoint
            agent["batch_size"] = self.batch_size
        if "rename_map" in agent:  # a checkpoint's own may name cameras that only its training data had
            observed = {feature.name for feature in self.description.features}
            agent["rename_map"] = {name: to for name, to in agent["rename_map"].items() if name in observed}
        return agent
