"""The plan that the program and the launch files share, and what decides its size."""

import json
import re
import sys
from dataclasses import replace

import pytest
from harness import PUSHT, command, fresh_namespace, printed_plan, run
from ruamel.yaml import YAML

from lerobot_sim_ros.agents.checkpoint.spec import CheckpointSpec
from lerobot_sim_ros.agents.kinds import ExternalKind, RandomKind
from lerobot_sim_ros.core.benchmark import Benchmark
from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.core.errors import BatchRefused, RunError, UsageError
from lerobot_sim_ros.core.run.provenance import Provenance
from lerobot_sim_ros.core.run.spec import BenchmarkSpec, Conditions, Episodes, Outputs, Resources, RunSpec
from lerobot_sim_ros.jobs.dispatch.schedule import Schedule
from lerobot_sim_ros.ros.node import RosNode
from lerobot_sim_ros.ros.nodes import evaluator
from lerobot_sim_ros.ros.parameters import to_parameters
from lerobot_sim_ros.runtime.capacity import Demand, Machine, spread
from lerobot_sim_ros.runtime.plan import NodeSpec, Plan, plan_eval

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
    assert [json.loads(node["agent.options"])["overrides"]["device"] for node in policies] == ["cuda:0", "cuda:1"]
    numbers = [[int(name.rpartition("_")[2]) for name in json.loads(node["sims"])] for node in policies]
    assert numbers == [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]
    assert json.loads(plan.nodes[-1].parameters["agent_settings"])["agent"]["overrides"] == {"device": "cuda"}


@pytest.mark.parametrize(
    "text",
    ["123", "48213e17", "0x1F", "nan", "off", "y", "~", "", "a: b, [c] #d 'e' \"f\" \\ $(g) é 🤖\nh:=i\x7f\x85\u2028 "],
)
@pytest.mark.parametrize("in_file", [False, True])
def test_text_reaches_a_node_as_text(text, in_file, tmp_path):
    spec = RunSpec(outputs=Outputs(text, fail_below=1e-7), resources=Resources(ray_address=text))
    spec = replace(spec, conditions=Conditions((0.0, 50.0)), episodes=Episodes(shard=(1, 2)))
    config = evaluator.Config(spec, provenance=Provenance(details={"note": text}))
    node = NodeSpec("evaluator", fresh_namespace(), to_parameters(config))
    (tmp_path / "plan.yaml").write_text(Plan([node]).parameter_file())
    from_file = [*node.arguments()[:3], "--params-file", str(tmp_path / "plan.yaml")]
    session = RosNode("evaluator", from_file if in_file else node.arguments())
    try:
        assert session.config(evaluator.Config) == config
    finally:
        session.close()


def test_a_node_runs_alone_from_the_printed_plan_and_a_second_sim_is_refused(tmp_path):
    namespace = fresh_namespace()
    (tmp_path / "sim.yaml").write_text(printed_plan("sim", *PUSHT, f"--namespace={namespace}"))
    assert list(YAML().load(tmp_path / "sim.yaml")) == [f"{namespace}/sim"]
    executable = f"{sys.prefix}/lib/lerobot_sim_ros/sim"  # what `ros2 run` starts
    arguments = ["--ros-args", "-r", f"__ns:={namespace}", "--params-file", tmp_path / "sim.yaml"]
    sim = command(sys.executable, executable, *arguments)
    sim.until(lambda: "pusht is up" in sim.output)
    with open(f"/proc/{sim.pid}/maps") as libraries:
        assert "libtorch" not in libraries.read()
    flags = [*PUSHT, "--agent=external", f"--namespace={namespace}", f"--output_dir={tmp_path / 'out'}"]
    assert "already running" in run("eval", *flags, code=2)


@pytest.mark.parametrize(
    ("scarce", "workers", "rows", "reason"),
    [({"memory_gb": 7}, 2, 2, "memory"), ({"segments": 7}, 3, 5, "/dev/shm"), ({"participants": 12}, 5, 10, "DOMAIN")],
)
def test_workers_are_lowered_to_what_fits_and_a_batch_that_does_not_says_what_would(scarce, workers, rows, reason):
    machine = Machine(**ROOMY | scarce)
    layout, message = Demand(spec_of(RandomKind(), workers=16)).fit(machine)
    assert layout.workers == workers and reason in message
    with pytest.raises(BatchRefused, match=f"{reason}.*--eval.batch_size={rows} does") as refusal:
        Demand(spec_of(ON_GPU.with_batch(16, False))).fit(machine)
    assert Demand(spec_of(ON_GPU.with_batch(refusal.value.fits, False))).fit(machine)[0].workers == rows


def test_a_full_domain_is_refused():
    with pytest.raises(UsageError, match="ROS_DOMAIN_ID"):
        Demand(spec_of(RandomKind())).fit(Machine(**ROOMY | {"participants": 2}))


def test_a_clusters_workers_are_spread_within_each_machines_room():
    assert spread({"large": 32, "small": 2, "none": 0}, 10) == {"large": 8, "small": 2}
    assert spread({"large": 32, "small": 2}, 96) == {"large": 32, "small": 2}


def test_workers_stay_on_a_task_and_an_error_is_retried_twice():
    schedule = Schedule(EpisodeKey("suite", task, index, index) for task in range(3) for index in range(2))
    taken = []
    for _ in range(3):
        keys = [key for worker in "ab" for key in schedule.take(worker)]
        taken.append([key.task_id for key in keys])
        for key in keys:
            schedule.finish(key)
    assert taken == [[0, 1], [0, 1], [2, 2]] and schedule.done
    schedule.add(key := EpisodeKey("suite", 0, 9, 9))
    for _ in range(2):
        assert schedule.take("a") == [key]
        schedule.fail(key, "it broke")
    schedule.take("a")
    with pytest.raises(RunError, match="it broke"):
        schedule.fail(key, "it broke")


def test_a_batch_has_one_task_one_latency_and_one_episode_for_each_row():
    keys = [EpisodeKey("suite", 0, index, index, latency) for latency in (0, 50) for index in range(6)]
    schedule = Schedule(keys, batch_size=4)
    assert schedule.take("a") == keys[:4]
    schedule.fail(keys[2], "it broke")
    assert schedule.take("b") == []  # not while the first batch may give more back
    for key in (keys[0], keys[1], keys[3]):
        schedule.finish(key)
    assert [schedule.take(worker) for worker in "abc"] == [[keys[4], keys[5], keys[2]], keys[6:10], keys[10:]]
