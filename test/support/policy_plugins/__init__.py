"""Each of these policies differs from ACT in one way. lerobot finds a class by its config's module and name."""

import time
from dataclasses import dataclass, replace

import numpy as np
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
    base: str | None = None  # This file holds the backbone's weights.
    frozen: bool = True
    action_feature_names: list[str] | None = None


class BasedPolicy(ACTPolicy):
    """Loads its backbone from another file, and has one tensor that two layers share."""

    config_class, name = BasedConfig, "based"

    def __init__(self, config, **options):
        super().__init__(config, **options)
        if config.base:
            self.model.backbone.load_state_dict(load_file(config.base))
        self.model.backbone.requires_grad_(not config.frozen)
        self.twin = torch.nn.Linear(1, 1, bias=False)
        self.twin.weight = self.model.action_head.weight


@PreTrainedConfig.register_subclass("quirky")
@dataclass
class QuirkyConfig(ACTConfig):
    quirk: str = ""
    amount: float = 0.0
    compile_model: bool = False


class QuirkyPolicy(ACTPolicy):
    """Each quirk is a way to behave, or misbehave, in a batch."""

    config_class, name = QuirkyConfig, "quirky"

    def __init__(self, config, **options):
        super().__init__(config, **options)
        self.register_buffer("memory", torch.zeros(()), persistent=False)
        if config.compile_model:  # This compiler takes `amount` seconds.
            slowly = lambda graph, _: time.sleep(config.amount) or graph  # noqa: E731
            self.model.action_head.compile(backend=slowly)

    def predict_action_chunk(self, batch):
        actions, quirk = super().predict_action_chunk(batch), self.config.quirk
        rows, steps, width = actions.shape
        if quirk == "hungry":
            _ = [torch.empty(int(self.config.amount), dtype=torch.uint8) for _ in range(rows)]
        elif quirk == "slow":
            time.sleep(self.config.amount)
        noise = {
            "samples": lambda: torch.distributions.Normal(actions, 1.0).rsample(),
            "numpy": np.random.rand,
            "dropout": lambda: torch.nn.functional.dropout(actions),
            "steps_first": lambda: torch.randn(steps, rows, width).transpose(0, 1),
            "one_for_all": lambda: torch.randn(steps, width),
            "interleaved": lambda: torch.randn(steps * rows, width).view(steps, rows, width).transpose(0, 1),
            "mixes_rows": lambda: batch["observation.image"].mean() * 100,
            "single": lambda: batch["observation.state"][:, 0].item(),
            "remembers": lambda: self.memory.add_(1),
        }
        return actions + noise.get(quirk, float)()


@ProcessorStepRegistry.register("test_afterimage")
class AfterimageStep(ObservationProcessorStep):
    """Stands for an unknown processor step, which might mix each frame with the previous frame."""

    def observation(self, observation):
        return observation

    def transform_features(self, features):
        return features
