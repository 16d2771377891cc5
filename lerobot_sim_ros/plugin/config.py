"""The env config of a running sim node."""

import sys
from dataclasses import dataclass

from lerobot.envs import EnvConfig

from ..core.settings import Json
from . import integration

# lerobot finds an integration by this module name, and has no other way to register one.
sys.modules["lerobot.sim.integrations.ros"] = integration


@EnvConfig.register_subclass("ros")
@dataclass
class RosEnvConfig(EnvConfig):
    """`task` picks among the sim's suites; by default all. fps, names and robot_type come from the sim."""

    namespace: str = "/sim"
    timeout_s: float = 120.0

    def sim_settings(self) -> Json:
        """For lerobot, which passes `kwargs` on to the integration."""
        options = {"namespace": self.namespace, "timeout_s": self.timeout_s}
        return {"type": "ros", "task": self.task or "", "kwargs": options}
