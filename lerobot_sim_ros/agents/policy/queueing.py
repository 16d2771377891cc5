"""Decides whether a policy ignores the observations that arrive while it has queued actions.

If that is not certain, the policy gets every observation.
"""

from lerobot.policies import PreTrainedPolicy

# These policies have an observation history, so lerobot does not declare that they ignore observations while they have
# queued actions. test_parity.py checks that they ignore them.
PROVEN_TO_IGNORE_FRAMES = {"diffusion"}


def ignores_frames_while_queued(policy: PreTrainedPolicy, has_plugin_part: bool) -> bool:
    """Return whether the policy is known to ignore new observations while it has queued actions.

    Args:
        policy: The policy itself, not a wrapper around it such as a PEFT model.
        has_plugin_part: Whether the policy or one of its processor steps comes from a plugin.
    """
    declared_by = next(cls for cls in type(policy).__mro__ if "chunk_inference_spec" in vars(cls))
    # lerobot's declaration covers only lerobot's own code. A plugin's policy or processor step may keep a history.
    if is_lerobots(declared_by) and has_plugin_part:
        return False
    if policy.config.type in PROVEN_TO_IGNORE_FRAMES:
        return True
    try:
        return bool(policy.chunk_inference_spec().current_observation_only)
    except (ValueError, NotImplementedError):
        return False


def is_lerobots(cls: type) -> bool:
    """Return whether the class is defined in lerobot itself, and not in a plugin."""
    return cls.__module__.startswith("lerobot.")
