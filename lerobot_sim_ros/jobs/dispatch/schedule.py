"""One queue of episodes for any number of workers, handed out in batches."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable

from ...core.episode.description import Task
from ...core.episode.records import EpisodeKey
from ...core.errors import RunError

RETRIES = 2

type Timing = tuple[float, str]  # latency and inference, which decide at which steps an episode asks
type Rows = dict[int, deque[EpisodeKey]]  # the waiting episodes of one agent, task and timing
type Line = dict[Timing, Rows]  # those of one agent and task


class Schedule:
    """An episode is out from `take` until `finish`, `put_back` or `fail`. A worker has one batch at a time."""

    def __init__(
        self, keys: Iterable[EpisodeKey], batch_size: int = 1, retries: int = RETRIES, serial: Collection[Task] = ()
    ) -> None:
        """The batches of a `serial` task run one after the other."""
        self._batch_size, self._retries, self._serial = batch_size, retries, serial
        self._waiting: dict[str, dict[Task, Line]] = {}  # by agent; nothing in it is empty
        self._hosts: dict[Hashable, Hashable] = {}  # of each worker
        self._loaded: dict[Hashable, str] = {}  # each host's agent
        self._running: dict[EpisodeKey, Hashable] = {}
        self._ending: set[Hashable] = set()  # the workers whose batch has lost an episode since it started
        self._built: dict[Hashable, Task] = {}
        self._errors: dict[EpisodeKey, list[str]] = {}
        self.first: Schedule | None = None  # while there is one, only its episodes are handed out
        for key in keys:
            self.add(key)

    @property
    def done(self) -> bool:
        """Whether no episode is waiting or running."""
        return not (self._running or self._waiting or self.first)

    def add(self, key: EpisodeKey) -> None:
        """Queue an episode, after the others of its task."""
        self._queue(key).append(key)

    def take(self, worker: Hashable, host: Hashable = None) -> list[EpisodeKey]:
        """A batch: episodes of one agent, task and timing, at most one for each row. Empty if none can start now.

        Building a task is slow: so stay on the last one, else take one that nobody has, else help the longest.
        The workers of one `host` share a policy node, which holds one agent at a time.
        """
        if self.first:
            return self.first.take(worker, host)
        self._hosts[worker] = host
        agent = self._agent_for(host)
        lines = self._waiting.get(agent, {})
        open_tasks = [task for task in lines if self._can_start(agent, task)]
        if not open_tasks:
            return []
        task = self._built.get(worker)
        if task is None or task not in open_tasks:
            untaken = [task for task in open_tasks if task not in self._built.values()]
            task = untaken[0] if untaken else max(open_tasks, key=lambda task: _count(lines[task]))
        batch = self._pop_batch(agent, task)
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
        line = self._waiting[key.agent][key.task]
        self._waiting[key.agent][key.task] = {_timing(key): line[_timing(key)], **line}

    def remove_agent(self, agent: str) -> None:
        """Hand out no further episode of this agent."""
        self._waiting.pop(agent, None)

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

    def _agent_for(self, host: Hashable) -> str:
        """Loading is slower still: so change only when the agent has nothing left, if possible to one that is free."""
        agent = self._loaded.get(host)
        if agent is None or not (agent in self._waiting or host in map(self._hosts.get, self._running.values())):
            free = [name for name in self._waiting if name not in self._loaded.values()]
            agent = self._loaded[host] = next(iter(free or self._waiting), agent or "")
        return agent

    def _queue(self, key: EpisodeKey) -> deque[EpisodeKey]:
        line = self._waiting.setdefault(key.agent, {}).setdefault(key.task, {})
        return line.setdefault(_timing(key), {}).setdefault(key.row(self._batch_size), deque())

    def _pop_batch(self, agent: str, task: Task) -> list[EpisodeKey]:
        line = self._waiting[agent][task]
        timing, rows = next(iter(line.items()))
        batch = [rows[row].popleft() for row in sorted(rows)]
        line[timing] = {row: keys for row, keys in rows.items() if keys}
        if not line[timing]:
            del line[timing]
        if not line:
            del self._waiting[agent][task]
        if not self._waiting[agent]:
            del self._waiting[agent]
        return batch

    def _can_start(self, agent: str, task: Task) -> bool:
        rows = next(iter(self._waiting[agent][task].values()))
        if task not in self._serial and len(rows) == self._batch_size:
            return True
        # A batch costs the same however empty it is, and one that is ending may yet give episodes back.
        workers = {worker for key, worker in self._running.items() if (key.agent, key.task) == (agent, task)}
        return not (workers if task in self._serial else workers & self._ending)


def _timing(key: EpisodeKey) -> Timing:
    return key.latency_ms, key.inference


def _count(line: Line) -> int:
    return sum(len(keys) for rows in line.values() for keys in rows.values())
