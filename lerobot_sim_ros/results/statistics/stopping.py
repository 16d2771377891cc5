"""`--eval.stop_early`: which agents are dropped, and when."""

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
    """An agent that is surely worse than another."""

    agent: str
    worse_than: str
    after: int  # episodes of each task
    lost: int  # episodes that only the other solved
    won: int  # episodes that only it solved


class StopRule:
    """Among agents that are equally good, it drops any with a probability of `ALPHA` at most."""

    def __init__(self, names: Sequence[str]) -> None:
        self.running = list(names)
        self.drops: list[Drop] = []
        self.looks = 0
        self._enough = math.log(math.comb(len(names), 2) / ALPHA)
        self._only: Counter[tuple[str, str]] = Counter()  # episodes that the first solved and the second did not

    def look(self, successes: Mapping[str, Sequence[bool]]) -> None:
        """Take one more episode of every task from each running agent. Less would favour the agent of some tasks."""
        self.looks += 1
        for one, other in permutations(self.running, 2):
            self._only[one, other] += sum(a and not b for a, b in zip(successes[one], successes[other], strict=True))
        for agent in list(self.running):
            better = [other for other in successes if self._only[other, agent] > self._only[agent, other]]
            evidence = {other: log_evidence(self._only[other, agent], self._only[agent, other]) for other in better}
            if evidence and evidence[best := max(evidence, key=evidence.__getitem__)] >= self._enough:
                self.running.remove(agent)
                self.drops.append(Drop(agent, best, self.looks, self._only[best, agent], self._only[agent, best]))

    def looks_to_next_drop(self, tasks: int) -> int:
        """At the least: that is, if one agent now solves every episode and another none."""
        pairs = [sorted((self._only[a, b], self._only[b, a])) for a, b in combinations(self.running, 2)]
        return next(n for n in count(1) if any(log_evidence(b + n * tasks, a) >= self._enough for a, b in pairs))


class Race:
    """The rule on the first cell of each agent. It depends on the episodes alone, so it is never stored."""

    def __init__(self, header: Header) -> None:
        self._header, self._grid = header, header.grid
        has_race = header.grid.stop_early and len(header.grid.agent_names) > 1
        self._rule = StopRule(header.grid.agent_names) if has_race else None

    @property
    def drops(self) -> list[Drop]:
        """So far, in their order."""
        return self._rule.drops if self._rule else []

    def advance(self, successes: Mapping[EpisodeKey, bool]) -> dict[str, int]:
        """Look at what has been run. Returns how many episodes of each task and cell each agent is to have by now."""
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
