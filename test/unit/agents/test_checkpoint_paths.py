"""`--policy.path` may name several checkpoints, and each gets a short name."""

from pathlib import Path

import pytest
from harness import (
    run_here,
)

import lerobot_sim_ros as api
from lerobot_sim_ros.agents.checkpoint.paths import checkpoint_paths, short_names, training_runs


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["t/checkpoints/010/pretrained_model", "t/checkpoints/020/pretrained_model"], ["010", "020"]),
        (["a/checkpoints/last/pretrained_model", "b/checkpoints/last/pretrained_model"], ["a", "b"]),
        (["a/c/1", "a/c/2", "b/c/1"], ["a/c/1", "a/c/2", "b/c/1"]),
        (["me/act", "you/act", "you/pi0"], ["me/act", "you/act", "you/pi0"]),
        (["me/act"], [""]),
    ],
)
def test_agents_are_named_by_what_tells_them_apart(paths, names):
    assert short_names(paths) == names


def test_checkpoints_of_two_training_runs_are_not_one_curve():
    folders = [Path(run, "checkpoints", step, "pretrained_model") for run, step in ("a1", "a2", "b3")]
    assert training_runs(folders) == ["a", "a", "b"] and training_runs(folders[:2]) == ["", ""]


def test_a_list_may_hold_training_runs_and_names_each_folder_once(train):
    steps = [str(train / "checkpoints" / step / "pretrained_model") for step in ("999", "1000")]
    found = checkpoint_paths(f'["{train}", 000100, {train}/checkpoints/last]')
    assert list(found.items()) == [*((step, True) for step in steps), ("000100", False)]
    assert list(checkpoint_paths("me/a, me/b")) == ["me/a", "me/b"]
    with pytest.raises(api.UsageError, match="is not a list"):
        checkpoint_paths("[a, [b]]")
    assert "one agent" in run_here(
        "record", "--robot.env.type=pusht", f"--policy.path={train}", "--dataset.repo_id=a/b", code=2
    )
