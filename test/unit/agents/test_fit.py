"""A policy or a device must have the benchmark's units, joint order and fps."""

import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from checkpoint_tools import change_tensors, first_chunk, resolved
from descriptions import described, description

from lerobot_sim_ros.agents import teleop
from lerobot_sim_ros.agents.checkpoint.training_data import rate_problem
from lerobot_sim_ros.agents.kinds import TeleopSpec
from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep
from lerobot_sim_ros.core.errors import Refused

KEY = EpisodeKey("any", 0, 0, 0)
JOINTS = ("pan.pos", "lift.pos", "elbow.pos", "gripper.pos")
RADIANS, DEGREES = description("position", JOINTS, -1.75, 1.75), description("position", JOINTS, -180, 180)


@pytest.fixture
def act(checkpoint, tmp_path):
    """Return a copy of the small ACT that lies inside a training run."""
    return shutil.copytree(checkpoint("pusht"), tmp_path / "train/checkpoints/1/pretrained_model")


def scale_statistics(folder, name, factor):
    change_tensors(folder, "policy_*.safetensors", lambda x: {k: x[k] * (factor if name in k else 1) for k in x})


def test_a_checkpoint_in_other_units_is_refused_by_its_actions(act):
    scale_statistics(act, "action", 57.3)
    with pytest.raises(Refused, match=r"(?s)agent\.x is .* with bounds of 0 to 512.*--allow=units"):
        first_chunk(act)
    assert first_chunk(act, "--allow=units")


def test_a_checkpoint_in_other_units_is_refused_by_the_start_state(act):
    def first_decision():
        (agent,) = resolved(act).make_for_batches(described("pusht"), 1, 1)
        start = TimeStep({STATE: np.float32([200, 300])}, {"observation.image": np.zeros((96, 96, 3), np.uint8)})
        agent.reset([KEY])
        return agent.act([Observation("an episode", KEY, 0, start)])

    assert first_decision()
    scale_statistics(act, "observation.state", 1 / 512)
    with pytest.raises(Refused, match=r"starts far outside.*agent\.x is 200"):
        first_decision()


@pytest.mark.parametrize(
    ("names", "fps", "allowance"),
    [(["agent.y", "agent.x"], 10, "joint_order"), ({"motors": ["agent.y", "b"]}, 10, "joint_order"), (None, 30, "fps")],
)
def test_the_training_data_tells_the_joint_order_and_the_fps(names, fps, allowance, act, tmp_path):
    (tmp_path / "data/meta").mkdir(parents=True)
    (act / "train_config.json").write_text(json.dumps({"dataset": {"repo_id": "me/data", "root": "data"}}))
    info = tmp_path / "data/meta/info.json"
    info.write_text(json.dumps({"fps": 10, "features": {STATE: {"names": ["motor_0", "motor_1"]}}}))
    expected = first_chunk(act)
    info.write_text(json.dumps({"fps": fps, "features": {STATE: {"names": names}}}))
    with pytest.raises(Refused, match=f"--allow={allowance}"):
        first_chunk(act)
    assert first_chunk(act, f"--allow={allowance}") == expected


def test_liberos_published_datasets_fit_although_they_say_10_fps():
    assert not rate_problem(described("libero"), {"fps": 10}) and rate_problem(described("libero"), {"fps": 30})


@pytest.mark.parametrize(
    ("benchmark", "pose", "sent", "rule", "fits"),
    [
        (RADIANS, 0, 40, "", False),
        (RADIANS, 0, 40, "1", False),  # Clipping to the bounds would hide the wrong units.
        (RADIANS, 0, 40, "0.0175", True),
        (DEGREES, 90, 1.5, "", False),
        (DEGREES, 90, 80, "", True),
    ],
)
def test_a_teleoperators_units(benchmark, pose, sent, rule, fits, tmp_path, monkeypatch):
    leader = Mock(
        ["connect", "is_connected", "get_action"], action_features={}, get_action=lambda: dict.fromkeys(JOINTS, sent)
    )
    monkeypatch.setattr(teleop, "make_teleoperator_from_config", lambda _: leader)
    monkeypatch.setattr(teleop, "teleoperator_config", lambda _: None)
    (tmp_path / "map.yaml").write_text(f"pan.pos: {{set: {{pan.pos: {rule}}}}}")
    spec = TeleopSpec({"type": "leader"}, [], rule and str(tmp_path / "map.yaml"))
    start = Observation("", KEY, 0, TimeStep({STATE: np.full(4, pose, np.float32)}))
    if not fits:
        with pytest.raises(Refused, match="The teleoperator sends"):
            teleop.TeleopAgent(spec, benchmark).act(start)
    action = teleop.TeleopAgent(replace(spec, allow=[] if fits else ["units"]), benchmark).act(start).actions
    assert action[0, 0] == pytest.approx(min(sent * float(rule or 1), 1.75 if rule else np.inf))


def test_a_map_must_name_inputs_that_the_teleoperator_declares_or_sends(tmp_path, monkeypatch):
    declared = {"dtype": "float32", "names": {"delta_x": 0}}
    device = Mock(["connect", "is_connected"], action_features=declared, get_action=lambda: {"delta_y": 0.0})
    monkeypatch.setattr(teleop, "make_teleoperator_from_config", lambda _: device)
    monkeypatch.setattr(teleop, "teleoperator_config", lambda _: None)

    def act(rule):
        (tmp_path / "map.yaml").write_text(f"pan.pos: {rule}")
        agent = teleop.TeleopAgent(TeleopSpec({"type": "leader"}, [], str(tmp_path / "map.yaml")), RADIANS)
        return agent.act(Observation("", KEY, 0, TimeStep({STATE: np.ones(4, np.float32)})))

    assert act("{move: {delta_x: 1}, latch: {delta_y=2: 1}}").actions.tolist() == [[1] * 4]
    with pytest.raises(Refused, match="'delta_xx', but the teleoperator has: delta_x, delta_y"):
        act("{move: {delta_xx: 1}}")
