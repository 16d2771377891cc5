"""Detects a change in an agent or a benchmark by running episodes again and comparing them.

This is needed where there are no files to hash, as with a policy server.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from ...core.episode.caveats import MAY_NOT_REPEAT, PACED
from ...core.episode.description import SOURCE, Description
from ...core.episode.records import HELD, Episode, EpisodeKey, ResetRequest
from ...core.errors import Refused, RunError
from ...core.run.allowances import refuse_unless_allowed
from ...core.run.provenance import Provenance
from ...core.run.spec import RunSpec
from ...core.system.console import say
from ...storage.journal import Journal
from ..dispatch.trials import Script

REPEATED_STEPS = 50  # How many steps of a finished episode are repeated, counted from the agent's first action.


class Finding(Enum):
    """Says why the agent acted differently when the run's first episode was played again at the end of the run."""

    CHANGED = auto()  # The agent now acts differently, and does so consistently.
    SAMPLES = auto()  # The agent's actions vary between repeats, so a change cannot be detected.


@dataclass(frozen=True)
class Verification:
    """Checks that the agent and the benchmark have not changed, by running unscored test episodes.

    The checks run when a run resumes, when a shard starts and when a run ends.
    """

    run: RunSpec
    description: Description
    is_opaque: bool  # True if the agent's weights cannot be hashed.
    needs_previous: Callable[[EpisodeKey], bool]  # Says whether an episode depends on the previous episode.

    @property
    def can_verify_agent(self) -> bool:
        """Return whether to check for a changed agent by running episodes again.

        This is true if the agent needs that check, and the sim can repeat an episode exactly.
        """
        return self._checks_agent and self.description.keyed and self.description.mode == "lockstep"

    def resume(self, stored: Journal, names: Mapping[str, str]) -> Script[None]:
        """Run finished episodes again, and refuse to resume if the agent or the benchmark does not reproduce them.

        `names` maps the agents' stored names to their current names.
        """
        if not (self._checks_agent or self._checks_benchmark):
            return
        # Check the agent that ran last, because it is probably still loaded. Repeat both its first and its last
        # episode, because it may have changed between them.
        keys = list(stored.successes)
        keys = [key for key in keys if key.agent == keys[-1].agent and not self.needs_previous(key)]
        for key in dict.fromkeys(keys[:1] + keys[-1:]):
            episode = replace(stored.episode(key), key=replace(key, agent=names[key.agent]))
            try:
                yield from self._require_repeat(episode)
            except RunError as error:
                if isinstance(error, Refused) or not episode.key.agent:  # A run of several agents can give up on one.
                    raise

    def start_digest(self, seed: int) -> Script[str]:
        """Play the start of the run's first episode, and return a hash of the agent's actions.

        `merge` compares these hashes to check that all shards of an evaluation used the same agent.
        """
        steps = min(self.run.benchmark.max_episode_steps or REPEATED_STEPS, REPEATED_STEPS)
        episode = yield ResetRequest(EpisodeKey(*self.description.tasks[0], 0, seed), max_steps=steps)
        return hashlib.sha256(episode.actions.tobytes()).hexdigest()[:16]

    def end(
        self, journal: Journal, trials: Mapping[EpisodeKey, Episode], store: Callable[[Provenance], None]
    ) -> Script[None]:
        """Play an episode again at the end of a run, and raise an error if the agent has changed during the run.

        A policy server or a user's node may have loaded new weights, for example. `trials` holds the unscored test
        episodes from before the run. `store` is called to save the result of the check, which `--resume` and `merge`
        read.
        """
        finished = journal.successes
        keys = [key for key in (*trials, *finished) if key in finished and not self.needs_previous(key)]
        if not keys or "untested_timing" in self.run.allowed:
            return
        key = keys[0]
        finding = yield from _find_change(journal.episode(key), trials.get(key))
        if finding is Finding.SAMPLES:
            store(replace(journal.header.provenance, agent_samples=True))
        if finding is Finding.CHANGED:
            store(replace(journal.header.provenance, agent_changed=True))
            problem = (
                f"The agent has changed during the run: it no longer repeats {key}. Did it load new weights, or "
                "does it depend on the machine's load? The score would mix two agents, so start a new run."
            )
            refuse_unless_allowed("unverified_agent", self.run.allowed, problem)

    @property
    def _checks_agent(self) -> bool:
        return self.is_opaque and "unverified_agent" not in self.run.allowed

    @property
    def _checks_benchmark(self) -> bool:
        may_change = self.run.benchmark.simulator.server is not None or SOURCE in self.description.versions
        return may_change and "changed_benchmark" not in self.run.allowed

    def _require_repeat(self, stored: Episode) -> Script[None]:
        """Run a stored episode again, and refuse an agent or a benchmark that does not reproduce it.

        The first steps are enough to check an agent. A benchmark needs all steps, because its reward or success may
        differ at any step.
        """
        steps, allowed = stored.steps if self._checks_benchmark else _start_steps(stored), self.run.allowed
        say(f"Repeating {steps} steps of {stored.key}, to check that nothing has changed")
        again = yield ResetRequest(stored.key, max_steps=steps, paced=PACED in stored.caveats)
        matching = _matching_steps(stored, again)
        if self._checks_benchmark and (step := _world_difference(stored, again, matching)) is not None:
            problem = (
                f"The benchmark has changed: after the same actions, {stored.key} differs at step {step}. "
                "The score would mix two versions of the benchmark, so start a new run."
            )
            refuse_unless_allowed("changed_benchmark", allowed, problem)
        if self._checks_agent and matching < min(steps, again.steps):
            problem = (
                f"The agent does not repeat the finished {stored.key}: its actions differ from step {matching} on. "
                "Either it has changed, and the score would mix two agents, or it is random or depends on timing."
            )
            refuse_unless_allowed("unverified_agent", allowed, problem)


