"""A node's settings reach it unchanged as ROS parameters."""

from dataclasses import replace

import pytest
from harness import STORED, fresh_namespace
from ruamel.yaml import YAML

from lerobot_sim_ros.core.run.provenance import Provenance
from lerobot_sim_ros.core.run.spec import Conditions, Episodes, Outputs, Resources, RunSpec
from lerobot_sim_ros.ros.node import RosNode
from lerobot_sim_ros.ros.nodes import bag_writer, director, evaluator, policy, recorder, sim
from lerobot_sim_ros.ros.parameters import from_parameters, to_parameters
from lerobot_sim_ros.runtime.plan import NodeSpec, Plan

NODES = {
    module.__name__.rpartition(".")[2]: module for module in (bag_writer, director, evaluator, policy, recorder, sim)
}


def test_the_nodes_take_every_parameter_that_0_1_0_printed():
    configs = {}
    for name, section in YAML(typ="safe").load(STORED / "parameters_0.1.0.yaml").items():
        given = dict(section["ros__parameters"])
        configs[name] = from_parameters(NODES[name.split("/")[-1]].Config, lambda key, left=given: left.pop(key, None))
        assert not given and to_parameters(configs[name]).keys() >= section["ros__parameters"].keys()
    scored, alone, recorded = (configs[name].run for name in ("/eval/evaluator", "/alone/sim", "/record/director"))
    assert scored.stored_settings() == {
        **{"n_episodes": 2, "seed": 7, "max_episode_steps": 5, "latencies_ms": (0, 50)},
        **{"speed": 1, "full_bag": True, "conditions": ("nominal",), "stop_early": False},
        **{"inferences": ("sync",), "queue_threshold": None, "rtc": {}},
    }
    assert (alone.benchmark.realtime, alone.benchmark.speed, alone.resources.timeout_s) == (True, 2, 3600)
    assert (recorded.outputs.recording.total, recorded.conditions.latencies_ms) == (3, (20,))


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
