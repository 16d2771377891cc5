"""The plan that the program and the launch files share, and what decides its size."""

import re
import sys
from dataclasses import replace

import pytest
from harness import PUSHT, command, fresh_namespace, printed_plan, run
from ruamel.yaml import YAML

from lerobot_sim_ros.agents.kinds import CheckpointSpec, ExternalSpec, RandomSpec
from lerobot_sim_ros.core.errors import RunError, UsageError
from lerobot_sim_ros.core.records import EpisodeKey
from lerobot_sim_ros.core.spec import Conditions, Episodes, Outputs, Resources, RunSpec
from lerobot_sim_ros.jobs.schedule import Schedule
from lerobot_sim_ros.ros.node import RosNode
from lerobot_sim_ros.ros.nodes import evaluator
from lerobot_sim_ros.ros.parameters import to_parameters
from lerobot_sim_ros.runtime.capacity import Machine, fit_workers, spread
from lerobot_sim_ros.runtime.plan import NodeSpec, Plan, plan_eval


def nodes(agent, workers=1):
    plan = plan_eval(RunSpec(agents=(agent,), resources=Resources(workers)))
    assert [node.executable for node in plan.nodes if node.lead] == ["evaluator"]
    return [re.sub("run_[0-9a-f]{8}", "run_ID", f"{node.namespace}/{node.executable}") for node in plan.nodes]


def test_which_nodes_run_where():
    assert nodes(ExternalSpec()) == ["/sim/sim", "/sim/evaluator"]
    assert nodes(RandomSpec()) == ["/run_ID/sim", "/run_ID/policy", "/run_ID/evaluator"]
    assert sum(name.endswith("/policy") for name in nodes(CheckpointSpec(overrides={"device": "cpu"}), 3)) == 3
    assert sum(name.endswith("/policy") for name in nodes(CheckpointSpec(overrides={"device": "cuda"}), 3)) == 1


@pytest.mark.parametrize(
    "text",
    ["123", "48213e17", "0x1F", "nan", "off", "y", "~", "", "a: b, [c] #d 'e' \"f\" \\ $(g) é 🤖\nh:=i\x7f\x85\u2028 "],
)
@pytest.mark.parametrize("in_file", [False, True])
def test_text_reaches_a_node_as_text(text, in_file, tmp_path):
    spec = RunSpec(outputs=Outputs(text, fail_below=1e-7), resources=Resources(ray_address=text))
    spec = replace(spec, conditions=Conditions((0.0, 50.0)), episodes=Episodes(shard=(1, 2)))
    config = evaluator.Config(spec, provenance={"note": text})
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


def test_workers_come_from_cores_and_are_lowered_to_what_fits():
    roomy = {"cores": 8, "memory_gb": 64, "participants": 100, "segments": 1000}
    assert fit_workers(None, Machine(**roomy), 2, 1.0, None) == (8, "")
    for scarce, count, reason in (
        ({"memory_gb": 7}, 2, "memory"),
        ({"segments": 7}, 3, "/dev/shm"),
        ({"participants": 12}, 5, "ROS_DOMAIN_ID"),
    ):
        fitted, message = fit_workers(16, Machine(**roomy | scarce), 2, 3.0, None)
        assert fitted == count and reason in message
    with pytest.raises(UsageError, match="ROS_DOMAIN_ID"):
        fit_workers(1, Machine(**roomy | {"participants": 2}), 2, 1.0, None)


def test_a_clusters_workers_are_spread_within_each_machines_room():
    assert spread({"large": 32, "small": 2, "none": 0}, 10) == {"large": 8, "small": 2}
    assert spread({"large": 32, "small": 2}, 96) == {"large": 32, "small": 2}


def test_workers_stay_on_a_task_and_an_error_is_retried_twice():
    schedule = Schedule(EpisodeKey("suite", task, index, index) for task in range(3) for index in range(2))
    taken = []
    for _ in range(3):
        taken.append([schedule.take(worker).task_id for worker in "ab"])
        for worker in "ab":
            schedule.finish(worker)
    assert taken == [[0, 1], [0, 1], [2, 2]] and schedule.done
    schedule.add(key := EpisodeKey("suite", 0, 9, 9))
    for _ in range(2):
        assert schedule.take("a") == key
        schedule.fail("a", "it broke")
    schedule.take("a")
    with pytest.raises(RunError, match="it broke"):
        schedule.fail("a", "it broke")
