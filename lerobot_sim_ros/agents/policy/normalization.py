"""Reads the normalisation statistics in a policy's processors, and finds features that would not be normalised."""

import numpy as np
import torch
from lerobot.configs import FeatureType, NormalizationMode, PreTrainedConfig
from lerobot.processor import NormalizerProcessorStep, PolicyProcessorPipeline, UnnormalizerProcessorStep

from ...core.episode.units import Spread
from ...core.settings import Json

MANY_FRAMES = 1000
# These steps are known to scale nothing. Any other step may be a policy's own way to normalise.
NEVER_SCALE = {"RenameObservationsProcessorStep", "AddBatchDimensionProcessorStep", "DeviceProcessorStep"}


def statistics_problem(
    config: PreTrainedConfig, preprocessor: PolicyProcessorPipeline, postprocessor: PolicyProcessorPipeline
) -> str:
    """Return an error message if the processors lack normalisation statistics for a feature, or else "".

    lerobot's normalisers silently skip each feature for which they have no statistics.
    """
    inputs = {name: f.type for name, f in (config.input_features or {}).items() if ".empty_camera_" not in name}
    sides = (
        ("preprocessor", preprocessor, NormalizerProcessorStep, inputs),
        ("postprocessor", postprocessor, UnnormalizerProcessorStep, {"action": FeatureType.ACTION}),
    )
    for side, pipeline, step_class, features in sides:
        steps = [step for step in pipeline.steps if isinstance(step, step_class)]
        if all(type(step).__name__ in NEVER_SCALE for step in pipeline.steps):
            modes = getattr(config, "normalization_mapping", {})
            lacking = [name for name, kind in features.items() if _scales(modes, kind)]
        else:
            lacking = [name for name, kind in features.items() if _is_skipped(name, kind, steps)]
        if lacking:
            others = sorted({name for step in steps for name in step.stats} - set(lacking))
            return (
                f"The checkpoint's {side} applies no normalisation statistics for {', '.join(lacking)}, so it would "
                f"run unnormalised. Other features with statistics: {', '.join(others) or 'none'}. Save the "
                "processors again with lerobot's make_pre_post_processors(config, dataset_stats={FEATURE_NAME: …})."
            )
    return ""


def _scales(modes: dict[FeatureType, NormalizationMode], kind: FeatureType) -> bool:
    return bool(modes.get(kind, NormalizationMode.IDENTITY) != NormalizationMode.IDENTITY)


def _is_skipped(name: str, kind: FeatureType, steps: list[NormalizerProcessorStep | UnnormalizerProcessorStep]) -> bool:
    is_action = kind is FeatureType.ACTION
    responsible = [
        step
        for step in steps
        if _scales(step.norm_map, kind)
        and (is_action or step.normalize_observation_keys is None or name in step.normalize_observation_keys)
    ]
    applied = any(name in step.stats and (is_action or name in step.features) for step in responsible)
    return bool(responsible) and not applied


def training_spread(pipeline: PolicyProcessorPipeline, name: str, width: int) -> Spread | None:
    """Return the range of a feature's values in the training data, from the pipeline's normalisation statistics.

    Return None if the pipeline has no statistics with `width` components for the feature.
    """
    steps = [step for step in pipeline.steps if isinstance(step, NormalizerProcessorStep | UnnormalizerProcessorStep)]
    stored: Json = next((step.stats[name] for step in steps if name in step.stats), {})
    arrays = {key: torch.as_tensor(values).double().cpu().numpy().ravel() for key, values in stored.items()}
    stats = {key: values for key, values in arrays.items() if values.size == width}
    ranges = {
        low: (stats[low], stats[high]) for low, high in (("q01", "q99"), ("min", "max")) if {low, high} <= stats.keys()
    }
    if {"mean", "std"} <= stats.keys():
        ends = stats["mean"] - 2 * stats["std"], stats["mean"] + 2 * stats["std"]
        low, high = np.clip(ends, *ranges.get("min", (-np.inf, np.inf)))
        ranges["mean"] = low, high
    if not ranges:
        return None
    usual = ranges.get("q01") or ranges.get("mean") or ranges["min"]
    is_sure = "min" in ranges and bool(arrays.get("count", np.zeros(1)).min() >= MANY_FRAMES)
    return Spread(usual, ranges.get("min", usual), is_sure)
