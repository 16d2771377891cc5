from lerobot.policies.act.modeling_act import ACTPolicy

from .configuration_remembering import RememberingConfig


class RememberingPolicy(ACTPolicy):
    config_class = RememberingConfig
    name = "remembering"

    def reset(self):
        super().reset()
        self.brightness = 0.0

    def select_action(self, batch):
        self.brightness += batch["observation.image"].mean()
        return super().select_action(batch) + self.brightness / 50
