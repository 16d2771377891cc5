"""Runs the tests with which the `check` command validates a benchmark, except for the one test that needs ROS."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import psutil

from ..core.benchmark import Benchmark
from ..core.episode.description import STATE
from ..core.episode.records import EpisodeKey, Floats, TimeStep
from ..core.errors import UsageError, explain
from .condition_checks import factor_faults
from .mujoco.physics import fps_problem
from .opening import open_simulator


@dataclass(frozen=True)
class Verdict:
    """Holds the result of testing a benchmark against one rule of the `check` command."""

    rule: str
    state: Literal["pass", "FAIL", "skip"]
    detail: str = ""


@dataclass
class Findings:
    """Holds the verdict on each rule of `check`, and the reference episode that other episodes are compared with.

    The reference episode has one more time step than it has actions.
    """

    key: EpisodeKey
    actions: list[Floats] = field(default_factory=list)
    time_steps: list[TimeStep] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)


class NotApplicable(Exception):
    """Signals that a rule does not apply to this benchmark and is skipped. The message gives the reason."""


def first_difference(expected: Sequence[TimeStep], actual: Sequence[TimeStep]) -> str:
    """Describe the first difference between two episodes, or return "" if they are equal.

    Images are compared only at the steps where `actual` has them.
    """
    for step, (a, b) in enumerate(zip(expected, actual, strict=False)):
        if part := _differing_part(a, b):
            return f"{part} differs at step {step}"
    return "" if len(expected) == len(actual) else f"{len(actual) - 1} steps instead of {len(expected) - 1}"


def _differing_part(a: TimeStep, b: TimeStep) -> str:
    expected: dict[str, np.ndarray] = {**a.vectors, **a.images}
    actual: dict[str, np.ndarray] = {**b.vectors, **b.images}
    for name, value in actual.items():
        if not np.array_equal(expected[name], value, equal_nan=True):
            return name
    return "" if (a.reward, a.is_success, a.done) == (b.reward, b.is_success, b.done) else "reward, success or end"


class Inspection:
    """Tests a benchmark against the rules of `check`. Each rule is a method that returns what is wrong, or ""."""

    def __init__(self, benchmark: Benchmark, steps: int) -> None:
        self._sim, self._steps = open_simulator(benchmark), steps
        self._description, self._served = self._sim.description, benchmark.server is not None
        self._step_seconds: set[float] = set()
        self.findings = Findings(EpisodeKey(*self._description.tasks[0], 0, 1000))

    def run(self) -> Findings:
        """Test every rule, close the simulator, and return the verdicts."""
        rules: dict[str, Callable[[], str]] = {
            "shapes, dtypes and names match the description": self._matches_description,
            "is_success is reported": self._reports_success,
            "the same key gives the same episode, also after others": self._is_repeatable,
            "skipped rendering changes nothing": self._may_skip_rendering,
            "each factor changes an episode, and no later one": self._has_working_factors,
            "the step cap holds": self._keeps_its_cap,
            "a finished episode is frozen": self._freezes,
            "frames are not blank": self._has_no_blank_frames,
            "fps is that of the physics": self._keeps_its_fps,
            "no torch import": self._needs_no_torch,
            "nothing is left running": self._leaves_nothing_running,
        }
        for rule, check in rules.items():
            try:
                if self.findings.verdicts and not self.findings.time_steps:
                    raise NotApplicable("no episode could be run")
                fault = check()
                verdict = Verdict(rule, "FAIL" if fault else "pass", fault)
            except NotApplicable as reason:
                verdict = Verdict(rule, "skip", str(reason))
            except Exception as error:
                verdict = Verdict(rule, "FAIL", explain(error))
            self.findings.verdicts.append(verdict)
        self._sim.close()
        return self.findings

    def _action(self, time_step: TimeStep, rng: np.random.Generator) -> Floats:
        low, high = np.array([self._description.action_low, self._description.action_high])
        if np.isfinite([low, high]).all():
            return np.asarray(rng.uniform(low, high), np.float32)
        follows_state = self._description.action.names == self._description.state_names
        centre = time_step.vectors[STATE] if follows_state else 0
        return (rng.uniform(-0.2, 0.2, len(low)) + centre).astype(np.float32)

    def _play(self, key: EpisodeKey, is_rendered: Callable[[int], bool] = lambda _: True) -> list[TimeStep]:
        """Start the episode of `key`, apply the reference episode's actions, and return the time steps."""
        time_steps = [self._sim.reset(key, is_rendered(0))]
        for step, action in enumerate(self.findings.actions, start=1):
            if not time_steps[-1].done:
                time_steps.append(self._sim.step(action, is_rendered(step)))
        return time_steps

    def _matches_description(self) -> str:
        rng = np.random.default_rng(0)
        # The simulator wrapper raises an error if a shape or a dtype differs from the description.
        time_steps = [self._sim.reset(self.findings.key, True)]
        while len(time_steps) <= self._steps and not time_steps[-1].done:
            self.findings.actions.append(self._action(time_steps[-1], rng))
            time_steps.append(self._sim.step(self.findings.actions[-1], True))
            self._step_seconds.add(self._sim.step_seconds)
        self.findings.time_steps = time_steps
        if extra := self._sim.env.latest.obs.keys() - {feature.name for feature in self._description.features}:
            return f"these observations are not in the observation space: {', '.join(extra)}"
        finite = all(np.isfinite(vector).all() for time_step in time_steps for vector in time_step.vectors.values())
        return "" if finite else "an observation holds NaN or infinity"

    def _reports_success(self) -> str:
        if self._served:
            raise NotApplicable("an env server sends false if its simulator does not report is_success")
        reported = False not in self._sim.reported_success
        return "" if reported else "step's info has no is_success, so every episode would count as a failure"

    def _is_repeatable(self) -> str:
        self._require_keys()
        key = self.findings.key
        if difference := first_difference(self.findings.time_steps, self._play(key)):
            return f"when the episode is run twice in a row, {difference}"
        others = {key.task, self._description.tasks[-1]}
        for task in sorted(others, key=key.task.__eq__):
            self._play(EpisodeKey(*task, 1, key.seed + 1), lambda _: False)
        difference = first_difference(self.findings.time_steps, self._play(key))
        return difference and f"after other episodes, {difference}"

    def _may_skip_rendering(self) -> str:
        if self._served or not self._sim.adapter.skips_rendering():
            raise NotApplicable("this simulator renders every frame")
        self._require_keys()
        last = len(self.findings.actions)
        return first_difference(self.findings.time_steps, self._play(self.findings.key, lambda step: step == last))

    def _has_working_factors(self) -> str:
        self._require_keys()
        if any(verdict.state == "FAIL" for verdict in self.findings.verdicts):
            raise NotApplicable("the rules above must pass first")
        return factor_faults(self._sim, self._action)

    def _keeps_its_cap(self) -> str:
        time_step, rng = self._sim.reset(self.findings.key, False), np.random.default_rng(1)
        limit, steps = self._sim.env.descriptor.max_episode_steps, 0
        while not time_step.done and steps <= limit:
            time_step, steps = self._sim.step(self._action(time_step, rng), False), steps + 1
        if not self._served and not self._sim.adapter.declares_limit():
            return f"the env declares no step limit, so lerobot truncates its episodes at {limit} steps"
        kept = time_step.terminated or (time_step.truncated and steps == limit)
        return "" if kept else f"the limit is {limit} steps, but the episode ended after {steps}"

    def _freezes(self) -> str:
        action = self.findings.actions[0]
        ended = self._sim.step(action, False)
        time.sleep(0.2)  # A simulator that steps in its own thread would advance in this time.
        part = _differing_part(replace(ended, reward=0.0), self._sim.step(action, False))
        return f"{part} differs after the end" if part else ""

    def _has_no_blank_frames(self) -> str:
        if not self._description.cameras:
            raise NotApplicable("there is no camera")
        images = (item for time_step in self.findings.time_steps for item in time_step.images.items())
        blank = {name for name, image in images if (image == image[0, 0]).all()}
        return f"{', '.join(sorted(blank))} is one flat colour" if blank else ""

    def _keeps_its_fps(self) -> str:
        rates = [1 / seconds for seconds in self._step_seconds if seconds]
        if known := self._sim.adapter.physics_hz():
            rates.append(known)
        if not rates:
            raise NotApplicable("sim time can only be measured if the env calls mujoco.mj_step in this process")
        return max(fps_problem(self._description.benchmark, self._description.fps, rate) for rate in rates)

    def _needs_no_torch(self) -> str:
        if self._sim.adapter.imports_torch and not self._served:
            raise NotApplicable("the simulator itself needs torch")
        return "building the env imports torch, which slows every worker's start" if "torch" in sys.modules else ""

    def _leaves_nothing_running(self) -> str:
        self._sim.close()
        time.sleep(0.2)
        children = [child for child in psutil.Process().children(recursive=True) if child.status() != "zombie"]
        left = [f"process {child.name()}" for child in children]
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        threads = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
        left += [f"thread {thread.name}" for thread in threads if not thread.daemon]
        return f"still running after close: {', '.join(left)}" if left else ""

    def _require_keys(self) -> None:
        if not self._description.keyed:
            raise NotApplicable("this simulator cannot start an episode from its episode key alone")


def main() -> None:
    """Test a benchmark as a child process: read (benchmark, steps, path) from stdin, and write findings to path."""
    benchmark, steps, path = pickle.load(sys.stdin.buffer)
    answer: Findings | UsageError
    try:
        answer = Inspection(benchmark, steps).run()
    except UsageError as error:
        answer = error
    with open(path, "wb") as file:
        pickle.dump(answer, file)
    sys.stdout.flush()
    os._exit(0)  # A thread that the env left running must not keep this process alive.
