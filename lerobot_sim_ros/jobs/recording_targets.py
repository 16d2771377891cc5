"""Chooses the episodes that a recording still has to run."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..core.episode.description import Task
from ..core.episode.records import Cell, EpisodeKey
from ..core.errors import Refused, RunError


class RecordingTargets:
    """Chooses the episodes to record, so that they are spread evenly over the tasks and the conditions.

    A condition is a perturbation of the simulated world. With n conditions, condition j uses the episode indices j, j +
    n, j + 2n and so on. For each task and condition, no more episodes are scheduled than the dataset still needs. So
    neither the number of workers nor an interruption changes which episodes the dataset gets.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        cells: Sequence[Cell],
        seed: int,
        saved: Sequence[EpisodeKey],
        is_used: Callable[[EpisodeKey], bool],
        max_failures: int,
        stored_starts: int | None = None,
    ) -> None:
        """Start from the episodes that the dataset has already `saved`.

        Args:
            cells: The agent, condition, latency and inference type to record with, as one entry for each condition.
            is_used: Says whether an earlier run of this recording has used the start state of an episode key.
            stored_starts: The number of start states of a task, if the episode index selects one from a fixed list.
        """
        self._stored_starts = stored_starts
        self._tasks, self._seed, self._max_failures, self._is_used = tasks, seed, max_failures, is_used
        self._cells = {cell.condition: cell for cell in cells}
        self._next_index = {(task, name): number for task in tasks for number, name in enumerate(self._cells)}
        self._saved = [(key.task, key.condition) for key in saved]
        self._failures: Counter[tuple[Task, str]] = Counter()

    def first_keys(self, wanted: int) -> list[EpisodeKey]:
        """Return `wanted` unused episode keys, each for the task and condition that have the fewest episodes so far."""
        counts: Counter[object] = Counter(part for pair in self._saved for part in (pair, *pair))
        keys = []
        for _ in range(wanted):
            task = min(self._tasks, key=counts.__getitem__)
            condition = min(self._cells, key=lambda name: (counts[task, name], counts[name]))
            counts.update([task, condition, (task, condition)])
            keys.append(self._next_unused(task, condition))
        return keys

    def on_kept(self, key: EpisodeKey) -> None:
        """Reset the count of consecutive discarded episodes for this episode's task and condition."""
        self._failures[key.task, key.condition] = 0

    def replacement(self, key: EpisodeKey) -> EpisodeKey:
        """Return a new episode key to replace a discarded episode. Raise after too many discards in a row."""
        self._failures[key.task, key.condition] += 1
        if self._failures[key.task, key.condition] >= self._max_failures:
            under = f" under {key.condition}" if key.condition else ""
            raise RunError(
                f"{self._max_failures} episodes of {key.suite}/{key.task_id}{under} in a row were discarded. "
                "Use a better agent, or raise --dataset.max_failures."
            )
        return self._next_unused(key.task, key.condition)

    def _next_unused(self, task: Task, condition: str) -> EpisodeKey:
        while True:
            index = self._next_index[task, condition]
            self._next_index[task, condition] += len(self._cells)
            if self._stored_starts and index >= self._stored_starts:
                raise Refused(
                    f"{task[0]}/{task[1]} has {self._stored_starts} stored start state(s), and the recording has used "
                    "them up, so a further episode would repeat one. Lower --dataset.num_episodes, or record other "
                    "starts.\nIf this is intended, pass --allow=repeated_starts to record anyway."
                )
            if not self._is_used(key := EpisodeKey(*task, index, self._seed + index).in_cell(self._cells[condition])):
                return key
