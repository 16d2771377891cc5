"""An evaluation on Ray. Each worker runs its own loopback graph; only keys and episodes cross the network."""

import os
import time
from dataclasses import replace
from typing import Any

from ..errors import INTERRUPTED, RunError, UsageError, explain
from ..records import Description, Episode, EpisodeKey, Outcome, ResetRequest, differences
from ..ros.conductor import say
from ..ros.evaluation import EvalOptions, Evaluation
from ..ros.link import SimLink
from ..ros.session import Session
from ..scoring.schedule import Schedule
from .plan import Plan, Workers
from .processes import Graph


class RemoteWorker:
    """A Ray actor: some sims of one machine, and their agents. Errors return as values, without Ray's tracebacks."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._graph: Graph | None = None

    def describe(self) -> Description | RunError:
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        self._graph = Graph(Plan(self._workers.nodes()))
        self._session = Session("cluster_worker")
        crew = self._workers.crew()
        self._links = [SimLink(self._session, s, crew.run_id, tuple(crew.helpers), crew.timeout_s) for s in crew.sims]
        try:
            while not all([link.ready() for link in self._links]):  # noqa: C419  (each has its own time limit)
                self._spin()
        except RunError as error:
            return error
        assert self._links[0].description is not None
        return self._links[0].description

    def exchange(self, requests: dict[int, ResetRequest]) -> tuple[int, Episode] | RunError:
        """Start these episodes, by sim, and return the first of all running ones to end."""
        try:
            for slot, request in requests.items():
                while not self._links[slot].ready():
                    self._spin()
                self._links[slot].start(request)
            while True:
                for slot, link in enumerate(self._links):
                    if link.busy and (episode := link.poll()):
                        return slot, episode
                self._spin()
        except RunError as error:
            return error

    def close(self) -> None:
        if self._graph:
            self._graph.close()
            self._session.close()

    def _spin(self) -> None:
        assert self._graph is not None
        self._graph.poll()
        self._session.spin(0.1)


class Cluster:
    def __init__(self, ray: Any, workers: Workers, asked: int | None, memory_gb: float, job: Evaluation) -> None:
        self._ray, self._workers, self._job = ray, workers, job
        resources = ray.cluster_resources()
        fitting = min(resources.get("CPU", 0), resources.get("memory", 0) / 1e9 / memory_gb)
        count = max(1, min(asked or int(fitting), int(fitting)))
        if asked and count < asked:
            say(f"Using {count} of --workers={asked}: the cluster has no more cores or memory.")
        # On GPUs, one actor for each, so that each holds the weights once.
        gpus = int(resources.get("GPU", 0)) if workers.share_policy else 0
        if workers.share_policy and not gpus:
            raise UsageError("The policy's device is a GPU, but the Ray cluster has none. Pass --policy.device=cpu.")
        actors = min(gpus, count) or count
        self._slots, self._serial = count // actors, 0
        cores = {"num_cpus": 1, "num_gpus": 1} if gpus else {"num_cpus": 1, "memory": int(memory_gb * 1e9)}
        self._actor_class = ray.remote(scheduling_strategy="SPREAD", **cores)(RemoteWorker)
        self._starting: dict[Any, Any] = {}  # Ray's reference to an answer -> its actor
        self._exchanging: dict[Any, Any] = {}
        self._running: dict[Any, dict[int, EpisodeKey]] = {}  # of each actor that is up
        self._schedule: Schedule | None = None
        self._lost_at_start = 0
        for _ in range(actors):
            self._spawn()

    def run(self) -> None:
        progress_at = time.monotonic()
        while not (self._schedule and self._schedule.done):
            if self._running:
                progress_at = time.monotonic()
            elif time.monotonic() - progress_at > self._workers.sim_timeout_s:
                raise RunError(f"Waited {self._workers.sim_timeout_s:g} s for Ray to start a worker.")
            for answer in self._ray.wait([*self._starting, *self._exchanging], timeout=0.5)[0]:
                self._receive(answer)
            self._dispatch()

    def close(self) -> None:
        idle = [actor for actor in self._running if actor not in self._exchanging.values()]
        if idle:
            self._ray.wait([actor.close.remote() for actor in idle], num_returns=len(idle), timeout=3)

    def _spawn(self) -> None:
        self._serial += 1
        workers = replace(self._workers, count=self._slots, run_id=f"{self._workers.run_id}_{self._serial}")
        actor = self._actor_class.remote(workers)
        self._starting[actor.describe.remote()] = actor

    def _receive(self, answer: Any) -> None:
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
                self._first, self._schedule = result, self._job.begin(result)
            if changed := differences(self._first.to_json(), result.to_json()):
                raise UsageError("The cluster's machines run different simulators:\n  " + "\n  ".join(changed))
            self._running[actor], self._lost_at_start = {}, 0
        else:
            slot, episode = result
            del self._running[actor][slot]
            self._job.settle((actor, slot), episode)

    def _lose(self, actor: Any, error: Exception) -> None:
        self._lost_at_start += actor not in self._running
        if self._lost_at_start > 2 + len(self._starting):
            raise RunError(f"Ray workers fail to start. Each machine needs this package and the benchmark.\n{error}")
        for slot, key in self._running.pop(actor, {}).items():
            self._job.settle((actor, slot), Episode("", key, Outcome.ERROR, error="Its Ray worker was lost"))
        self._ray.kill(actor)
        self._spawn()  # it waits in Ray's queue until a machine has room

    def _dispatch(self) -> None:
        for actor, running in self._running.items():
            if self._schedule is None or actor in self._exchanging.values():
                continue
            keys = {slot: self._schedule.take((actor, slot)) for slot in range(self._slots) if slot not in running}
            requests = {slot: self._job.request(key) for slot, key in keys.items() if key}
            running.update({slot: request.key for slot, request in requests.items()})
            if running:
                self._exchanging[actor.exchange.remote(requests)] = actor


def run_on_ray(address: str, workers: Workers, asked: int | None, memory_gb: float, options: EvalOptions) -> int:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise UsageError("--ray.address needs the 'ray' extra. In a checkout, run: pip install '.[ray]'") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except Exception as error:
        raise UsageError(f"Cannot reach Ray at {address}: {explain(error)}") from error
    job = Evaluation(options)
    try:
        cluster = Cluster(ray, workers, asked, memory_gb, job)
        cluster.run()
        cluster.close()
    except KeyboardInterrupt:
        say(f"Stopped. {job.leave()}")
        return INTERRUPTED
    except RunError as error:
        raise type(error)(f"{error}\n{job.leave()}".strip()) from error
    finally:
        ray.shutdown()
    job.finish()
    return 0