def _find_change(first: Episode, trial: Episode | None) -> Script[Finding | None]:
    """Play the start of the episode `first` again, and return whether the agent has changed or acts randomly.

    Return None if the actions match, or if the episode is already marked as not repeatable. `trial` is an unscored play
    of the same episode from before the run began, if there was one.
    """
    if any(MAY_NOT_REPEAT in caveat for caveat in first.caveats):
        return None
    request = ResetRequest(first.key, max_steps=_start_steps(first))
    again = yield request
    matching = _matching_steps(first, again)
    if matching == again.steps:
        return None
    if trial and _matching_steps(trial, again) > matching:  # It acts as before the run, so it is random.
        return Finding.SAMPLES
    return Finding.CHANGED if np.array_equal(again.actions, (yield request).actions) else Finding.SAMPLES


def _start_steps(episode: Episode) -> int:
    held = int(np.argmax(episode.inferred_at != HELD)) if episode.inferred_at.size else 0
    return min(episode.steps, held + REPEATED_STEPS)


def _matching_steps(old: Episode, new: Episode) -> int:
    """Return the number of steps, from the start, in which two episodes have the same actions."""
    return _first_difference(old.actions.reshape(old.steps, -1), new.actions.reshape(new.steps, -1))


def _first_difference(old: np.ndarray, new: np.ndarray) -> int:
    """Return the index of the first row that differs, or the length of the shorter array."""
    shared = min(len(old), len(new))
    differs = (x.tobytes() != y.tobytes() for x, y in zip(old, new, strict=False))
    return next((index for index, is_different in enumerate(differs) if is_different), shared)


def _world_difference(stored: Episode, again: Episode, matching: int) -> int | None:
    """Return the first step at which two episodes differ in state, reward or success despite the same actions.

    `matching` is the number of leading steps whose actions are equal. Return None if there is no such step.
    """
    step = min(
        _first_difference(stored.digests[: matching + 1], again.digests),
        1 + _first_difference(stored.rewards[:matching], again.rewards),
        1 + _first_difference(stored.successes[:matching], again.successes),
    )
    return step if step <= matching or matching == again.steps < stored.steps else None
