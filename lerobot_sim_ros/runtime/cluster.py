"""An evaluation on Ray. Each worker runs its own loopback graph; only keys and episodes cross the network."""

from __future__ import annotations

import os
import time
from collections import Counter
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING

from ..core.console import say
from ..core.errors import INTERRUPTED, RunError, UsageError, explain
from ..core.records import Description, Episode, EpisodeKey, Outcome, ResetRequest, differences
from ..core.spec import RunSpec
from ..jobs.dispatch import stopped_by
from ..jobs.evaluate import EvaluationJob
from ..jobs.schedule import Schedule
from ..ros.node import RosNode
from .capacity import Demand, Machine, fit_workers, spread, with_workers
from .plan import Plan, worker_nodes, worker_spec
from .processes import Graph
from .provenance import provenance

if TYPE_CHECKING:  # Ray is an extra
    from ray import ObjectRef
    from ray.actor import ActorHandle
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

FAIL_TO_START = "Ray workers fail to start. Each machine needs this package and the benchmark."


class RemoteWorker:
    """A Ray actor: some sims of one machine, and their agents. Errors return as values, without Ray's tracebacks."""

    def __init__(self, run: RunSpec) -> None:
        self._run = run
        self._graph: Graph | None = None

    def describe(self) -> Description | RunError:
        """Start the nodes, and return what they simulate once all are up."""
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        workers = worker_spec(self._run)
        self._graph = Graph(Plan(worker_nodes(self._run, workers)))
        self._node = RosNode("cluster_worker")
        self._clients = workers.clients(self._node)
        try:
            while not all([client.ready() for client in self._clients]):  # noqa: C419  (each has its own time limit)
                self._spin()
        except RunError as error:
            return error
        assert self._clients[0].description is not None
        return self._clients[0].description

    def exchange(self, requests: dict[int, ResetRequest]) -> tuple[int, Episode] | RunError:
        """Start these episodes, by sim, and return the first of all running ones to end."""
        try:
            for slot, request in requests.items():
                while not self._clients[slot].ready():
                    self._spin()
                self._clients[slot].start(request)
            while True:
                for slot, client in enumerate(self._clients):
                    if client.busy and (episode := client.poll()):
                        return slot, episode
                self._spin()
        except RunError as error:
            return error

    def close(self) -> None:
        """Stop the nodes."""
        if self._graph:
            self._graph.close()
            self._node.close()

    def _spin(self) -> None:
        assert self._graph is not None
        self._graph.poll()
        self._node.spin(0.1)


