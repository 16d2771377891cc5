"""Finds the inputs and actions that a checkpoint's processors would pass on unnormalised."""

from typing import Any

from lerobot.configs import FeatureType, NormalizationMode
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep


def statistics_problem(config: Any, preprocessor: Any, postprocessor: Any) -> str:
    """lerobot's normalisers skip, without a word, each feature for which they hold no statistics."""
    inputs = {name: f.type for name, f in (config.input_features or {}).items() if ".empty_camera_" not in name}
    normalizers = [step for step in preprocessor.steps if isinstance(step, NormalizerProcessorStep)]
    unnormalizers = [step for step in postprocessor.steps if isinstance(step, UnnormalizerProcessorStep)]
    lacking = [name for name, kind in inputs.items() if _is_skipped(name, kind, normalizers)]
    if _is_skipped("action", FeatureType.ACTION, unnormalizers):
        lacking.append("action")
    if not lacking:
        return ""
    stored = sorted({name for step in (*normalizers, *unnormalizers) for name in step.stats})
    return (
        f"The checkpoint's processors have no normalisation statistics for {', '.join(lacking)}, so it would run "
        f"unnormalised. They have them for: {', '.join(stored) or 'nothing'}. Save the processors again with "
        "lerobot's make_pre_post_processors(config, dataset_stats=…), under the keys of the policy's features."
    )


def _is_skipped(name: str, kind: Any, steps: list[Any]) -> bool:
    is_action = kind is FeatureType.ACTION
    responsible = [
        step
        for step in steps
        if step.norm_map.get(kind, NormalizationMode.IDENTITY) is not NormalizationMode.IDENTITY
        and (is_action or step.normalize_observation_keys is None or name in step.normalize_observation_keys)
    ]
    applied = any(name in step.stats and (is_action or name in step.features) for step in responsible)
    return bool(responsible) and not applied
