from dataclasses import dataclass

from lerobot.envs import EnvConfig


@EnvConfig.register_subclass("lottery")
@dataclass
class LotteryConfig(EnvConfig):
    task: str | None = "Draw-v0"

    def sim_settings(self):
        names = {"state_names": ["x", "y"], "action_names": ["x", "y"]}
        return {"type": "gym", "task": self.task, "fps": 10, **names, "kwargs": {"gym_id": f"lottery/{self.task}"}}
