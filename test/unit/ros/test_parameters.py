"""A node's settings reach it unchanged as ROS parameters."""

from dataclasses import replace

import pytest
from harness import PUSHT, STORED, fresh_namespace
from ruamel.yaml import YAML

from lerobot_sim_ros.cli.flags.commands import EVAL, RECORD
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval, resolve_record
from lerobot_sim_ros.core.run.provenance import Provenance
from lerobot_sim_ros.core.run.spec import Conditions, Episodes, Outputs, Resources, RunSpec
from lerobot_sim_ros.ros.node import RosNode
from lerobot_sim_ros.ros.nodes import bag_writer, director, evaluator, recorder, sim
from lerobot_sim_ros.ros.parameters import from_parameters, to_parameters
from lerobot_sim_ros.runtime.capacity import Demand, Machine
from lerobot_sim_ros.runtime.plan import NodeSpec, Plan, plan_eval, plan_record

NODES = {"bag_writer": bag_writer, "recorder": recorder, "sim": sim}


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


def test_the_nodes_that_users_start_by_hand_take_every_parameter_that_0_1_0_printed():
    """The evaluator, the director and the policy node have had other parameter names since then."""
    configs = {}
    for name, section in YAML(typ="safe").load(STORED / "parameters_0.1.0.yaml").items():
        if module := NODES.get(name.split("/")[-1]):
            given = dict(section["ros__parameters"])
            configs[name] = from_parameters(module.Config, lambda key, left=given: left.pop(key, None))
            assert not given and to_parameters(configs[name]).keys() >= section["ros__parameters"].keys()
    alone = configs["/alone/sim"].run
    assert (alone.benchmark.realtime, alone.benchmark.speed, alone.resources.timeout_s) == (True, 2, 3600)
    assert len(configs) == 5


def received_by_lead(spec, planner, module):
    """Return the run as the lead node of its plan reads it from its parameters."""
    layout, _ = Demand(spec).fit(Machine(cores=2, memory_gb=64, participants=100, segments=1000))
    (lead,) = (node for node in planner(layout.applied_to(spec)).nodes if node.lead)
    return from_parameters(module.Config, lead.parameters.get).run


def test_the_evaluator_gets_the_settings_that_decide_a_score():
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--seed=7", "--eval.max_episode_steps=5"]
    spec = resolve_eval(parse(EVAL, [*flags, "--sim.latency_ms=0,50", "--bag=full"]))
    scored = received_by_lead(spec, plan_eval, evaluator)
    assert scored.stored_settings() == {
        **{"n_episodes": 2, "seed": 7, "max_episode_steps": 5, "latencies_ms": (0, 50)},
        **{"speed": 1, "full_bag": True, "conditions": ("nominal",), "stop_early": False},
        **{"inferences": ("sync",), "queue_threshold": None, "rtc": {}},
    }


@pytest.mark.parametrize(("flags", "seed"), [([], 1_000_000), (["--seed=1000"], 1000)])
def test_the_director_gets_the_seed_of_an_evaluation_although_its_own_default_is_another(flags, seed, tmp_path):
    """A parameter is left out if it has its default, and 1000 is the default of every other node."""
    flags = [*flags, "--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/push", "--sim.latency_ms=20"]
    spec = resolve_record(parse(RECORD, [*flags, "--dataset.num_episodes=3", f"--dataset.root={tmp_path}"]))
    recorded = received_by_lead(spec, plan_record, director)
    assert (recorded.outputs.recording.total, recorded.conditions.latencies_ms) == (3, (20,))
    assert recorded.episodes.seed == seed
