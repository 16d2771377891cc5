"""Estimates how many batches of sims, and so how many processes, fit on a machine."""

import math
from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

from ..core.errors import BatchRefused, UsageError
from ..core.manifest import local_benchmarks
from ..core.run.agent_spec import Origin
from ..core.run.spec import RunSpec
from ..core.system import host
from ..core.system.console import say
from ..ros.transport import MOST_PARTICIPANTS, free_participants, free_segments, remove_dead_segments
from ..sim.benchmarks import adapter_for

RECORDER_MEMORY_GB = 1.0
ROW_MEMORY_GB = 0.02  # One sim in a shared process, including its share of a policy node.
ENCODER_MEMORY_GB = 0.1  # Each additional sim that a recorder process records.
LANE_MEMORY_GB = 0.5  # Each additional parallel inference, not counting the weights.
ROWS_IN_A_WORKER = 4  # By default, at least this many lightweight sims share a process.


@dataclass(frozen=True)
class Machine:
    """Holds a machine's available resources: logical cores, memory, DDS participants and shared-memory segments."""

    cores: int
    memory_gb: float
    participants: int
    segments: int
    threads_in_a_core: int = 1

    @classmethod
    def here(cls) -> Self:
        """Measure the resources that are available on this machine now, within its container's limits."""
        remove_dead_segments()
        free = host.free_memory() / 1e9, free_participants(), free_segments()
        return cls(host.usable_cores(), *free, host.threads_in_a_core())


@dataclass(frozen=True)
class Layout:
    """Holds the numbers of sim batches, worker processes and parallel inferences that a run uses on one machine.

    The workers run the sims, and `lanes` is the number of inferences that one policy node runs at a time. The fields
    have the same names as in `Resources`.
    """

    batches: int
    workers: int
    lanes: int

    def applied_to(self, run: RunSpec) -> RunSpec:
        """Return a copy of the run that uses these numbers of batches, workers and parallel inferences."""
        return replace(run, resources=replace(run.resources, **vars(self)))


