"""Checks that a LeRobot policy fits a sim's observations and actions, before any episode runs."""

import json
import shlex
from collections.abc import Collection, Mapping

from lerobot.configs import FeatureType, PolicyFeature, PreTrainedConfig
from lerobot.envs import EnvConfig, make_env_pre_post_processors, validate_checkpoint
from lerobot.policies import PreTrainedPolicy
from lerobot.processor import PolicyProcessorPipeline
from lerobot.sim import EnvDescriptor
from lerobot.utils.feature_spec import FeatureSpec

from ...core.episode.conventions import camera_name
from ...core.episode.description import STATE, Description, Feature
from ...core.episode.units import trained_action_problem
from ...core.errors import UsageError
from ...core.run.allowances import refuse_unless_allowed
from .normalization import statistics_problem, training_spread

# These policies always resize their frames. Other policies do so if one of the RESIZE_SETTINGS is set.
ALWAYS_RESIZE = {
    *("cosmos3_edge", "cosmos3_nano", "dm05", "evo1", "fastwam", "fineart_vla", "flux3", "g05", "groot", "lawam"),
    *("lingbot_va", "longwam", "molmoact2", "pi0", "pi05", "pi0_fast", "praxis", "wall_oss_05"),
}
RESIZE_SETTINGS = ("resize_shape", "image_resize_shape", "resize_imgs_with_padding", "resize_images_to")
# These env postprocessor steps decode a policy's output into actions for the given control mode.
DECODED_FOR = {"XVLARotation6DToAxisAngleProcessorStep": "eef_pose", "Cosmos3LiberoActionProcessorStep": "delta"}


def as_descriptor(description: Description) -> EnvDescriptor:
    """Convert a sim's description to the `EnvDescriptor` that lerobot's own checks take."""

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


def require_compatible_config(
    description: Description,
    env_config: EnvConfig,
    config: PreTrainedConfig,
    rename_map: dict[str, str],
    allowed: Collection[str],
) -> None:
    """Raise a UsageError unless the policy's inputs and actions match the sim's. This does not need the weights."""
    before, after = make_env_pre_post_processors(env_config, config)
    _require_same_features(description, config, rename_map, before, after)
    refuse_unless_allowed("control_mode", allowed, control_problem(description, config, after))


def require_compatible_processors(
    description: Description,
    env_config: EnvConfig,
    policy: PreTrainedPolicy,
    preprocessor: PolicyProcessorPipeline,
    postprocessor: PolicyProcessorPipeline,
    rename_map: dict[str, str],
    allowed: Collection[str],
) -> None:
    """Raise a UsageError if the normalisation, image sizes or action units differ from those in training."""
    refuse_unless_allowed("statistics", allowed, statistics_problem(policy.config, preprocessor, postprocessor))
    size_problem = image_size_problem(description, policy, preprocessor, rename_map, env_config)
    refuse_unless_allowed("image_size", allowed, size_problem)
    _, decoder = make_env_pre_post_processors(env_config, policy.config)
    if not decoder.steps and (spread := training_spread(postprocessor, "action", description.width)):
        is_relative = bool(getattr(policy.config, "use_relative_actions", False))
        refuse_unless_allowed("units", allowed, trained_action_problem(description, spread, is_relative))


def _require_same_features(
    description: Description,
    config: PreTrainedConfig,
    rename_map: dict[str, str],
    before: PolicyProcessorPipeline,
    after: PolicyProcessorPipeline,
) -> None:
    """Raise a UsageError if the policy's features differ from the sim's in name or shape.

    The error lists the features of both, and suggests a rename map if exactly one map makes them fit.
    """

    def objection(renames: dict[str, str]) -> str:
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
    certain = _certain_renames(description, config.input_features or {})
    state_shapes = [feature.shape for feature in description.features if feature.name == STATE]
    if not objection(certain):
        lines.append(f"  It fits with --rename_map={shlex.quote(json.dumps(certain))}")
    elif STATE in wanted and any(shape != tuple(wanted[STATE].shape) for shape in state_shapes):
        lines.append(
            "  A fine-tuned checkpoint may still declare its base model's inputs. If it was trained on this "
            "benchmark's inputs, pass --policy.input_features=null --rename_map='{}'"
        )
    elif "--rename_map" in reason:
        lines.append("  Pair the features yourself: --rename_map takes JSON of the form {SIMULATOR: CHECKPOINT}.")
    raise UsageError("\n".join(lines))


