"""The plan that the program and the launch files share, and what decides its size."""

import json
import re
from dataclasses import replace

import pytest

from lerobot_sim_ros.agents.checkpoint.spec import CheckpointSpec
from lerobot_sim_ros.agents.kinds import ExternalKind, RandomKind
from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.errors import BatchRefused, UsageError
from lerobot_sim_ros.core.run.spec import BenchmarkSpec, Episodes, Resources, RunSpec
from lerobot_sim_ros.runtime.capacity import Demand, Machine, spread
from lerobot_sim_ros.runtime.plan import plan_eval

ROOMY = {"cores": 8, "memory_gb": 64, "participants": 100, "segments": 1000}
ON_CPU, ON_GPU = (CheckpointSpec(overrides={"device": name}, torch_threads=8) for name in ("cpu", "cuda"))
SIMULATORS = {
    "pusht": Benchmark("pusht", {"type": "gym", "kwargs": {"gym_id": "gym_pusht/PushT-v0"}}),
    "libero": Benchmark("libero", {"type": "libero", "kwargs": {}}),
}


def spec_of(agent, name="libero", workers=None, n_episodes=500):
    benchmark, episodes = BenchmarkSpec(SIMULATORS[name]), Episodes(n_episodes)
    return RunSpec(benchmark, (agent,), episodes=episodes, resources=Resources(workers))


def plan_for(agent, name="libero", workers=None, **machine):
    spec = spec_of(agent, name, workers)
    return plan_eval(Demand(spec).fit(Machine(**ROOMY | machine))[0].applied_to(spec))


def nodes(plan):
    assert [node.executable for node in plan.nodes if node.lead] == ["evaluator"]
    return [re.sub("run_[0-9a-f]{8}", "run_ID", f"{node.namespace}/{node.executable}") for node in plan.nodes]


def counts(plan):
    return [sum(node.executable == name for node in plan.nodes) for name in ("sim", "policy")]


def test_which_nodes_run_where():
    assert nodes(plan_for(ExternalKind())) == ["/sim/sim", "/sim/evaluator"]
    assert nodes(plan_for(RandomKind(), workers=1)) == ["/run_ID/sim", "/run_ID/policy", "/run_ID/evaluator"]
    assert counts(plan_for(RandomKind())) == [8, 8]
    assert counts(plan_for(ON_CPU)) == counts(plan_for(ON_GPU)) == [8, 1]


def test_inferences_at_once_fill_the_physical_cores_and_no_more():
    def lanes(threads, **machine):
        plan = plan_for(replace(ON_CPU, torch_threads=threads), **machine)
        return next(node.parameters["lanes"] for node in plan.nodes if node.executable == "policy")

    assert [lanes(threads) for threads in (16, 8, 3, 1)] == [1, 1, 2, 8]
    assert lanes(4, threads_in_a_core=2) == 1


def test_two_batches_take_turns_and_light_sims_share_processes():
    assert counts(plan_for(ON_GPU.with_batch(8, False))) == [16, 1]
    assert counts(plan_for(ON_GPU.with_batch(8, False), workers=2)) == [8, 1]
    assert counts(plan_for(ON_GPU.with_batch(64, False), "pusht")) == [8, 1]
    assert counts(plan_for(ON_GPU.with_batch(64, False), "pusht", segments=7)) == [5, 1]


def test_each_visible_gpu_gets_one_policy_node_with_whole_batches():
    plan = plan_for(replace(ON_GPU, gpus=2, batch_size=4), "pusht")
    policies = [node.parameters for node in plan.nodes if node.executable == "policy"]
    assert [json.loads(node["options"])["overrides"]["device"] for node in policies] == ["cuda:0", "cuda:1"]
    numbers = [[int(name.rpartition("_")[2]) for name in json.loads(node["sims"])] for node in policies]
    assert numbers == [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]
    assert json.loads(plan.nodes[-1].parameters["agent_settings"])["agent"]["overrides"] == {"device": "cuda"}


@pytest.mark.parametrize(
    ("scarce", "workers", "rows", "reason"),
    [({"memory_gb": 7}, 2, 2, "memory"), ({"segments": 7}, 3, 5, "/dev/shm"), ({"participants": 12}, 5, 10, "DOMAIN")],
)
def test_workers_are_lowered_to_what_fits_and_a_batch_that_does_not_says_what_would(scarce, workers, rows, reason):
    machine = Machine(**ROOMY | scarce)
    layout, message = Demand(spec_of(RandomKind(), workers=16)).fit(machine)
    assert layout.workers == workers and reason in message
    with pytest.raises(BatchRefused, match=f"{reason}.*Pass --eval.batch_size={rows}") as refusal:
        Demand(spec_of(ON_GPU.with_batch(16, False))).fit(machine)
    assert Demand(spec_of(ON_GPU.with_batch(refusal.value.fits, False))).fit(machine)[0].workers == rows


def test_a_full_domain_is_refused():
    with pytest.raises(UsageError, match="ROS_DOMAIN_ID"):
        Demand(spec_of(RandomKind())).fit(Machine(**ROOMY | {"participants": 2}))


def test_a_clusters_workers_are_spread_within_each_machines_room():
    assert spread({"large": 32, "small": 2, "none": 0}, 10) == {"large": 8, "small": 2}
    assert spread({"large": 32, "small": 2}, 96) == {"large": 32, "small": 2}