class Cluster:
    """Runs an evaluation's job on the driver, and keeps its actors at the wanted number."""

    def __init__(self, ray: ModuleType, run: RunSpec) -> None:
        demand = Demand.of(run)
        self._ray, self._run, self._demand = ray, run, demand
        self._on_gpu, self._timeout_s = run.agent.on_gpu, run.resources.sim_timeout_s
        self._actor_class = ray.remote(RemoteWorker)
        self._rooms: dict[str, int] = {}  # Ray's id of each machine -> the workers that it can hold
        self._gpus: dict[str, int] = {}
        self._homes: dict[ActorHandle, tuple[str, int]] = {}  # each actor's machine, and its number of sims
        self._starting: dict[ObjectRef, ActorHandle] = {}  # Ray's reference to an answer -> its actor
        self._exchanging: dict[ObjectRef, ActorHandle] = {}
        self._running: dict[ActorHandle, dict[int, EpisodeKey]] = {}  # of each actor that is up
        self._schedule: Schedule | None = None
        self._lost_at_start = 0
        self._needs = {
            "num_cpus": 1,
            **({"num_gpus": 1} if self._on_gpu else {"memory": int(demand.memory_gb * 1e9)}),
        }
        self._survey()
        if self._on_gpu and not any(self._gpus.values()):
            raise UsageError("The policy's device is a GPU, but the Ray cluster has none. Pass --policy.device=cpu.")
        room = max(1, sum(self._rooms.values()))
        self._count = min(filter(None, (demand.most, demand.episodes, room)))
        if demand.most and self._count < demand.most:
            say(f"Using {self._count} of --workers={demand.most}: there is no room, or no work, for more.")
        self.job = EvaluationJob(run, {"agent": run.agent.identity()}, provenance(with_workers(run, self._count)))

    def _survey(self) -> None:
        """Ask each new machine what it can hold: its memory, /dev/shm and DDS domain limit it as they do here."""
        alive = {node["NodeID"]: node["Resources"] for node in self._ray.nodes() if node["Alive"]}
        self._rooms = {name: room for name, room in self._rooms.items() if name in alive}
        for name in alive.keys() - self._rooms.keys():
            cores, self._gpus[name] = int(alive[name].get("CPU", 0)), int(alive[name].get("GPU", 0))
            self._rooms[name] = 0
            if cores and (self._gpus[name] or not self._on_gpu):
                task = self._ray.remote(_room_here).options(num_cpus=0, scheduling_strategy=_on(name))
                try:
                    answer = task.remote(cores, alive[name].get("memory", 0) / 1e9, self._demand)
                    self._rooms[name] = self._ray.get(answer, timeout=self._timeout_s)
                except self._ray.exceptions.RayError as error:
                    if any(node["NodeID"] == name and node["Alive"] for node in self._ray.nodes()):
                        raise RunError(f"{FAIL_TO_START}\n{error}") from error

    def _fill(self) -> None:
        """Start actors until the run has its workers, or no machine has room."""
        missing = self._count - sum(sims for _, sims in self._homes.values())
        if not missing:
            return
        self._survey()
        free, gpus = Counter(self._rooms), Counter(self._gpus)
        for machine, sims in self._homes.values():
            free[machine] -= sims
            gpus[machine] -= 1
        if self._on_gpu:
            free = Counter({machine: room for machine, room in free.items() if gpus[machine] > 0})
        for machine, count in spread(+free, missing).items():
            # On GPUs, one actor for each, so that each holds the weights once.
            actors = min(count, gpus[machine]) if self._on_gpu else count
            for number in range(actors):
                self._spawn(machine, len(range(number, count, actors)))

    def run(self) -> None:
        """Until every episode is in the journal."""
        progress_at, wish = time.monotonic(), None
        while not (self._schedule and self._schedule.done):
            if self._running:
                progress_at = time.monotonic()
            elif time.monotonic() - progress_at > self._timeout_s:
                raise RunError(f"Waited {self._timeout_s:g} s for Ray to start a worker.")
            self._fill()
            awaited = [*self._starting, *self._exchanging]
            if not awaited:
                # No machine has room. A task that waits for a worker's needs tells an autoscaler to add one.
                wish = wish or self._ray.remote(_nothing).options(**self._needs).remote()
                time.sleep(0.5)
                continue
            wish = None
            for answer in self._ray.wait(awaited, timeout=0.5)[0]:
                self._receive(answer)
            self._dispatch()

    def close(self) -> None:
        """Let the idle actors stop their nodes. Ray ends the rest."""
        idle = [actor for actor in self._running if actor not in self._exchanging.values()]
        if idle:
            self._ray.wait([actor.close.remote() for actor in idle], num_returns=len(idle), timeout=3)

    def _spawn(self, machine: str, sims: int) -> None:
        run = with_workers(self._run, sims)
        actor = self._actor_class.options(scheduling_strategy=_on(machine), **self._needs).remote(run)
        self._homes[actor] = machine, sims
        self._starting[actor.describe.remote()] = actor

    def _receive(self, answer: ObjectRef) -> None:
        actor = self._starting.pop(answer, None) or self._exchanging.pop(answer)
        try:
            result = self._ray.get(answer)
        except self._ray.exceptions.RayError as error:
            self._lose(actor, error)
            return
        if isinstance(result, RunError):
            raise result
        if isinstance(result, Description):
            if self._schedule is None:
                self._first, self._schedule = result, self.job.begin(result)
            if changed := differences(self._first.to_json(), result.to_json()):
                raise UsageError("The cluster's machines run different simulators:\n  " + "\n  ".join(changed))
            self._running[actor], self._lost_at_start = {}, 0
        else:
            slot, episode = result
            del self._running[actor][slot]
            self.job.settle((actor, slot), episode)

    def _lose(self, actor: ActorHandle, error: Exception) -> None:
        self._lost_at_start += actor not in self._running
        if self._lost_at_start > 2 + len(self._starting):
            raise RunError(f"{FAIL_TO_START}\n{error}")
        for slot, key in self._running.pop(actor, {}).items():
            self.job.settle((actor, slot), Episode("", key, Outcome.ABORTED, error="Its Ray worker was lost"))
        self._ray.kill(actor)
        del self._homes[actor]

    def _dispatch(self) -> None:
        for actor, running in self._running.items():
            if self._schedule is None or actor in self._exchanging.values():
                continue
            idle = [slot for slot in range(self._homes[actor][1]) if slot not in running]
            keys = {slot: self._schedule.take((actor, slot)) for slot in idle}
            requests = {slot: self.job.request(key) for slot, key in keys.items() if key}
            running.update({slot: request.key for slot, request in requests.items()})
            if running:
                self._exchanging[actor.exchange.remote(requests)] = actor


def _room_here(cores: int, memory_gb: float, demand: Demand) -> int:
    """Runs on a machine of the cluster, which Ray has given this many cores and this much memory."""
    if memory_gb < demand.memory_gb:
        return 0
    here = Machine.here()
    machine = replace(here, cores=cores, memory_gb=min(memory_gb, here.memory_gb))
    return fit_workers(None, machine, demand.nodes_each + 1, demand.memory_gb, None)[0]  # an actor is a node too


def _nothing() -> None:
    return


def _on(machine: str) -> NodeAffinitySchedulingStrategy:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(machine, soft=False)


def run_on_ray(run: RunSpec) -> int:
    """Evaluate on the cluster at `run.resources.ray_address`. Returns the exit code."""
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
        try:
            cluster.run()
            cluster.close()
        except KeyboardInterrupt:
            say(f"Stopped. {cluster.job.leave()}")
            return INTERRUPTED
        except (RunError, OSError) as error:
            raise stopped_by(error, cluster.job) from error
    finally:
        ray.shutdown()
    cluster.job.finish()
    return 0