def _certain_renames(description: Description, inputs: Mapping[str, PolicyFeature]) -> dict[str, str]:
    """Return a rename map from the sim's unused features to the policy's missing inputs, with only certain matches.

    A feature and an input match for certain if they have the same camera name, or if each fits only the other.
    """
    present = {feature.name for feature in description.features}
    missing = {name: wanted for name, wanted in inputs.items() if name not in present and ".empty_camera_" not in name}
    pairs = [
        (feature.name, name)
        for name, wanted in missing.items()
        for feature in description.features
        if feature.name not in inputs
        and (feature.is_image if wanted.type is FeatureType.VISUAL else feature.shape == tuple(wanted.shape))
    ]
    renames = {source: target for source, target in pairs if camera_name(source) == camera_name(target)}
    rest = [(source, target) for source, target in pairs if source not in renames and target not in renames.values()]
    for source, target in rest:
        if sum(source == other_source or target == other_target for other_source, other_target in rest) == 1:
            renames[source] = target
    return renames


def rename_problem(
    description: Description, config: PreTrainedConfig, stored: dict[str, str], used: dict[str, str]
) -> str:
    """Return an error message if the rename map differs from the one used in training, or else "".

    A difference counts only if a feature of the sim would no longer reach the policy input that it fed in training.
    """
    for feature in description.features:
        trained, now = stored.get(feature.name), used.get(feature.name, feature.name)
        if trained in (config.input_features or {}) and now != trained:
            return (
                f"--rename_map sends {feature.name} to the input {now}, but in training it went to {trained}. "
                "Leave out --rename_map to use the map that the checkpoint stores."
            )
    return ""


def image_size_problem(
    description: Description,
    policy: PreTrainedPolicy,
    preprocessor: PolicyProcessorPipeline,
    rename_map: dict[str, str],
    env_config: EnvConfig,
) -> str:
    """Return an error message if the sim's frames would reach the policy at the wrong size, or else "".

    Convolutions accept frames of any size without an error, so the policy would only perform badly.
    """
    config = policy.config
    for camera in description.cameras:
        name = rename_map.get(camera.name, camera.name)
        wanted = (config.input_features or {}).get(name)
        if wanted is None or tuple(wanted.shape[1:]) == camera.shape[:2] or _resizes(policy, preprocessor, name):
            continue
        height, width = wanted.shape[1:]
        advice = "This benchmark has no other frame size, so train the policy at that size or with a resize step."
        if hasattr(env_config, "observation_height"):
            advice = f"Pass --env.observation_height={height} --env.observation_width={width}."
        return (
            f"The checkpoint was trained on {name} at {height} x {width}, and this {config.type} policy is not known "
            f"to resize its frames. {description.benchmark} renders {camera.shape[0]} x {camera.shape[1]}. {advice}"
        )
    return ""


def _resizes(policy: PreTrainedPolicy, preprocessor: PolicyProcessorPipeline, camera: str) -> bool:
    if policy.config.type in ALWAYS_RESIZE or any(getattr(policy.config, name, None) for name in RESIZE_SETTINGS):
        return True
    if any(getattr(s, "resize_size", None) and not getattr(s, "crop_params_dict", None) for s in preprocessor.steps):
        return True
    # A policy can also declare that it resizes, by accepting a camera whose size differs from that in its config.
    specs = []
    for name, feature in policy.config.input_features.items():
        if feature.type is FeatureType.VISUAL:
            channels, height, width = feature.shape
            shape = (height + 1 if name == camera else height, width, channels)
            specs.append(FeatureSpec(name, shape, "uint8", "rgb", (), "any"))
        else:
            specs.append(FeatureSpec(name, tuple(feature.shape), "float32", "tensor", (), "any"))
    try:
        policy.validate_chunk_input_features(tuple(specs))
    except ValueError:
        return False
    return True


def control_problem(
    description: Description, config: PreTrainedConfig, env_postprocessor: PolicyProcessorPipeline
) -> str:
    """Return an error message if the policy and the sim differ in control mode or action order, or else "".

    Absolute targets and relative movements have the same width, so no other check notices a mix-up.
    """
    for step in env_postprocessor.steps:
        needed = DECODED_FOR.get(type(step).__name__, description.control_mode)
        if needed != description.control_mode:
            return (
                f"A {config.type} policy commands {'relative movements' if needed == 'delta' else 'target poses'}, but "
                f"{description.benchmark} runs under {description.control_mode} control. "
                f"Pass --env.control_mode={'relative' if needed == 'delta' else 'absolute'}."
            )

    def components(names: list[str]) -> list[str]:
        return sorted(name.replace(".delta.", ".") for name in names)

    trained, taken = list(getattr(config, "action_feature_names", None) or ()), list(description.action.names)
    if not env_postprocessor.steps and trained != taken and components(trained) == components(taken):
        return (
            f"The checkpoint was trained to command {', '.join(trained)}, but {description.benchmark} takes "
            f"{', '.join(taken)}. Use the --env.control_mode and the action order of its training data."
        )
    return ""
