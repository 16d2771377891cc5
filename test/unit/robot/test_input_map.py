"""A map turns a device's inputs into the benchmark's actions."""

import numpy as np
import pytest
from descriptions import PUSHT_DESCRIPTION

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.core.system.files import shipped
from lerobot_sim_ros.core.system.reading import read_yaml
from lerobot_sim_ros.core.validation import validated
from lerobot_sim_ros.robot.input_map import InputMap, Rule


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("agent.z: {move: {a: 1}}", "agent.x, agent.y"),
        ("agent.x: {mvoe: {a: 1}}", "move"),
        ("agent.x: {move: 3}", "move must be 'key: value' lines, not 3"),
        ("agent.x: {move: {a: fast}}", "move.a must be a number"),
    ],
)
def test_a_bad_map_names_the_cause(content, expected, tmp_path):
    (tmp_path / "map.yaml").write_text(content)
    with pytest.raises(UsageError, match=expected):
        InputMap(tmp_path / "map.yaml", PUSHT_DESCRIPTION)


def test_a_leader_arm_is_renamed_and_scaled(tmp_path):
    (tmp_path / "map.yaml").write_text("agent.y: {set: {elbow.pos: 2}, offset: 256}")
    leader = InputMap(tmp_path / "map.yaml", PUSHT_DESCRIPTION)
    assert leader.action(np.float32([5, 5]), {"elbow.pos": -8}).tolist() == [5, 240]


@pytest.mark.parametrize(
    "name", ["joy.yaml", *(f"teleop/{x.name}" for x in sorted(shipped("config/teleop").iterdir()))]
)
def test_a_shipped_map_is_valid_as_it_stands(name):
    rules = read_yaml(shipped(f"config/{name}")).values()
    assert rules and [validated(Rule, rule) for rule in rules] == [Rule(**rule) for rule in rules]
