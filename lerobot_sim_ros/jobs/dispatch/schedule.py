"""Queues the episodes of a run, and hands them out in batches to any number of workers."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable

from ...core.episode.description import Task
from ...core.episode.records import EpisodeKey
from ...core.errors import RunError

RETRIES = 2

type Timing = tuple[float, str]  # The latency and the inference type, which decide at which steps the agent infers.
type Rows = dict[int, deque[EpisodeKey]]  # The waiting episodes of one agent, task and timing, by batch position.
type TaskQueue = dict[Timing, Rows]  # The waiting episodes of one agent and task.


class Schedule:
    """Tracks which episodes are waiting and which are running, and chooses each worker's next batch.

    An episode counts as running from `take` until `finish`, `put_back` or `fail`. A worker has one batch at a time.
    """

    def __init__(
        self, keys: Iterable[EpisodeKey], batch_size: int = 1, retries: int = RETRIES, serial: Collection[Task] = ()
    ) -> None:
        """Queue the given episodes. A task that is listed in `serial` runs only one batch at a time."""
        self._batch_size, self._retries, self._serial = batch_size, retries, serial
        self._waiting: dict[str, dict[Task, TaskQueue]] = {}  # The keys are agent names. No entry is left empty.
        self._hosts: dict[Hashable, Hashable] = {}  # The host of each worker.
        self._loaded: dict[Hashable, str] = {}  # The agent that each host has loaded.
        self._running: dict[EpisodeKey, Hashable] = {}  # The worker of each running episode.
        self._ending: set[Hashable] = set()  # The workers in whose current batch an episode has already ended.
        self._built: dict[Hashable, Task] = {}  # The task that each worker has built.
        self._errors: dict[EpisodeKey, list[str]] = {}
        self.first: Schedule | None = None  # While this is set, only its episodes are handed out.
        for key in keys:
            self.add(key)

    @property
    def done(self) -> bool:
        """Return whether no episode is waiting or running."""
        return not (self._running or self._waiting or self.first)

    def add(self, key: EpisodeKey) -> None:
        """Queue an episode after the other episodes of its task."""
        self._queue(key).append(key)

    def take(self, worker: Hashable, host: Hashable = None) -> list[EpisodeKey]:
        """Return the worker's next batch of episodes, or an empty list if no episode can start now.

        The episodes of a batch have the same agent, task, latency and inference type, and different positions in the
        batch. Workers with the same `host` share a policy node, so they must run the same agent.

        Building a task in the simulator is slow, so a worker stays on its last task if it can. Otherwise it takes a
        task that no worker has built, or else the task with the most episodes left.
        """
        if self.first:
            return self.first.take(worker, host)
        self._hosts[worker] = host
        agent = self._agent_for(host)
        queues = self._waiting.get(agent, {})
        open_tasks = [task for task in queues if self._can_start(agent, task)]
        if not open_tasks:
            return []
        task = self._built.get(worker)
        if task is None or task not in open_tasks:
            untaken = [task for task in open_tasks if task not in self._built.values()]
            task = untaken[0] if untaken else max(open_tasks, key=lambda task: _count(queues[task]))
        batch = self._pop_batch(agent, task)
        self._built[worker] = task
        self._ending.discard(worker)
        self._running |= dict.fromkeys(batch, worker)
        return batch

    def finish(self, key: EpisodeKey) -> None:
        """Mark a running episode as finished, so that it does not run again."""
        self._ending.add(self._running.pop(key))

    def put_back(self, key: EpisodeKey) -> None:
        """Move a running episode back to the front of its queue, without counting an error against it."""
        self.finish(key)
        self._queue(key).appendleft(key)
        queue = self._waiting[key.agent][key.task]
        self._waiting[key.agent][key.task] = {_timing(key): queue[_timing(key)], **queue}

    def remove_agent(self, agent: str) -> None:
        """Remove all waiting episodes of this agent."""
        self._waiting.pop(agent, None)

    def fail(self, key: EpisodeKey, reason: str, is_transient: bool = True) -> None:
        """Queue an episode again after an error, and raise a RunError if the episode has used up its retries.

        Also raise if the episode had the same error before, because a third attempt would end the same way. Set
        `is_transient` to skip that check for an error that may go away, such as a crashed node.
        """
        self.put_back(key)
        earlier = self._errors.setdefault(key, [])
        if reason in earlier and not is_transient:
            raise RunError(f"{key} could not be run (the same error twice): {reason}")
        earlier.append(reason)
        if len(earlier) > self._retries:
            raise RunError(f"{key} could not be run (attempt {len(earlier)} of {self._retries + 1}): {reason}")

    def _agent_for(self, host: Hashable) -> str:
        """Choose the agent that the policy node `host` runs next.

        Loading an agent is slow. So a node switches only when its agent has no episodes left, and then prefers an agent
        that no other node has loaded.
        """
        agent = self._loaded.get(host)
        if agent is None or not (agent in self._waiting or host in map(self._hosts.get, self._running.values())):
            free = [name for name in self._waiting if name not in self._loaded.values()]
            agent = self._loaded[host] = next(iter(free or self._waiting), agent or "")
        return agent

    def _queue(self, key: EpisodeKey) -> deque[EpisodeKey]:
        queue = self._waiting.setdefault(key.agent, {}).setdefault(key.task, {})
        return queue.setdefault(_timing(key), {}).setdefault(key.row(self._batch_size), deque())

    def _pop_batch(self, agent: str, task: Task) -> list[EpisodeKey]:
        queue = self._waiting[agent][task]
        timing, rows = next(iter(queue.items()))
        batch = [rows[row].popleft() for row in sorted(rows)]
        queue[timing] = {row: keys for row, keys in rows.items() if keys}
        if not queue[timing]:
            del queue[timing]
        if not queue:
            del self._waiting[agent][task]
        if not self._waiting[agent]:
            del self._waiting[agent]
        return batch

    def _can_start(self, agent: str, task: Task) -> bool:
        rows = next(iter(self._waiting[agent][task].values()))
        if task not in self._serial and len(rows) == self._batch_size:
            return True
        # A partly filled batch costs as much as a full one, so wait for a batch that is ending and may add retries.
        workers = {worker for key, worker in self._running.items() if (key.agent, key.task) == (agent, task)}
        return not (workers if task in self._serial else workers & self._ending)


def _timing(key: EpisodeKey) -> Timing:
    return key.latency_ms, key.inference


def _count(queue: TaskQueue) -> int:
    return sum(len(keys) for rows in queue.values() for keys in rows.values())
