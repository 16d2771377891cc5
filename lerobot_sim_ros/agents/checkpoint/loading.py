"""Loads a saved LeRobot policy, and refuses a policy that would not run as it was trained."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import torch
from lerobot.policies import PreTrainedPolicy, get_policy_class, make_policy, make_pre_post_processors

from ...core.episode.description import Description
from ...core.errors import UsageError, explain
from ...core.lerobot_configs import load_plugins
from ...core.run.allowances import refuse_unless_allowed
from ...core.system.host import limit_to_free_memory
from ...core.system.process import reuse_tensor_memory
from ..base import BatchAgent, OneRow
from ..hosting.lanes import in_lanes
from ..policy.agent import PolicyAgent, PolicyCalls, Processors, bare, env_config_for
from ..policy.batch import PolicyBatch
from ..policy.compatibility import rename_problem, require_compatible_config, require_compatible_processors
from ..policy.rehearsal import rehearse, warm_up
from .extras import install_advice
from .files import base_weights, compile_settings, fingerprint, hash_files, locate, read_config, stored_rename_map
from .spec import CheckpointSpec
from .training_data import order_problem, rate_problem, training_info
from .weights import load_policy


class Checkpoint:
    """Loads a checkpoint's weights once, and creates agents that share them.

    Each agent has its own action queues, processors and random number state.
    """

    def __init__(self, spec: CheckpointSpec, description: Description, will_fork: bool) -> None:
        load_plugins(spec.plugins)
        self._spec, self._description = spec, description
        folder, _ = locate(spec.path, spec.revision)
        self._config = config = read_config(folder, spec.overrides)
        base = base_weights(folder, config)
        if fingerprint(folder, config) != spec.sha256 or (base and hash_files(base) != spec.base_sha256):
            raise UsageError(f"The checkpoint at {folder} is no longer the one that this run started with.")
        for name in set(compile_settings(config)) - spec.overrides.keys():
            setattr(config, name, False)
        self._env_config = env_config = env_config_for(spec.env, description)
        renames, stored = spec.rename_map, stored_rename_map(folder, config)
        refuse_unless_allowed("rename_map", spec.allow, rename_problem(description, config, stored, renames))
        require_compatible_config(description, env_config, config, renames, spec.allow)
        dataset = training_info(folder)
        refuse_unless_allowed("joint_order", spec.allow, order_problem(description, dataset, renames))
        refuse_unless_allowed("fps", spec.allow, rate_problem(description, dataset))

        torch.set_num_threads(1 if will_fork else spec.torch_threads)  # OpenMP's threads do not survive a fork.
        torch.backends.cudnn.benchmark = True
        if spec.tf32 is not None:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = spec.tf32
        try:
            select_device(torch.device(config.device))
            self._policy, problem = load_policy(get_policy_class(config.type), self._make_policy, spec.path)
        except Exception as error:
            raise self._unloadable("the checkpoint", error) from error
        refuse_unless_allowed("weights", spec.allow, problem)
        self._first_processors = self._load_processors()
        policy = bare(self._policy)
        require_compatible_processors(description, env_config, policy, *self._first_processors, renames, spec.allow)

    def agents(self, count: int, lanes: int) -> Sequence[BatchAgent]:
        """Create one agent for each of `count` batches of sims.

        If `lanes` is above 1, that many processes are forked, and agent i computes in process i modulo `lanes`.
        """
        twins = [(twin_of(self._policy), self._load_processors()) for _ in range(count - 1)]
        conditions = self._spec.conditions
        calls = [
            PolicyCalls(policy, processors, self._env_config, self._description, conditions, self._spec.allow)
            for policy, processors in [(self._policy, self._first_processors), *twins]
        ]
        reuse_tensor_memory()
        agents: list[BatchAgent]
        if (rows := self._spec.batch_size) == 1:
            agents = [OneRow(PolicyAgent(each, shares_process=count > 1)) for each in calls]
        else:
            if calls[0].device.type == "cpu":
                limit_to_free_memory(shared_by=lanes)
            samples = rehearse(calls[0], rows)
            agents = [PolicyBatch(each, samples) for each in calls]
        use_threads = partial(torch.set_num_threads, self._spec.torch_threads)
        if lanes > 1:
            return in_lanes(agents, lanes, use_threads)
        use_threads()
        if self._spec.footprint.compiles:
            self._compile(calls, conditions.inferences)
        return agents

    def _compile(self, calls: Sequence[PolicyCalls], inferences: Sequence[str]) -> None:
        """Compile the policy now by running it on synthetic observations.

        Afterwards, an input that would need recompiling runs uncompiled, so that no episode waits for the compiler.
        """
        torch.compiler.set_stance("default")
        try:
            for each in calls:
                warm_up(each, inferences)
        except Exception as error:
            raise UsageError(f"Cannot compile {self._spec.path}: {explain(error)}") from error
        torch.compiler.set_stance("eager_on_recompile")

    def _make_policy(self) -> PreTrainedPolicy:
        return make_policy(self._config, env_cfg=self._env_config, rename_map=self._spec.rename_map).eval()

    def _load_processors(self) -> Processors:
        config = self._config
        overrides = {
            "device_processor": {"device": str(config.device)},
            "rename_observations_processor": {"rename_map": self._spec.rename_map},
        }
        try:
            pipelines = make_pre_post_processors(config, config.pretrained_path, preprocessor_overrides=overrides)
        except Exception as error:
            raise self._unloadable("the processors of", error) from error
        return Processors(*pipelines)

    def _unloadable(self, what: str, error: Exception) -> UsageError:
        advice = install_advice(self._config.type, self._config.use_peft)
        return UsageError(f"Cannot load {what} {self._spec.path}: {explain(error)}{advice}")


def twin_of(policy: torch.nn.Module) -> torch.nn.Module:
    """Return a copy of the policy that shares its parameters with the original.

    The buffers are shared too, but only until either policy changes them.
    """
    # deepcopy treats the objects in its memo as already copied.
    shared: dict[int, object] = {id(tensor): tensor for tensor in policy.parameters()}
    for buffer in policy.buffers():
        # A buffer whose memory torch does not own, as after from_numpy, is copied in full.
        with suppress(RuntimeError):
            shared[id(buffer)] = torch._lazy_clone(buffer)
    return copy.deepcopy(policy, shared)


def select_device(device: torch.device) -> None:
    """Make `device` torch's current device, so that tensors without a device index are placed on it."""
    if device.index is not None:
        torch.get_device_module(device).set_device(device)
