"""Creates real policies with seeded random weights: small ones for tests, and default-sized ones for measurements."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors

SMALL = {
    "act": {
        **{"dim_model": 32, "n_heads": 2, "dim_feedforward": 64, "n_encoder_layers": 1, "n_decoder_layers": 1},
        "use_vae": False,
    },
    "diffusion": {
        **{"down_dims": (32, 64), "horizon": 8, "n_action_steps": 4, "num_inference_steps": 2},
        **{"diffusion_step_embed_dim": 16, "resize_shape": (64, 64), "spatial_softmax_num_keypoints": 8},
    },
    "smolvla": {"chunk_size": 4, "n_action_steps": 4, "num_steps": 2, "resize_imgs_with_padding": (32, 32)},
}
# Each entry has the cameras' (height, width), the state's width, the action's width, and an action's mean and spread.
SHAPES: dict[str, tuple[dict[str, tuple[int, int]], int, int, float, float]] = {
    "pusht": ({"observation.image": (96, 96)}, 2, 2, 256.0, 100.0),
    "metaworld": ({"observation.image": (480, 480)}, 4, 4, 0.0, 0.7),
    "aloha": ({"observation.images.top": (480, 640)}, 14, 14, 0.0, 0.3),
    "libero": ({"observation.images.image": (360, 360), "observation.images.image2": (360, 360)}, 8, 7, 0.0, 0.5),
}


def save_checkpoint(
    folder: Path,
    benchmark: str,
    kind: str = "act",
    rename_map: Mapping[str, str] = {},
    side: int | None = None,
    action_mean: Sequence[float] | None = None,
    seed: int = 7,
    small: bool = True,
    **options: Any,
) -> Path:
    """Save a policy with random weights for this benchmark into `folder`, and return that folder.

    `side` makes every camera image a square of that size. The default seed is not 0, because missing weights are filled
    in with seed 0.
    """
    cameras, state_width, action_width, mean, spread = SHAPES[benchmark]
    cameras = {name: (side, side) if side else size for name, size in cameras.items()}
    inputs = {"observation.state": PolicyFeature(FeatureType.STATE, (state_width,))}
    inputs |= {rename_map.get(k, k): PolicyFeature(FeatureType.VISUAL, (3, *size)) for k, size in cameras.items()}
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (action_width,))}
    settings = {"device": "cpu", **(SMALL.get(kind, {}) if small else {}), **options}
    if kind in ("act", "diffusion"):
        settings["pretrained_backbone_weights"] = None
    config = make_policy_config(kind, input_features=inputs, output_features=outputs, **settings)

    def statistics(feature: PolicyFeature) -> dict[str, torch.Tensor]:
        shape, centre, size = ((3, 1, 1), 0.5, 0.25) if len(feature.shape) == 3 else (feature.shape, mean, spread)
        values = {"mean": centre, "std": size, "min": centre - 2 * size, "max": centre + 2 * size}
        return {name: torch.full(shape, value) for name, value in values.items()}

    torch.manual_seed(seed)
    get_policy_class(kind)(config).save_pretrained(folder)
    stats = {name: statistics(feature) for name, feature in (inputs | outputs).items()}
    if action_mean:
        stats["action"]["mean"] = torch.tensor(action_mean)
    for processor in make_pre_post_processors(config, dataset_stats=stats):
        processor.save_pretrained(folder)
    return folder
