"""Runs a policy server as the agent of one sim."""

from collections.abc import Sequence
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from ...core.differences import differences
from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Floats, Observation
from ...core.errors import BatchRefused, Refused, RunError, UsageError
from ...core.inference import ASYNC, RTC, require_longer_than_threshold
from ...core.run.allowances import refuse_unless_allowed
from ...core.system.privacy import salt_of, salted_digest
from ..base import BatchAgent, Decision
from .address import redact_error
from .connection import Connection, NotReady, Target, connect
from .conversion import Conversion
from .preset import Preset
from .spec import PolicyServerSpec

SINGLE_ACTIONS = "The policy server gives one action at a time"


class ServerAgent(BatchAgent):
    """Gets the actions for one sim from a policy server.

    It connects between episodes, and reconnects after any error. Its episode errors are stored in the results, so they
    never contain the server's address.
    """

    def __init__(self, spec: PolicyServerSpec, description: Description) -> None:
        self._spec, self._description = spec, description
        self._target, self._conditions = Target(**spec.target), spec.conditions
        preset = Preset.parse(spec.preset_content)
        if preset.control_mode not in ("", description.control_mode):
            problem = (
                f"The preset {spec.preset} is for {preset.control_mode} control, but {description.benchmark} runs "
                f"under {description.control_mode} control."
            )
            refuse_unless_allowed("control_mode", self._target.allowed, problem)
        self._conversion = Conversion(preset, description, spec.server.get("observation_params", {}))
        self.needs_images = self._conversion.needs_images
        self._connection: Connection | None = None
        # The connection on which the episode began. On a new connection, the server would not remember the episode.
        self._episode_connection: Connection | None = None
        # A valid reply has this many axes: 1 for a single action, or 2 for a chunk. It is 0 before the first reply.
        self._reply_axes = 0
        # Whether the first reply held one action, with or without an axis for steps.
        self._gives_single_actions = False
        self._connect_error = ""  # Why the last attempt to connect failed.

    @override
    def waiting_for(self, may_block: bool) -> str:
        if may_block:
            try:
                self._connected()
                self._connect_error = ""
            except NotReady as error:
                self._connect_error = f"\n{error}"
        return (
            ""
            if self._connection
            else f"the {self._target.type} server at {self._target.endpoint}{self._connect_error}"
        )

    @override
    def reset(self, keys: Sequence[EpisodeKey | None]) -> None:
        return  # The server is told of a new episode with the first observation, which has the instruction.

    @override
    def act(self, observations: Sequence[Observation | None]) -> Sequence[Decision]:
        (observation,) = filter(None, observations)
        request = self._conversion.request(observation.time_step)
        try:
            if observation.step == 0:
                self._episode_connection = self._connected()
                self._episode_connection.start(observation)
            if self._connection is None or self._connection is not self._episode_connection:
                raise RunError("the connection was lost")
            chunk = self._chunk(self._connection.infer(request, observation), observation.key)
        except Refused:
            raise
        except UsageError as error:
            raise Refused(str(error)) from error
        except Exception as error:
            self.close()
            cause = redact_error(str(error) or type(error).__name__, self._target.endpoint)
            raise RunError(f"policy server error at step {observation.step}: {cause}") from error
        is_known_as_new = not self._gives_single_actions or self._spec.replan_steps == 1
        return [Decision(self._conversion.actions(chunk), is_known_as_new)]

    @override
    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _connected(self) -> Connection:
        if self._connection and self._connection.is_open:
            return self._connection
        self.close()
        connection, greeting = connect(self._target), self._spec.greeting
        try:
            if changes := differences(self._spec.server, connection.identity, ("the run", "the server")):
                raise UsageError("The policy server now serves another policy:\n  " + "\n  ".join(changes))
            if connection.greeting and salted_digest(connection.greeting, salt_of(greeting)) != greeting:
                problem = "The policy server's greeting has changed, so it may now serve a different policy."
                refuse_unless_allowed("changed_agent", self._target.allowed, problem)
            connection.prepare(self._description, self._conversion.sent)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _chunk(self, reply: NDArray[Any], key: EpisodeKey) -> Floats:
        width, replan_steps = self._description.width, self._spec.replan_steps
        shapes = {1: f"({width},)", 2: f"(steps, {width})"}
        shapes = {self._reply_axes: shapes[self._reply_axes]} if self._reply_axes else shapes
        if reply.ndim not in shapes or reply.shape[-1] != width or not reply.size:
            raise RunError(f"the actions have the shape {reply.shape}, not {' or '.join(shapes.values())}")
        with np.errstate(over="ignore"):
            actions = np.atleast_2d(reply).astype(np.float32)
        if not np.isfinite(actions).all():
            raise RunError("the server's actions contain NaN or infinity")
        if not self._reply_axes and self._spec.is_opaque:
            self._gives_single_actions = len(actions) == 1
        if self._gives_single_actions:
            self._require_no_queue()
        if replan_steps and key.inference != RTC:
            if len(actions) < replan_steps:
                raise RunError(f"a chunk has {len(actions)} actions, but --policy_server.replan_steps={replan_steps}")
            actions = actions[:replan_steps]
        # Check in sync episodes too if the run also has async episodes, so that a short chunk is refused sooner.
        if key.inference or ASYNC in self._conditions.inferences:
            threshold = self._conditions.queue_threshold
            if self._reply_axes and len(actions) <= (threshold or 0):  # Earlier chunks were long enough.
                raise RunError(f"a chunk has only {len(actions)} actions, too few for asynchronous inference")
            require_longer_than_threshold(len(actions), threshold)
        self._reply_axes = reply.ndim
        return actions

    def _require_no_queue(self) -> None:
        """Raise an error if the run's settings cannot work with a policy server that returns one action at a time.

        Such a server may keep its own action queue. The client cannot tell whether an action comes from that queue or
        from a new inference.
        """
        assert self._connection is not None
        replan_steps = self._spec.replan_steps
        advice = "Have it return action chunks, or pass --policy_server.replan_steps=1 if it infers at every step."
        if self._conditions.overlapping:
            raise Refused(f"{SINGLE_ACTIONS}, but --inference.type=async needs complete action chunks.")
        if replan_steps not in (None, 1):
            raise Refused(f"{SINGLE_ACTIONS}, so it cannot replan every {replan_steps} steps. Have it return chunks.")
        if any(self._conditions.latencies_ms) and replan_steps is None:
            raise Refused(f"{SINGLE_ACTIONS}, so --sim.latency_ms cannot tell at which steps it infers. {advice}")
        if replan_steps is None and not self._connection.has_reset:
            raise Refused(
                f"{SINGLE_ACTIONS}, and its protocol has no reset, so any actions that it has queued would be played "
                f"in the next episode. {advice}"
            )
        if self._spec.workers_are_guess:
            raise BatchRefused(f"{SINGLE_ACTIONS}, so workers might share its queue. It needs --workers=1.", fits=1)
