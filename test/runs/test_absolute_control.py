"""Under `--env.control_mode=absolute`, an action of LIBERO is a pose for the hand, and not a step."""

import numpy as np
import pytest
from descriptions import simulator_of
from harness import elsewhere
from scipy.spatial.transform import Rotation

from lerobot_sim_ros.core.episode.conventions import EEF_POSITION, EEF_ROTATION, hold_action
from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.records import EpisodeKey
from lerobot_sim_ros.core.episode.units import episode_problem

pytestmark = pytest.mark.xdist_group("absolute_control")
SHIFT = np.float32([0.05, 0, -0.05, 0, 0, 0, 0])


def _hold_and_then_move():
    scene = {"task": "libero_goal", "task_ids": "[0]", "observation_height": "64", "observation_width": "64"}
    with simulator_of(type="libero", control_mode="absolute", **scene) as simulator:
        steps = [simulator.reset(EpisodeKey("libero_goal", 0, 0, 1000), False)]
        still = hold_action(simulator.description, None, steps[0])
        actions = [still] * 40 + [still + SHIFT] * 30
        steps += [simulator.step(action, False) for action in actions]
        return simulator.description, actions, [step.vectors[STATE] for step in steps]


@pytest.fixture(scope="module")
def episode():
    """Return the description, the actions and the states of an episode that holds for 40 steps and then moves."""
    return elsewhere(_hold_and_then_move)


def test_the_hand_goes_to_the_commanded_position_and_stays_there(episode):
    description, actions, states = episode
    assert description.control_mode == "eef_pose"
    assert description.action.names == (*EEF_POSITION, *EEF_ROTATION, "gripper.command")
    assert states[40][:3] == pytest.approx(states[0][:3], abs=0.01)
    assert states[60][:3] == pytest.approx(states[0][:3] + SHIFT[:3], abs=0.01)
    assert states[70][:3] == pytest.approx(states[60][:3], abs=0.002)
    # The declared bounds are -1 to 1, which a real pose exceeds. That must not be taken for wrong units.
    assert abs(actions[0]).max() > 2 and not episode_problem(description, actions, {STATE: states[0]})


def test_holding_still_at_step_0_does_not_turn_the_hand(episode):
    """LIBERO reports the rotation of the hand's body, but its controller aims a frame that is turned by 90°."""
    _, _, states = episode
    turn = Rotation.from_rotvec(states[0][3:6]).inv() * Rotation.from_rotvec(states[40][3:6])
    assert np.degrees(turn.magnitude()) < 5
