"""Runs an evaluation on a Ray cluster.

Each Ray actor runs its own ROS graph on the loopback interface. Only the requests to run an episode and the episodes'
results cross the network.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, override

from ..core.episode.description import Description
from ..core.errors import INTERRUPTED, BatchRefused, RunError, UsageError, explain
from ..core.run.agent_spec import Origin
from ..core.run.spec import RunSpec
from ..core.system.console import say
from ..jobs.dispatch.loop import dispatch_episodes
from ..jobs.dispatch.sims import SimGroup, SimPool
from ..jobs.evaluation.job import evaluator_job
from .capacity import Demand, Layout, Machine, spread
from .provenance import provenance
from .ray_groups import Actor
from .remote_worker import RemoteWorker

if TYPE_CHECKING:  # Ray is an optional dependency.
    from ray import ObjectRef
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

FAIL_TO_START = "Ray workers fail to start. Check that lerobot_sim_ros and the benchmark are installed on each machine."


class Cluster(SimPool):
    """Keeps as many Ray actors running as an evaluation needs, and gives the evaluation access to their sims.

    This object lives in the Ray driver process.
    """

    def __init__(self, ray: ModuleType, run: RunSpec) -> None:
        self._ray, self._run, self._demand = ray, run, Demand(run)
        self._on_gpu, self._timeout_s = run.agent.footprint.on_gpu, run.resources.sim_timeout_s
        self._actor_class = ray.remote(RemoteWorker)
        self._machines: dict[str, Machine] = {}  # The machines that can run an actor, by Ray's node id.
        self._rooms: dict[str, int] = {}  # The number of batches that each machine can hold.
        self._gpus: dict[str, int] = {}
        self._actors: list[Actor] = []
        self.rows, self._progress_at = run.agent.rows, time.monotonic()
        self._autoscaler_request: ObjectRef | None = None
        self._lost_at_start = 0
        self._refusal: BatchRefused | None = None
        self._survey()
        if self._on_gpu and not any(self._gpus.values()):
            raise UsageError("The policy's device is a GPU, but the Ray cluster has none. Pass --policy.device=cpu.")
        if self._refusal and not any(self._rooms.values()):
            raise self._refusal
        asked = self._demand.asked and max(1, self._demand.asked // run.agent.rows)
        self._count = min(filter(None, (asked, self._demand.most_batches, max(1, sum(self._rooms.values())))))
        workers = sum(layout.workers for _, layout in self._lacking()) or run.agent.rows
        if asked and self._count < asked:
            say(f"Using {workers} instead of --workers={self._demand.asked}: there are too few resources or episodes.")
        self.layout = Layout(self._count, workers, 1)

    def _survey(self) -> None:
        """Measure how many batches of sims each new machine in the cluster can hold, and forget dead machines.

        A machine's memory, /dev/shm and DDS domain limit it in the same way as in a local run.
        """
        alive = {node["NodeID"]: node["Resources"] for node in self._ray.nodes() if node["Alive"]}
        self._rooms = {name: room for name, room in self._rooms.items() if name in alive}
        for name in alive.keys() - self._rooms.keys():
            cores, self._gpus[name] = int(alive[name].get("CPU", 0)), int(alive[name].get("GPU", 0))
            self._rooms[name] = 0
            if cores and (self._gpus[name] or not self._on_gpu):
                task = self._ray.remote(_machine_here).options(num_cpus=0, scheduling_strategy=_on(name))
                try:
                    answer = task.remote(name, alive[name], self._run.agent.origin is Origin.CHECKPOINT)
                    self._machines[name] = self._ray.get(answer, timeout=self._timeout_s)
                except self._ray.exceptions.RayError as error:
                    if any(node["NodeID"] == name and node["Alive"] for node in self._ray.nodes()):
                        raise RunError(f"{FAIL_TO_START}\n{error}") from error
                else:
                    self._rooms[name] = self._room(name)

    def _room(self, name: str) -> int:
        """Return how many batches of sims the named machine can hold, if each actor gets an equal share of it."""
        actors = self._most_actors(name)
        share, demand = self._share(name), self._demand.without_limits()
        if self._run.agent.origin is not Origin.CHECKPOINT:
            while actors and demand.lack(Layout(1, 1, 1), self._share(name, actors)):
                actors -= 1
            return actors
        try:
            layout, _ = demand.fit(share)
        except BatchRefused as error:
            self._refusal = error
            return 0
        return 0 if demand.lack(layout, share) else actors * layout.batches

    def _most_actors(self, name: str) -> int:
        """Return the largest number of Ray actors that the named machine may run.

        When a policy checkpoint is evaluated, there is one actor for each device, so that the device holds the weights
        only once.
        """
        if self._run.agent.origin is Origin.CHECKPOINT:
            return min(self._gpus[name], self._machines[name].cores) if self._on_gpu else 1
        return self._machines[name].cores

    def _share(self, name: str, actors: int | None = None) -> Machine:
        """Return one actor's share of a machine's resources. `actors` defaults to the most that the machine may run."""
        whole, actors = self._machines[name], actors or self._most_actors(name)
        parts = {part: getattr(whole, part) // actors for part in ("cores", "participants", "segments")}
        return replace(whole, memory_gb=whole.memory_gb / actors, **parts)

    def _fill(self) -> None:
        """Start Ray actors until the run has all of its workers, or until no machine has room."""
        if self._missing() > 0:
            self._survey()
            for machine, layout in self._lacking():
                self._spawn(machine, layout)

    def _missing(self) -> int:
        """Return how many of the run's parallel batches of sims have no Ray actor yet."""
        return self._count - sum(len(actor.groups) for actor in self._actors)

    def _lacking(self) -> list[tuple[str, Layout]]:
        """List the Ray actors that the run still needs and that the cluster has room for.

        Each entry gives the actor's machine, and its numbers of sim batches and processes.
        """
        free, places = Counter(self._rooms), Counter({name: self._most_actors(name) for name in +Counter(self._rooms)})
        for actor in self._actors:
            free[actor.machine] -= len(actor.groups)
            places[actor.machine] -= 1
        rooms = {name: room for name, room in (+free).items() if places[name] > 0}
        lacking = []
        for machine, count in spread(rooms, self._missing()).items():
            actors, share = min(count, places[machine]), self._share(machine)
            for number in range(actors):
                lacking.append((machine, self._demand.packed(len(range(number, count, actors)), share)))
        return lacking

    @override
    def groups(self) -> Sequence[SimGroup]:
        return [group for actor in self._actors for group in actor.groups]

    @override
    def wait(self) -> bool:
        self._actors = [actor for actor in self._actors if not actor.is_lost]
        if any(actor.description or self._run.agent.footprint.compiles for actor in self._actors):
            self._progress_at = time.monotonic()
        elif time.monotonic() - self._progress_at > self._timeout_s:
            raise RunError(f"Waited {self._timeout_s:g} s for Ray to start a worker (--sim_timeout_s).")
        self._fill()
        for actor in self._actors:
            actor.send()
        if calls := {actor.call: actor for actor in self._actors if actor.call is not None}:
            self._autoscaler_request = None
            for call in self._ray.wait(list(calls), timeout=0.5)[0]:
                self._receive(calls[call])
        else:
            # No machine has room. A pending task with a worker's needs tells an autoscaler to add a machine.
            needs = self._needs(Layout(1, self.rows, 1))
            self._autoscaler_request = self._autoscaler_request or self._ray.remote(_nothing).options(**needs).remote()
            time.sleep(0.5)
        return True

    def close(self) -> None:
        """Tell the idle actors to stop their ROS nodes. Ray's shutdown ends the other actors."""
        if idle := [actor.handle for actor in self._actors if actor.call is None and not actor.is_lost]:
            self._ray.wait([handle.close.remote() for handle in idle], num_returns=len(idle), timeout=3)

    def _needs(self, layout: Layout, cores: int = 1) -> dict[str, int]:
        own = {"num_gpus": 1} if self._on_gpu else {"memory": int(self._demand.memory_gb(layout) * 1e9)}
        return {"num_cpus": min(cores, layout.workers), **own}

    def _spawn(self, machine: str, layout: Layout) -> None:
        needs = self._needs(layout, self._share(machine).cores)
        options = self._actor_class.options(scheduling_strategy=_on(machine), **needs)
        self._actors.append(Actor(options.remote(layout.applied_to(self._run)), machine, layout.batches))

    def _receive(self, actor: Actor) -> None:
        try:
            answer = self._ray.get(actor.call)
        except self._ray.exceptions.RayError as error:
            if actor.description is None:
                self._lost_at_start += 1
            others_starting = sum(other.description is None for other in self._actors if other is not actor)
            if self._lost_at_start > 2 + others_starting:
                raise RunError(f"{FAIL_TO_START}\n{error}") from error
            self._ray.kill(actor.handle)
            actor.lose()
            return
        if isinstance(answer, RunError):
            raise answer
        if isinstance(answer, Description):
            self._lost_at_start = 0
        actor.receive(answer)


