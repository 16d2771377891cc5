"""A preset file that is wrong is refused with the cause."""

import pytest

from lerobot_sim_ros.agents.servers.preset import find_preset
from lerobot_sim_ros.core.errors import UsageError


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("input: {}", "Did you mean inputs"),
        ("inputs: {a: {form: task, size: [1, 1]}}", "no 'from'"),
        ("inputs: {a: {from: task, size: 224}}", r"inputs\.a\.size must be"),
        ("inputs: {a: {from: task, size: [0, 9999]}}", "from 1 to 4,096"),
        ("inputs: {a: {from: task, layout: CHW}}", "layout must be hwc or chw, not 'CHW'"),
        ("inputs: &a {a: *a}", "deep|must hold"),
        ("inputs: {a: 1}", r"inputs\.a must be 'key: value' lines"),
        ("replan_steps: true", "must be a whole number"),
        ("gripper: {scale: .nan}", "must be a number"),
        ("env: {task_ids: [1]}", "env.task_ids must be"),
        ("#" * 100_001, "too large"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_preset_names_the_cause(content, cause, tmp_path):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(UsageError, match=cause):
        find_preset(str(tmp_path / "bad.yaml"), "openpi", "pusht")
