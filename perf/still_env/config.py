from dataclasses import dataclass

from lerobot.envs import EnvConfig


@EnvConfig.register_subclass("still")
@dataclass
class StillConfig(EnvConfig):
    task: str | None = "Still-v0"
