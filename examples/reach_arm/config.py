"""Defines the benchmark's lerobot env config, which declares everything that a dataset or a checkpoint relies on."""

from dataclasses import dataclass
from typing import Any, ClassVar

from lerobot.envs import EnvConfig

JOINTS = ("yaw.pos", "shoulder.pos", "elbow.pos")  # The order of the state and of the action.


@EnvConfig.register_subclass("reach_arm")
@dataclass
class ReachArmConfig(EnvConfig):
    task: str | None = "Reach-v0"
    observation_height: int = 96
    observation_width: int = 128
    expert: ClassVar[str] = "reach_arm.expert:make_expert"

    def sim_settings(self) -> dict[str, Any]:
        return {
            "type": "gym",
            "task": self.task,
            "fps": 20,
            "control_mode": "position",
            "semantics": "reach-arm-position-v1",
            "robot_type": "reach_arm",
            "state_names": JOINTS,
            "action_names": JOINTS,
            "kwargs": {
                "gym_id": f"reach_arm/{self.task}",
                "gym_kwargs": {"height": self.observation_height, "width": self.observation_width},
                "instruction": "Touch the red ball.",
            },
        }
