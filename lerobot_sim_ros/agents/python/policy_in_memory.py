"""Runs a LeRobot policy that is already in memory, such as in a training loop, as the agent of one run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lerobot.processor import RenameObservationsProcessorStep

from ...core.episode.description import Description
from ...core.lerobot_configs import load_plugins, split_plugins
from ...core.run.spec import RunSpec
from ..policy.agent import PolicyAgent, PolicyCalls, Processors, bare, env_config_for
from ..policy.compatibility import require_compatible_config, require_compatible_processors


def agent_for(policy: torch.nn.Module, processors: Processors, run: RunSpec, description: Description) -> PolicyAgent:
    """Check that the policy fits the sim, and wrap the policy as an agent.

    The checks are the same as for a checkpoint on disk. They use the rename map in the policy's preprocessor.
    """
    flags, plugins = split_plugins(run.benchmark.env_flags)
    load_plugins(plugins)
    policy, env_config = bare(policy), env_config_for(flags, description)
    renames: dict[str, str] = {}
    for step in processors.before.steps:
        if isinstance(step, RenameObservationsProcessorStep):
            renames |= step.rename_map
    require_compatible_config(description, env_config, policy.config, renames, run.allowed)
    require_compatible_processors(description, env_config, policy, *processors, renames, run.allowed)
    return PolicyAgent(PolicyCalls(policy, processors, env_config, description, run.conditions, run.allowed))


@contextmanager
def borrowed(policy: torch.nn.Module, processors: Processors) -> Iterator[None]:
    """Put the policy in eval mode and turn off the caller's autocast for the duration of the block.

    Afterwards, restore each module's train or eval mode, and reset the policy and its processors.
    """
    modes = {module: module.training for module in policy.modules()}
    policy.eval()
    try:
        with torch.autocast(torch.device(bare(policy).config.device).type, enabled=False):
            yield
    finally:
        for module, training in modes.items():
            module.training = training
        for part in (bare(policy), *processors):
            part.reset()
