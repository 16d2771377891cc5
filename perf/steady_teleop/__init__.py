"""Defines a teleoperator that always gives the same action, because `lerobot-record` needs a teleoperator."""

from dataclasses import dataclass, field
from typing import Any

from lerobot.teleoperators import Teleoperator, TeleoperatorConfig


@TeleoperatorConfig.register_subclass("steady")
@dataclass
class SteadyConfig(TeleoperatorConfig):
    action: dict[str, float] = field(default_factory=dict)


class Steady(Teleoperator):
    config_class, name = SteadyConfig, "steady"
    is_connected = is_calibrated = True

    def __init__(self, config: SteadyConfig) -> None:
        super().__init__(config)
        self.config = config

    @property
    def action_features(self) -> dict[str, type]:
        return dict.fromkeys(self.config.action, float)

    @property
    def feedback_features(self) -> dict[str, type]:
        return {}

    def get_action(self) -> dict[str, float]:
        return dict(self.config.action)

    def connect(self, *_: Any) -> None:
        """Do nothing, because there is no device."""

    calibrate = configure = send_feedback = disconnect = connect
