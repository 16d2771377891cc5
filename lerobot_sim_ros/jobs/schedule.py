"""One queue of episodes for any number of workers."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable

from ..core.errors import RunError
from ..core.records import EpisodeKey, Task

RETRIES = 2


class Schedule:
    """Each worker has at most one episode, from `take` until `finish`, `put_back` or `fail`."""

    def __init__(self, keys: Iterable[EpisodeKey], retries: int = RETRIES, serial: Collection[Task] = ()) -> None:
        """The episodes of a `serial` task run one after the other."""
        self._serial = serial
        self._waiting: dict[Task, deque[EpisodeKey]] = {}
        self._running: dict[Hashable, EpisodeKey] = {}
        self._built: dict[Hashable, Task] = {}
        self._errors: dict[EpisodeKey, list[str]] = {}
        self._retries = retries
        for key in keys:
            self.add(key)

    @property
    def done(self) -> bool:
        """Whether no episode is waiting or running."""
        return not self._running and not any(self._waiting.values())

    def add(self, key: EpisodeKey) -> None:
        """Queue an episode, after the others of its task."""
        self._waiting.setdefault(key.task, deque()).append(key)

    def take(self, worker: Hashable) -> EpisodeKey | None:
        """Building a task is slow: stay on the last one, else take one that nobody has, else help the longest."""
        taken = {key.task for key in self._running.values() if key.task in self._serial}
        open_tasks = [task for task, keys in self._waiting.items() if keys and task not in taken]
        if not open_tasks:
            return None
        task = self._built.get(worker)
        if task is None or task not in open_tasks:
            untaken = [task for task in open_tasks if task not in self._built.values()]
            task = untaken[0] if untaken else max(open_tasks, key=lambda task: len(self._waiting[task]))
        self._built[worker] = task
        self._running[worker] = self._waiting[task].popleft()
        return self._running[worker]

    def finish(self, worker: Hashable) -> None:
        """The worker's episode is over, and does not run again."""
        del self._running[worker]

    def put_back(self, worker: Hashable) -> EpisodeKey:
        """The worker's episode is the next of its task again. That is not counted as an error."""
        key = self._running.pop(worker)
        self._waiting[key.task].appendleft(key)
        return key

    def fail(self, worker: Hashable, reason: str, by_chance: bool = True) -> None:
        """An error is not a failure: the episode runs again, until the run has to stop.

        Unless it came `by_chance`, as a node's death does, one that has come before would come a third time too.
        """
        key = self.put_back(worker)
        earlier = self._errors.setdefault(key, [])
        if reason in earlier and not by_chance:
            raise RunError(f"{key} could not be run (the same error twice): {reason}")
        earlier.append(reason)
        if len(earlier) > self._retries:
            raise RunError(f"{key} could not be run (attempt {len(earlier)} of {self._retries + 1}): {reason}")