class Demand:
    """Estimates what resources an evaluation or a recording needs, and how many sims and processes fit a machine."""

    def __init__(self, run: RunSpec) -> None:
        simulator, agent = run.benchmark.simulator, run.agent
        adapter, served = adapter_for(simulator.sim), simulator.server is not None
        self.agent, self.asked = agent, run.resources.workers  # None asks for as many workers as fit.
        if agent.is_single or not adapter.keyed(served):
            self.asked = 1
        elif served or run.benchmark.realtime or agent.origin is Origin.USER_NODE:
            # Default to one worker. A simulator server accepts one session by default, CPU load changes real-time
            # scores, and the user's node may need any amount of resources.
            self.asked = self.asked or 1
        entry = None if served else local_benchmarks().get(simulator.type)
        self._sim_gb, self._packs = entry.worker_memory_gb if entry else 1.0, adapter.shares_process and agent.rows > 1
        self._records = bool(run.outputs.dataset.repo_id)
        # Each worker then has its own ROS domain, and the evaluator or director and the bag writer join all of them.
        self._own_domains = run.robot.needs_own_domain
        self._needs_shared_memory = run.has_ticks
        self._leads = 2 if run.outputs.full_bag else 1
        tasks = adapter.most_tasks()
        if self._records:
            self.most_batches: int | None = run.outputs.recording.total
            if tasks:
                self.most_batches = tasks * math.ceil(run.outputs.recording.total / tasks / agent.rows)
        else:
            batches = run.conditions.count and run.batches_of_a_task(agent.rows)
            if run.resources.ray_address:  # On a single machine, the agents run one after another.
                batches = batches and batches * len(run.agents)
            self.most_batches = tasks and batches and math.ceil(tasks * batches / run.episodes.shard[1])

    def without_limits(self) -> Self:
        """Return a copy that ignores `--workers` and the number of episodes, to find out what a machine can hold."""
        unlimited = copy(self)
        unlimited.asked = unlimited.most_batches = None
        return unlimited

    def wanted_batches(self, machine: Machine) -> int:
        """Return the number of parallel batches of sims that would keep the machine busy, ignoring memory limits.

        With a batch size above 1, there are enough batches for one to step while another waits for the policy.
        """
        rows = self.agent.rows
        filling = max(1, (self.asked or machine.cores) // rows)
        if self.agent.origin is not Origin.CHECKPOINT or (self.asked and not self._packs):
            return filling
        busy = max(2 * len(self.agent.on_each_device()), self._lanes(machine))
        if rows == 1:
            return max(filling, len(self.agent.on_each_device()))
        return busy if self._packs else max(filling, busy)

    def packed(self, batches: int, machine: Machine) -> Layout:
        """Choose the numbers of worker processes and parallel inferences for running `batches` batches of sims at once.

        If the sims are light enough to share a process, use fewer processes where the machine requires it. The result
        may still be too large for the machine.
        """
        workers = sims = batches * self.agent.rows
        if self._packs:
            workers = min(sims, self.asked or min(machine.cores, math.ceil(sims / ROWS_IN_A_WORKER)))
        layout = Layout(batches, workers, min(batches, self._lanes(machine)))
        while self._packs and layout.workers > 1 and self.lack(layout, machine):
            layout = replace(layout, workers=layout.workers - 1)
        return layout

    def memory_gb(self, layout: Layout) -> float:
        """Estimate the total gigabytes of memory that the run needs with the given numbers of sims and processes."""
        sims = layout.batches * self.agent.rows
        total = layout.workers * self._sim_gb + sims * ROW_MEMORY_GB + (layout.lanes - 1) * LANE_MEMORY_GB
        if self._records:
            total += layout.workers * RECORDER_MEMORY_GB + (sims - layout.workers) * ENCODER_MEMORY_GB
        return total + self._policy_nodes(layout) * self.agent.footprint.memory_gb

    def lack(self, layout: Layout, machine: Machine) -> str:
        """Return a phrase that names the resource which the machine lacks for this many sims and processes.

        Return "" if the machine has enough of everything.
        """
        nodes = self._nodes(layout)
        if nodes > machine.participants and not self._own_domains:
            return f"this ROS_DOMAIN_ID has room for only {machine.participants} more nodes"
        if nodes > machine.segments:
            return f"/dev/shm has room for {machine.segments} nodes"
        if self.memory_gb(layout) > machine.memory_gb:
            return f"{machine.memory_gb:.1f} GB of memory is free, but about {self.memory_gb(layout):.1f} GB is needed"
        return ""

    def fit(self, machine: Machine) -> tuple[Layout, str]:
        """Return the largest numbers of batches, worker processes and parallel inferences that fit the machine.

        Also return the reason if there are fewer batches than wanted, or else "". Raise a UsageError if not even one
        batch fits. As an exception, a single sim is still tried when memory is short.
        """
        wanted, reason = self.wanted_batches(machine), ""
        if self.most_batches and self.most_batches < wanted:
            wanted, reason = self.most_batches, "there are too few episodes for more workers"
        most = MOST_PARTICIPANTS if self._own_domains else max(1, machine.participants)
        for batches in range(min(wanted, most), 0, -1):
            layout = self.packed(batches, machine)
            if not (lack := self.lack(layout, machine)):
                return layout, reason
            reason = lack
        if self.agent.rows > 1:
            raise self._too_large(reason, machine)
        if self._needs_shared_memory and self._nodes(layout) > machine.segments:
            raise UsageError(
                f"/dev/shm has room for {machine.segments} nodes. Without shared memory, your node may miss frames, "
                "and its score would not be repeatable. Free space in /dev/shm, or in Docker pass --shm-size=1g."
            )
        if self._nodes(layout) > machine.participants and not self._own_domains:
            raise UsageError("This ROS domain is full, so new nodes cannot be discovered. Set another ROS_DOMAIN_ID.")
        return layout, reason

    def _too_large(self, reason: str, machine: Machine) -> BatchRefused:
        smaller, rows = copy(self), self.agent.rows
        for fits in range(rows - 1, 0, -1):
            smaller.agent = self.agent.with_batch(fits, may_shrink=False)
            if not smaller.lack(Layout(1, 1 if self._packs else fits, 1), machine):
                break
        problem = f"A batch of {rows} needs {rows} sims, which do not fit on this machine: {reason}"
        return BatchRefused(f"{problem}. Pass --eval.batch_size={fits}.", fits)

    def _lanes(self, machine: Machine) -> int:
        each = self.agent.footprint.cores_per_inference
        return max(1, machine.cores // machine.threads_in_a_core // each) if each else 1

    def _policy_nodes(self, layout: Layout) -> int:
        if self.agent.origin is Origin.CHECKPOINT:
            return min(layout.batches, len(self.agent.on_each_device()))
        return layout.workers

    def _nodes(self, layout: Layout) -> int:
        leads = self._leads * (layout.workers if self._own_domains else 1)
        return leads + layout.workers * (2 if self._records else 1) + self._policy_nodes(layout)


def fitted_here(run: RunSpec) -> RunSpec:
    """Return the run with as many worker processes and batches of sims as fit on this machine.

    Print a note if that is not the number of workers that `--workers` asked for.
    """
    layout, reason = Demand(run).fit(Machine.here())
    asked = run.resources.workers
    if asked and layout.workers != asked:
        reason = reason or f"the sims come in batches of {run.agent.rows}"
        say(f"note: Using {layout.workers} instead of --workers={asked}: {reason}.")
    if layout.workers == 1 and run.agent.origin is not Origin.CHECKPOINT:  # One worker cannot be lowered further.
        run = replace(run, agents=(run.agent.with_batch(1, may_shrink=False),))
    return layout.applied_to(run)


def spread(rooms: Mapping[str, int], count: int) -> Counter[str]:
    """Distribute `count` batches over machines as evenly as possible, and return the number on each machine.

    `rooms` gives the largest number of batches that each machine can hold.
    """
    placed: Counter[str] = Counter()
    for _ in range(min(count, sum(rooms.values()))):
        placed[min((name for name in rooms if placed[name] < rooms[name]), key=placed.__getitem__)] += 1
    return placed
