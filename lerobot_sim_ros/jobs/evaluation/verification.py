"""Trials that show whether an agent or a benchmark is still the same, where no digest can show it."""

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

REPEATED_STEPS = 50  # of a finished episode, from its first action on


class Finding(Enum):
    """Says why the agent did not repeat the run's first episode at the end of the run."""

    CHANGED = auto()  # The agent now steadily acts in another way.
    SAMPLES = auto()  # The agent differs from itself too, so a change cannot be detected.


@dataclass(frozen=True)
class Verification:
    """The scripts for a resume, for the start of a shard and for the end of a run."""

    run: RunSpec
    description: Description
    is_opaque: bool  # the agent's weights cannot be hashed
    follows: Callable[[EpisodeKey], bool]  # whether an episode depends on the one before it

    @property
    def can_verify_agent(self) -> bool:
        """Whether only its actions show that the agent is still the same, and they can show it."""
        return self._checks_agent and self.description.keyed and self.description.mode == "lockstep"

    def resume(self, stored: Journal, names: Mapping[str, str]) -> Script[None]:
        """Run finished episodes again, and refuse an agent or a benchmark that does not repeat them.

        `names` maps the stored names of the agents to their present ones.
        """
        if not (self._checks_agent or self._checks_benchmark):
            return
        # The agent is the latest to have run, which is likely still there. It may have changed between these two.
        keys = list(stored.successes)
        keys = [key for key in keys if key.agent == keys[-1].agent and not self.follows(key)]
        for key in dict.fromkeys(keys[:1] + keys[-1:]):
            episode = replace(stored.episode(key), key=replace(key, agent=names[key.agent]))
            try:
                yield from self._require_repeat(episode)
            except RunError as error:
                if isinstance(error, Refused) or not episode.key.agent:  # one of several agents may be given up on
                    raise

    def start_digest(self, seed: int) -> Script[str]:
        """Return a digest of the agent's first actions in the run's first episode, for `merge` to compare."""
        steps = min(self.run.benchmark.max_episode_steps or REPEATED_STEPS, REPEATED_STEPS)
        episode = yield ResetRequest(EpisodeKey(*self.description.tasks[0], 0, seed), max_steps=steps)
        return hashlib.sha256(episode.actions.tobytes()).hexdigest()[:16]

    def end(
        self, journal: Journal, trials: Mapping[EpisodeKey, Episode], store: Callable[[Provenance], None]
    ) -> Script[None]:
        """Refuse a server or a node that has loaded other weights during the run.

        `trials` were played before the run. `store` keeps a finding, which a resume and `merge` must know too.
        """
        keys = [key for key in (*trials, *journal.successes) if key in journal.successes and not self.follows(key)]
        if not keys or "untested_timing" in self.run.allowed:
            return
        key = keys[0]
        finding = yield from _find_change(journal.episode(key), trials.get(key))
        if finding is Finding.SAMPLES:
            store(replace(journal.header.provenance, agent_samples=True))
        if finding is Finding.CHANGED:
            store(replace(journal.header.provenance, agent_changed=True))
            problem = (
                f"The agent has changed during the run: it no longer repeats {key}. Did it load other weights, or "
                "does it depend on the machine's load? One score would be of two agents, so start a new run."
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
        """Only the start is needed for an agent. A benchmark's success or reward may differ at any step."""
        steps, allowed = stored.steps if self._checks_benchmark else _start_steps(stored), self.run.allowed
        say(f"Repeating {steps} steps of {stored.key}, to check that nothing has changed")
        again = yield ResetRequest(stored.key, max_steps=steps, paced=PACED in stored.caveats)
        alike = _equal_actions(stored, again)
        if self._checks_benchmark and (step := _world_difference(stored, again, alike)) is not None:
            problem = (
                f"The benchmark has changed: after the same actions, {stored.key} differs at step {step}. "
                "One score would be of two different things."
            )
            refuse_unless_allowed("changed_benchmark", allowed, problem)
        if self._checks_agent and alike < min(steps, again.steps):
            problem = (
                f"The agent does not repeat the finished {stored.key}: its actions differ from step {alike} on. Either "
                "it has changed, and one score would be of two agents, or it samples or depends on timing."
            )
            refuse_unless_allowed("unverified_agent", allowed, problem)


def _find_change(first: Episode, trial: Episode | None) -> Script[Finding | None]:
    """Repeat the start of the run's first episode. Return CHANGED if the agent now steadily acts otherwise.

    It is SAMPLES if the agent differs from itself too, and None if all is well or the results say so already.
    `trial` is the same episode as it was played before the run, if it was.
    """
    if any(MAY_NOT_REPEAT in caveat for caveat in first.caveats):
        return None
    request = ResetRequest(first.key, max_steps=_start_steps(first))
    again = yield request
    alike = _equal_actions(first, again)
    if alike == again.steps:
        return None
    if trial and _equal_actions(trial, again) > alike:  # it acts as before the run, so the scored episode strayed
        return Finding.SAMPLES
    return Finding.CHANGED if np.array_equal(again.actions, (yield request).actions) else Finding.SAMPLES


def _start_steps(episode: Episode) -> int:
    held = int(np.argmax(episode.inferred_at != HELD)) if episode.inferred_at.size else 0
    return min(episode.steps, held + REPEATED_STEPS)


def _equal_actions(old: Episode, new: Episode) -> int:
    """Return for how many steps from their start two episodes have the same actions."""
    return _first_difference(old.actions.reshape(old.steps, -1), new.actions.reshape(new.steps, -1))


def _first_difference(old: np.ndarray, new: np.ndarray) -> int:
    """Return the index of the first row that differs, or the length of the shorter array."""
    shared = min(len(old), len(new))
    differs = (x.tobytes() != y.tobytes() for x, y in zip(old, new, strict=False))
    return next((index for index, is_different in enumerate(differs) if is_different), shared)


def _world_difference(stored: Episode, again: Episode, alike: int) -> int | None:
    """Return the first step whose state, reward or success differs although the `alike` first actions do not."""
    step = min(
        _first_difference(stored.digests[: alike + 1], again.digests),
        1 + _first_difference(stored.rewards[:alike], again.rewards),
        1 + _first_difference(stored.successes[:alike], again.successes),
    )
    return step if step <= alike or alike == again.steps < stored.steps else None
