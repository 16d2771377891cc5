"""One queue of episodes for any number of workers, handed out in batches."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable

from ..core.errors import RunError
from ..core.records import EpisodeKey, Task

RETRIES = 2

type Rows = dict[int, deque[EpisodeKey]]  # the waiting episodes of one task and latency; no deque is empty


class Schedule:
    """An episode is out from `take` until `finish`, `put_back` or `fail`. A worker has one batch at a time."""

    def __init__(
        self, keys: Iterable[EpisodeKey], batch_size: int = 1, retries: int = RETRIES, serial: Collection[Task] = ()
    ) -> None:
        """The batches of a `serial` task run one after the other."""
        self._batch_size, self._retries, self._serial = batch_size, retries, serial
        self._waiting: dict[Task, dict[float, Rows]] = {}
        self._running: dict[EpisodeKey, Hashable] = {}
        self._ending: set[Hashable] = set()  # the workers whose batch has lost an episode since it started
        self._built: dict[Hashable, Task] = {}
        self._errors: dict[EpisodeKey, list[str]] = {}
        for key in keys:
            self.add(key)

    @property
    def done(self) -> bool:
        """Whether no episode is waiting or running."""
        return not self._running and not any(map(self._next_rows, self._waiting))

    def add(self, key: EpisodeKey) -> None:
        """Queue an episode, after the others of its task."""
        self._queue(key).append(key)

    def take(self, worker: Hashable) -> list[EpisodeKey]:
        """A batch: episodes of one task and latency, at most one for each row. Empty if none can start now.

        Building a task is slow: so stay on the last one, else take one that nobody has, else help the longest.
        """
        open_tasks = [task for task in self._waiting if self._can_start(task)]
        if not open_tasks:
            return []
        task = self._built.get(worker)
        if task is None or task not in open_tasks:
            untaken = [task for task in open_tasks if task not in self._built.values()]
            task = untaken[0] if untaken else max(open_tasks, key=self._count)
        rows, batch = self._next_rows(task), []
        for row in sorted(rows):
            batch.append(rows[row].popleft())
            if not rows[row]:
                del rows[row]
        self._built[worker] = task
        self._ending.discard(worker)
        self._running |= dict.fromkeys(batch, worker)
        return batch

    def finish(self, key: EpisodeKey) -> None:
        """The episode is over, and does not run again."""
        self._ending.add(self._running.pop(key))

    def put_back(self, key: EpisodeKey) -> None:
        """The episode is the next of its task and row again. That is not counted as an error."""
        self.finish(key)
        self._queue(key).appendleft(key)

    def fail(self, key: EpisodeKey, reason: str, by_chance: bool = True) -> None:
        """An error is not a failure: the episode runs again, until the run has to stop.

        Unless it came `by_chance`, as a node's death does, one that has come before would come a third time too.
        """
        self.put_back(key)
        earlier = self._errors.setdefault(key, [])
        if reason in earlier and not by_chance:
            raise RunError(f"{key} could not be run (the same error twice): {reason}")
        earlier.append(reason)
        if len(earlier) > self._retries:
            raise RunError(f"{key} could not be run (attempt {len(earlier)} of {self._retries + 1}): {reason}")

    def _queue(self, key: EpisodeKey) -> deque[EpisodeKey]:
        rows = self._waiting.setdefault(key.task, {}).setdefault(key.latency_ms, {})
        return rows.setdefault(key.row(self._batch_size), deque())

    def _next_rows(self, task: Task) -> Rows:
        return next(filter(None, self._waiting[task].values()), {})

    def _count(self, task: Task) -> int:
        return sum(len(keys) for rows in self._waiting[task].values() for keys in rows.values())

    def _can_start(self, task: Task) -> bool:
        rows = self._next_rows(task)
        if not rows:
            return False
        if task not in self._serial and len(rows) == self._batch_size:
            return True
        # A batch costs the same however empty it is, and one that is ending may yet give episodes back.
        workers = {worker for key, worker in self._running.items() if key.task == task}
        return not (workers if task in self._serial else workers & self._ending)