def _machine_here(name: str, resources: dict[str, float], takes_it_all: bool) -> Machine:
    """Return the resources of the cluster machine on which this Ray task runs.

    Set `takes_it_all` if one Ray actor may request all of the returned resources. The result then excludes what other
    Ray jobs hold, because Ray could not schedule an actor that asks for that too.
    """
    from ray._private.state import available_resources_per_node

    here, free = Machine.here(), available_resources_per_node().get(name, {}) if takes_it_all else {}
    cores, memory = (free.get(kind) or resources.get(kind, 0) for kind in ("CPU", "memory"))
    return replace(here, cores=max(1, int(cores)), memory_gb=min(memory / 1e9, here.memory_gb))


def _nothing() -> None:
    return


def _on(machine: str) -> NodeAffinitySchedulingStrategy:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(machine, soft=False)


def run_on_ray(run: RunSpec) -> int:
    """Run an evaluation on the Ray cluster at `run.resources.ray_address`, and return the exit code."""
    address = run.resources.ray_address
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise UsageError("--ray.address needs the 'ray' extra. In a checkout, run: pip install '.[ray]'") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except Exception as error:
        raise UsageError(f"Cannot reach Ray at {address}: {explain(error)}") from error
    try:
        cluster = Cluster(ray, run)
        job = evaluator_job(run, run.agent_settings(), provenance(cluster.layout.applied_to(run)))
        if not dispatch_episodes(job, cluster):
            return INTERRUPTED
        cluster.close()
    finally:
        ray.shutdown()
    job.finish()
    return 0
