"""Policy plugins that differ from ACT in one way each. lerobot finds a class by its config's module and name."""

from dataclasses import dataclass, replace

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.processor import ObservationProcessorStep, ProcessorStepRegistry
from safetensors.torch import load_file


@PreTrainedConfig.register_subclass("declaring")
@dataclass
class DeclaringConfig(ACTConfig):
    current_observation_only: bool = True
    resizes: bool = False


class DeclaringPolicy(ACTPolicy):
    config_class, name = DeclaringConfig, "declaring"

    def chunk_inference_spec(self):
        return replace(super().chunk_inference_spec(), current_observation_only=self.config.current_observation_only)

    def validate_chunk_input_features(self, features):
        if not self.config.resizes:
            super().validate_chunk_input_features(features)


@PreTrainedConfig.register_subclass("based")
@dataclass
class BasedConfig(ACTConfig):
    base: str | None = None  # a file with the backbone's weights
    frozen: bool = True
    action_feature_names: list[str] | None = None


class BasedPolicy(ACTPolicy):
    """It loads its backbone by name, and one tensor stands in two places."""

    config_class, name = BasedConfig, "based"

    def __init__(self, config, **options):
        super().__init__(config, **options)
        if config.base:
            self.model.backbone.load_state_dict(load_file(config.base))
        self.model.backbone.requires_grad_(not config.frozen)
        self.twin = torch.nn.Linear(1, 1, bias=False)
        self.twin.weight = self.model.action_head.weight


@ProcessorStepRegistry.register("test_afterimage")
class AfterimageStep(ObservationProcessorStep):
    """It could mix each frame with the one before, and nothing would say so."""

    def observation(self, observation):
        return observation

    def transform_features(self, features):
        return features
