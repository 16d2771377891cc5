"""Which episodes a recording still has to run."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..core.errors import RunError
from ..core.records import EpisodeKey, Task


class RecordingTargets:
    """Tasks share the total evenly, and each tries its episodes in order.

    A task never has more episodes out than it still needs. So it ends with exactly its first wanted
    ones, however many workers there are and wherever the run was interrupted.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        seed: int,
        latency_ms: float,
        saved: Sequence[EpisodeKey],
        is_used: Callable[[EpisodeKey], bool],
        max_failures: int,
    ) -> None:
        """`is_used` says whether an earlier sitting has already run the start of a key."""
        self._seed, self._latency_ms, self._max_failures = seed, latency_ms, max_failures
        self._is_used = is_used
        self._next_index = dict.fromkeys(tasks, 0)
        self._counts = Counter(key.task for key in saved)
        self._failures: Counter[Task] = Counter()

    def first_keys(self, wanted: int) -> list[EpisodeKey]:
        """This many unused keys, each for the task that has the fewest."""
        keys = []
        for _ in range(wanted):
            task = min(self._next_index, key=self._counts.__getitem__)
            self._counts[task] += 1
            keys.append(self._fresh(task))
        return keys

    def kept(self, key: EpisodeKey) -> None:
        """Note that this episode is in the dataset."""
        self._failures[key.task] = 0

    def replacement(self, key: EpisodeKey) -> EpisodeKey:
        """The next key of a task whose episode was not kept. Raises after too many in a row."""
        self._failures[key.task] += 1
        if self._failures[key.task] >= self._max_failures:
            raise RunError(
                f"{self._max_failures} episodes of {key.suite}/{key.task_id} in a row gave nothing to keep. "
                "Use a better agent, or raise --dataset.max_failures."
            )
        return self._fresh(key.task)

    def _fresh(self, task: Task) -> EpisodeKey:
        while True:
            index = self._next_index[task]
            self._next_index[task] += 1
            if not self._is_used(key := EpisodeKey(*task, index, self._seed + index, self._latency_ms)):
                return key
