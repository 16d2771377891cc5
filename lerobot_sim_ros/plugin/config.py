"""Registers the env config that `--env.type=ros` selects in lerobot's programs."""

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
    """Configures a lerobot env that connects to the running sim node in `namespace`.

    `task` selects among the sim's task suites, and defaults to all of them. The fps, the state and action names and the
    robot type come from the sim.
    """

    namespace: str = "/sim"
    timeout_s: float = 120.0

    def sim_settings(self) -> Json:
        """Return the settings that tell lerobot how to reach the sim node.

        lerobot passes the entry `kwargs` to the functions in `integration.py`.
        """
        options = {"namespace": self.namespace, "timeout_s": self.timeout_s}
        return {"type": "ros", "task": self.task or "", "kwargs": options}
