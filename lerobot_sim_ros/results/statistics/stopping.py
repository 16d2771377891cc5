"""Implements `--eval.stop_early`, which stops evaluating an agent once it is significantly worse than another."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, count, permutations

from ...core.episode.records import EpisodeKey
from ...core.run.header import Header
from .sequential import ALPHA, log_evidence


@dataclass(frozen=True)
class Drop:
    """Records that an agent was dropped from an evaluation for being significantly worse than another agent."""

    agent: str
    worse_than: str
    after: int  # The number of episodes per task that had been run.
    lost: int  # The number of episodes that only `worse_than` solved.
    won: int  # The number of episodes that only `agent` solved.


class StopRule:
    """Drops each agent that a sequential test shows to be worse than another agent.

    If all agents are equally good, the probability of dropping any of them is at most `ALPHA`.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.running = list(names)
        self.drops: list[Drop] = []
        self.looks = 0
        self._threshold = math.log(math.comb(len(names), 2) / ALPHA)
        # For each pair of agents, the number of episodes that the first solved and the second failed.
        self._wins: Counter[tuple[str, str]] = Counter()

    def look(self, successes: Mapping[str, Sequence[bool]]) -> None:
        """Count one more episode of every task for each remaining agent, and drop those that are now clearly worse.

        `successes` maps each agent to whether it solved each task. Every task must be included, because a subset could
        favour an agent that is good at only those tasks.
        """
        self.looks += 1
        for one, other in permutations(self.running, 2):
            self._wins[one, other] += sum(a and not b for a, b in zip(successes[one], successes[other], strict=True))
        for agent in list(self.running):
            better = [other for other in successes if self._wins[other, agent] > self._wins[agent, other]]
            evidence = {other: log_evidence(self._wins[other, agent], self._wins[agent, other]) for other in better}
            if evidence and evidence[best := max(evidence, key=evidence.__getitem__)] >= self._threshold:
                self.running.remove(agent)
                self.drops.append(Drop(agent, best, self.looks, self._wins[best, agent], self._wins[agent, best]))

    def looks_to_next_drop(self, tasks: int) -> int:
        """Return how many more episodes of each task must run, at the least, before another agent could be dropped.

        This assumes the most extreme case: from now on, one agent solves every episode and another solves none.
        """
        pairs = [sorted((self._wins[a, b], self._wins[b, a])) for a, b in combinations(self.running, 2)]
        return next(n for n in count(1) if any(log_evidence(b + n * tasks, a) >= self._threshold for a, b in pairs))


class EarlyStopping:
    """Decides which of a run's agents to stop evaluating, because they are significantly worse than another agent.

    Agents are compared under the run's first condition, inference type and latency. The decision depends only on the
    finished episodes, so it is recomputed and never stored.
    """

    def __init__(self, header: Header) -> None:
        self._header, self._grid = header, header.grid
        has_race = header.grid.stop_early and len(header.grid.agent_names) > 1
        self._rule = StopRule(header.grid.agent_names) if has_race else None

    @property
    def drops(self) -> list[Drop]:
        """Return the agents that have been dropped so far, in the order in which they were dropped."""
        return self._rule.drops if self._rule else []

    def advance(self, successes: Mapping[EpisodeKey, bool]) -> dict[str, int]:
        """Drop the agents that the finished episodes show to be worse, and return each agent's new episode target.

        The target is how many episodes the agent should have for each task, condition, inference type and latency.
        """
        grid, rule, tasks = self._grid, self._rule, self._header.description.tasks
        if rule is None:
            return dict.fromkeys(grid.agent_names, grid.n_episodes)
        first = grid.cells()[0]
        while len(rule.running) > 1 and rule.looks < grid.n_episodes:
            episodes = [EpisodeKey(*task, rule.looks, grid.seed + rule.looks) for task in tasks]
            keys = {name: [key.in_cell(first._replace(agent=name)) for key in episodes] for name in rule.running}
            if not all(key in successes for own in keys.values() for key in own):
                break
            rule.look({name: [successes[key] for key in own] for name, own in keys.items()})
        wanted, size = rule.looks, self._header.batch_size
        if len(rule.running) > 1:
            wanted = min(grid.n_episodes, size * math.ceil((wanted + rule.looks_to_next_drop(len(tasks))) / size))
        return dict.fromkeys(rule.running, wanted) | {drop.agent: drop.after for drop in rule.drops}
