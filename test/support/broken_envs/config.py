from dataclasses import dataclass

from lerobot.envs import EnvConfig
from reach_arm.config import ReachArmConfig


@EnvConfig.register_subclass("broken")
@dataclass
class BrokenConfig(ReachArmConfig):
    task: str | None = "Arm-v0"
    fault: str = ""
    instruction: str = "Touch the red ball."

    def sim_settings(self):
        options = {"gym_id": f"broken_envs/{self.task}", "gym_kwargs": {"fault": self.fault}}
        return {**super().sim_settings(), "kwargs": {**options, "instruction": self.instruction}}
