"""Defines the kinds of agent that `--policy_server.type` selects."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Self, override

from ...core.errors import RunError, UsageError
from ...core.inference import ASYNC, INFERENCES, RTC, require_longer_than_threshold
from ...core.run.agent_spec import Footprint
from ...core.run.allowances import refuse_unless_allowed
from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...core.system.privacy import salted_digest
from ..agent_kind import AgentFlags, AgentKind, ServerFlags
from .address import DEFAULT_PORTS, LEROBOT, VLA_EVAL, full_endpoint
from .spec import PolicyServerSpec

if TYPE_CHECKING:
    from ...core.episode.description import Description
    from ..base import BatchAgent
    from .connection import Target
    from .preset import Preset

RETRY_S = 0.5


@dataclass(frozen=True)
class PolicyServerKind(PolicyServerSpec, AgentKind):
    """Describes an agent that is a websocket policy server, to which each worker opens its own connection."""

    usage = "--policy_server.type=TYPE"

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        server = flags.server
        if server != ServerFlags() and not server.type:
            raise UsageError(f"--policy_server.type is required. Choices: {', '.join(DEFAULT_PORTS)}")
        if server.deployment and server.type != LEROBOT:
            raise UsageError("--policy_server.deployment can only be used with --policy_server.type=lerobot.")
        return server.type not in ("", LEROBOT)

    @classmethod
    @override
    def env_defaults(cls, flags: AgentFlags, given: Mapping[str, str]) -> dict[str, str]:
        from ...core.system.console import say
        from .preset import Preset, find_preset

        name, content = find_preset(flags.server.preset, flags.server.type, given.get("type", ""))
        defaults = {flag: text for flag, text in Preset.parse(content).env.items() if flag not in given}
        if defaults:
            say(f"The preset {name} sets {' '.join(f'--env.{flag}={text}' for flag, text in defaults.items())}")
        return defaults

    @classmethod
    @override
    def from_flags(cls, flags: AgentFlags, run: RunSpec) -> Self:
        from ...core.system.console import announce_import, say
        from .connection import Target
        from .preset import NONE, Preset, find_preset

        given, conditions = flags.server, run.conditions
        name, content = find_preset(given.preset, given.type, run.benchmark.simulator.type)
        preset = Preset.parse(content)
        if preset.switches and given.type != VLA_EVAL:
            raise UsageError(
                f"In the preset {name}, an input depends on the server parameter {min(preset.switches)}, but only "
                "vla_eval servers have parameters. Remove the input's `if`, or set `keep_rotation` to true or false."
            )
        replan_steps = given.replan_steps or preset.replan_steps
        if replan_steps and ASYNC in conditions.inferences:
            require_longer_than_threshold(replan_steps, conditions.queue_threshold)
        endpoint, most_ms = full_endpoint(given.type, given.endpoint), max(0.0, *conditions.latencies_ms)
        target = Target(
            given.type, endpoint, given.deployment, run.resources.timeout_s, conditions.inferences, most_ms, run.allowed
        )
        replanning = f", replanning every {replan_steps} steps" if replan_steps else ""
        how = "no preset, so LeRobot's feature names are sent" if name == NONE else f"the preset {name}"
        say(f"Using {how}{replanning}")
        if replan_steps and RTC in conditions.inferences:
            say("note: replan_steps has no effect with --inference.type=rtc, which always uses the complete chunk.")
        if given.type == LEROBOT:
            announce_import("for the server's client")
        server, greeting = _identity(target, run.resources.sim_timeout_s)
        _check_against_preset(server, preset, name, run.allowed)
        return cls(
            type=given.type,
            server=server,
            greeting=greeting and salted_digest(greeting, run.outputs.salt),
            workers_are_guess=run.resources.workers is None and not cls.is_single,
            is_shared=(run.resources.workers or 1) > 1 or run.episodes.shard[1] > 1,
            replan_steps=replan_steps,
            preset_digest=preset.digest,
            preset=name,
            preset_content=content,
            target=asdict(target),
            conditions=conditions,
        )

    @override
    def make_for_batches(self, description: Description, count: int, lanes: int) -> Sequence[BatchAgent]:
        from .agent import ServerAgent

        return [ServerAgent(self, description) for _ in range(count)]


@dataclass(frozen=True)
class LerobotServerKind(PolicyServerKind):
    """Describes an agent that is a `lerobot-policy-server`, which accepts one session at a time."""

    kind = "lerobot_server"
    is_single = True
    is_opaque = False  # The server reports a hash of its checkpoint.
    survives_fork = False  # Zenoh's threads do not survive a fork.
    inferences = INFERENCES

    @classmethod
    @override
    def is_chosen(cls, flags: AgentFlags) -> bool:
        return flags.server.type == LEROBOT

    @property
    @override
    def footprint(self) -> Footprint:
        return replace(super().footprint, memory_gb=0.7)  # lerobot's client imports torch.


def _identity(target: Target, timeout_s: float) -> tuple[Json, str]:
    """Connect to the policy server, and return two values that identify it.

    The first is what the server reports about its policy, and the second is a hash of the server's first message. Retry
    for up to `timeout_s` seconds if the server is not ready.
    """
    from ...core.system.console import say_once
    from .connection import NotReady, connect

    deadline, server = time.monotonic() + timeout_s, f"the {target.type} server at {target.endpoint}"
    while True:
        try:
            with closing(connect(target)) as connection:
                return connection.identity, connection.greeting
        except NotReady as error:
            if time.monotonic() > deadline:
                raise RunError(f"Waited {timeout_s:g} s for {server} (--sim_timeout_s). {error}") from error
            say_once(f"Waiting for {server}\n  {error}")
        time.sleep(RETRY_S)


def _check_against_preset(server: Json, preset: Preset, name: str, allowed: Sequence[str]) -> None:
    """Check that a vla-eval policy server agrees with `preset`, which describes the requests and actions to expect.

    The preset must be able to provide the observations that the server asks for, and must use the same action formats.
    """
    from ...core.system.console import say

    params = server.get("observation_params", {})
    if refused := [param for param in preset.refused_params if params.get(param)]:
        raise UsageError(f"The policy server asks for {refused[0]}, which the preset {name} cannot provide.")
    if ignored := [param for param in params if param not in {*preset.switches, *preset.refused_params}]:
        say(f"note: These observation_params of the server have no effect here: {', '.join(ignored)}.")
    for part, wanted in preset.action_spec.items():
        if (served := server.get("action_spec", {}).get(part, wanted)) not in (wanted, "raw"):
            problem = f"The policy server sends {part} in the format {served}, but the preset {name} expects {wanted}."
            refuse_unless_allowed("control_mode", allowed, problem)
