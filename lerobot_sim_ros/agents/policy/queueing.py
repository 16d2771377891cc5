"""Whether a policy can act from its queue without seeing the steps in between. In doubt, it gets every frame."""

from lerobot.policies import PreTrainedPolicy

# Policies with a history that lerobot makes no promise about, but test_parity.py does.
PROVEN_TO_IGNORE_FRAMES = {"diffusion"}


def ignores_frames_while_queued(policy: PreTrainedPolicy, has_plugin_part: bool) -> bool:
    """`policy` is the bare one, without a PEFT wrapper. A part is the policy or one of its processor steps."""
    declared_by = next(cls for cls in type(policy).__mro__ if "chunk_inference_spec" in vars(cls))
    # lerobot's answers are for its own code. They cannot know the memory of a plugin's policy or processor step.
    if is_lerobots(declared_by) and has_plugin_part:
        return False
    if policy.config.type in PROVEN_TO_IGNORE_FRAMES:
        return True
    try:
        return bool(policy.chunk_inference_spec().current_observation_only)
    except (ValueError, NotImplementedError):
        return False


def is_lerobots(cls: type) -> bool:
    """False for a plugin's class."""
    return cls.__module__.startswith("lerobot.")
