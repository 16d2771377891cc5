"""Defines `Header`, which holds an evaluation's settings and is stored as the first line of `journal.jsonl`.

That file is the log of finished episodes. A resume and `merge` read its first line to learn what was evaluated.
"""

from dataclasses import asdict, dataclass, field, fields, replace
from itertools import groupby, product
from typing import Self

from ..conditions import ALL, NOMINAL, canonical_condition, expanded
from ..episode.description import Description
from ..episode.records import Cell, EpisodeKey
from ..inference import SYNC, canonical_inference
from ..settings import Json
from .provenance import Provenance
from .spec import RunSpec


@dataclass(frozen=True)
class EpisodeGrid:
    """Says which episodes an evaluation runs: `n_episodes` for each task, agent, condition, inference and latency.

    The fields have the same meaning as in `RunSpec`.
    """

    n_episodes: int
    seed: int
    max_episode_steps: int | None
    latencies_ms: list[float]
    conditions: list[str] = field(default_factory=lambda: [NOMINAL])  # As the user typed them.
    stop_early: bool = False
    agent_names: list[str] = field(default_factory=lambda: [""])
    inferences: list[str] = field(default_factory=lambda: [SYNC])

    def cells(self) -> list[Cell]:
        """Return every combination of agent, condition, inference type and latency, in the order given by the flags.

        The first combination gives the run's headline score.
        """
        axes = product(self.agent_names, self.conditions, self.inferences, self.latencies_ms)
        return [
            Cell(name, canonical_condition(condition), ms, canonical_inference(kind))
            for name, condition, kind, ms in axes
        ]

    @property
    def varies_only_latency(self) -> bool:
        """Return whether the run has only one agent, one condition and one inference type.

        Such a run may have several latencies, but it uses the same file layout and table as a run that varies nothing.
        """
        return len(self.agent_names) == len(self.conditions) == len(self.inferences) == 1

    @property
    def has_async_inference(self) -> bool:
        """Return whether the run uses any inference type other than the default, `sync`."""
        return set(self.inferences) != {SYNC}

    def keys(self, description: Description) -> list[EpisodeKey]:
        """Return the key of every episode in the run, in the order that all outputs use.

        The order is by agent and then by task, because those are the slowest to switch. Within a task, it is by
        condition, inference type, latency and episode index.
        """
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
    """Describes one evaluation, or one shard of it: its simulator, its episodes and its settings."""

    description: Description
    grid: EpisodeGrid
    settings: Json  # The run's other stored settings, including `RunSpec.agent_settings`.
    provenance: Provenance  # Facts about how the run was made, which need not match for a resume or a merge.
    smoke: bool = False
    shard: tuple[int, int] = (0, 1)

    @classmethod
    def of(cls, run: RunSpec, description: Description, agent_settings: Json, provenance: Provenance) -> Self:
        """Collect the settings to store for a run that is about to start on the sim that `description` describes."""
        settings = {**run.stored_settings(), **agent_settings}
        settings["agent_names"] = list(agent_settings.get("agents", [""]))
        typed = settings["conditions"]
        settings["conditions"] = list(description.conditions) if ALL in typed else expanded(typed, ())
        grid = EpisodeGrid(**{item.name: settings.pop(item.name) for item in fields(EpisodeGrid)})
        return cls(description, grid, settings, provenance, run.outputs.smoke, run.episodes.shard)

    @property
    def first_agent(self) -> Json:
        """Return the stored settings that identify the run's first agent. All agents of a run are of the same kind."""
        return dict(self.settings["agent"])

    @property
    def batch_size(self) -> int:
        """Return the number of episodes that the agent runs at once. It is 1 if the run stored no batch size."""
        return int(self.first_agent.get("batch_size", 1))

    def scored(self) -> Self:
        """Return a copy of this run's settings that omits the agents which failed and could not be scored."""
        names = [name for name in self.grid.agent_names if name not in self.provenance.unscored]
        return replace(self, grid=replace(self.grid, agent_names=names))

    def batches(self) -> list[list[EpisodeKey]]:
        """Return the episode keys of the whole run, grouped into the batches that lerobot-eval would run together."""
        keys, size = self.grid.keys(self.description), self.batch_size
        groups = groupby(keys, lambda key: (key.task, key.cell, key.episode_index // size))
        return [list(batch) for _, batch in groups]

    def planned_keys(self) -> list[EpisodeKey]:
        """Return the keys of the episodes that this run has to play.

        If the evaluation is split with `--shard`, they are only this shard's share. A shard gets consecutive, complete
        batches, so that it loads few agents and builds few tasks.
        """
        batches, (index, count) = self.batches(), self.shard
        own = batches[len(batches) * index // count : len(batches) * (index + 1) // count]
        return [key for batch in own for key in batch]

    def agents(self) -> dict[str, Json]:
        """Return the settings that identify each agent, by the name that the agent has in episode keys."""
        stored = self.settings.get("agents") or {"": self.first_agent}
        return {name: self._comparable(agent) for name, agent in stored.items()}

    def checkpoint(self, name: str) -> Json:
        """Return the stored path and hashes of the named agent's checkpoint, or {} if the agent is not a checkpoint."""
        return (self.provenance.checkpoints[name] if name else self.provenance.checkpoint) or {}

    def identity(self) -> Json:
        """Return the settings that must be equal for the episodes of two runs to be combined into one result.

        The version of this package is not among them.
        """
        # The agents and the conditions are compared through the header's own fields.
        simulator = replace(self.description, agents={}, conditions=(NOMINAL,)).to_json()
        del simulator["versions"]["lerobot_sim_ros"], simulator["format_version"]
        agents = {"agent": self._comparable(self.first_agent)}
        if "agents" in self.settings:
            agents["agents"] = self.agents()
        # If a stored run lacks a setting, the setting is newer than the run, which behaved like the default.
        defaults = RunSpec().stored_settings()
        return {**defaults, **asdict(self.grid), **self.settings, **agents, "simulator": simulator}

    def _comparable(self, stored: Json) -> Json:
        agent = dict(stored)
        if "sha256" in agent:  # Only a checkpoint has this hash.
            agent["batch_size"] = self.batch_size
        if "rename_map" in agent:  # A checkpoint's own map may name cameras that only its training data had.
            observed = {feature.name for feature in self.description.features}
            agent["rename_map"] = {name: to for name, to in agent["rename_map"].items() if name in observed}
        return agent
