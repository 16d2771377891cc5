"""Which episodes a recording still has to run."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..core.episode.description import Task
from ..core.episode.records import Cell, EpisodeKey
from ..core.errors import Refused, RunError


class RecordingTargets:
    """Tasks share the total evenly, and so do conditions. Of n conditions, number j tries episodes j, j + n and so on.

    A task never has more episodes of a condition out than it still needs. So it ends with exactly its first wanted
    ones, however many workers there are and wherever the run was interrupted.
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
        """`cells` differ in their conditions. `is_used` says whether an earlier sitting has run the start of a key.

        `stored_starts` is the number of different starts of a task, where the episode's index picks one.
        """
        self._stored_starts = stored_starts
        self._tasks, self._seed, self._max_failures, self._is_used = tasks, seed, max_failures, is_used
        self._cells = {cell.condition: cell for cell in cells}
        self._next_index = {(task, name): number for task in tasks for number, name in enumerate(self._cells)}
        self._saved = [(key.task, key.condition) for key in saved]
        self._failures: Counter[tuple[Task, str]] = Counter()

    def first_keys(self, wanted: int) -> list[EpisodeKey]:
        """This many unused keys, each for the task that has the fewest, under the condition that it has least."""
        counts: Counter[object] = Counter(part for pair in self._saved for part in (pair, *pair))
        keys = []
        for _ in range(wanted):
            task = min(self._tasks, key=counts.__getitem__)
            condition = min(self._cells, key=lambda name: (counts[task, name], counts[name]))
            counts.update([task, condition, (task, condition)])
            keys.append(self._fresh(task, condition))
        return keys

    def kept(self, key: EpisodeKey) -> None:
        """Note that this episode is in the dataset."""
        self._failures[key.task, key.condition] = 0

    def replacement(self, key: EpisodeKey) -> EpisodeKey:
        """The next key of a task and condition whose episode was not kept. Raises after too many in a row."""
        self._failures[key.task, key.condition] += 1
        if self._failures[key.task, key.condition] >= self._max_failures:
            under = f" under {key.condition}" if key.condition else ""
            raise RunError(
                f"{self._max_failures} episodes of {key.suite}/{key.task_id}{under} in a row gave nothing to keep. "
                "Use a better agent, or raise --dataset.max_failures."
            )
        return self._fresh(key.task, key.condition)

    def _fresh(self, task: Task, condition: str) -> EpisodeKey:
        while True:
            index = self._next_index[task, condition]
            self._next_index[task, condition] += len(self._cells)
            if self._stored_starts and index >= self._stored_starts:
                raise Refused(
                    f"{task[0]}/{task[1]} has {self._stored_starts} stored start state(s), and the recording has used "
                    "them up, so a further episode would repeat one. Lower --dataset.num_episodes, or record other "
                    "starts.\nIf you do mean it, --allow=repeated_starts records it anyway."
                )
            if not self._is_used(key := EpisodeKey(*task, index, self._seed + index).in_cell(self._cells[condition])):
                return key
