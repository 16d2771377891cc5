"""Checks a checkpoint against a sim's description before any episode."""

import json
from collections.abc import Mapping
from typing import Any

from lerobot.configs import FeatureType
from lerobot.envs import validate_checkpoint
from lerobot.sim import EnvDescriptor
from lerobot.utils.feature_spec import FeatureSpec

from ..conventions import camera_name
from ..errors import UsageError
from ..records import Description, Feature


def as_descriptor(description: Description) -> EnvDescriptor:
    def spec(feature: Feature) -> FeatureSpec:
        kind = "rgb" if feature.is_image else "tensor"
        return FeatureSpec(feature.name, feature.shape, feature.dtype, kind, feature.names, description.semantics)

    return EnvDescriptor(
        sim_type=description.benchmark,
        semantics=description.semantics,
        features=tuple(map(spec, description.features)),
        action_feature=spec(description.action),
        control_mode=description.control_mode,
        fps=description.fps,
        tasks=description.suites,
        max_episode_steps=description.max_episode_steps,
    )


def admit(description: Description, config: Any, rename_map: dict[str, str], env_processors: tuple[Any, Any]) -> None:
    """Raise a UsageError that shows both sides, and a rename map if one makes them fit."""

    def objection(renames: dict[str, str]) -> str:
        before, after = env_processors
        try:
            validate_checkpoint(
                as_descriptor(description), config, renames, env_preprocessor=before, env_postprocessor=after
            )
        except ValueError as error:
            return str(error)
        return ""

    reason = objection(rename_map)
    if not reason:
        return
    wanted = {**(config.input_features or {}), **(config.output_features or {})}
    lines = [f"The checkpoint does not fit {description.benchmark}. {reason}", "  The checkpoint has:"]
    lines += [f"    {name} {tuple(feature.shape)}" for name, feature in wanted.items()]
    lines.append("  The simulator has (images channel first, as a policy gets them):")
    for feature in (*description.features, description.action):
        shape = (feature.shape[2], *feature.shape[:2]) if feature.is_image else feature.shape
        renamed = f", renamed to {rename_map[feature.name]}" if feature.name in rename_map else ""
        lines.append(f"    {feature.name} {shape}{renamed}")
    guess = _guess_rename_map(description, config.input_features or {})
    if not objection(guess):
        lines.append(f"  It fits with --rename_map='{json.dumps(guess)}'")
    raise UsageError("\n".join(lines))


def _guess_rename_map(description: Description, inputs: Mapping[str, Any]) -> dict[str, str]:
    """Pair each missing input with an unused observation of its kind: the same camera name first, then in order."""
    spare = [feature for feature in description.features if feature.name not in inputs]
    present = {feature.name for feature in description.features}
    missing = {name: wanted for name, wanted in inputs.items() if name not in present}
    renames: dict[str, str] = {}
    for same_name in (True, False):
        for name, wanted in missing.items():
            for feature in spare:
                is_camera = wanted.type is FeatureType.VISUAL
                fits = feature.is_image if is_camera else feature.shape == tuple(wanted.shape)
                free = feature.name not in renames and name not in renames.values()
                if fits and free and (not same_name or camera_name(feature.name) == camera_name(name)):
                    renames[feature.name] = name
    return renames
