"""The rules that a benchmark must keep, as far as they can be checked without ROS."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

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
    """The result of one rule."""

    rule: str
    state: str  # pass, FAIL or skip
    detail: str = ""


@dataclass
class Findings:
    """The reference episode, which has one time step more than actions, and each rule's verdict."""

    key: EpisodeKey  # the reference episode, which all others are compared with
    actions: list[Floats] = field(default_factory=list)
    time_steps: list[TimeStep] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)


class NotApplicable(Exception):
    """Raised by a rule that has to be skipped, with the reason."""


def first_difference(expected: Sequence[TimeStep], actual: Sequence[TimeStep]) -> str:
    """Images are compared where `actual` has them."""
    for step, (a, b) in enumerate(zip(expected, actual, strict=False)):
        arrays: dict[str, np.ndarray] = {**a.vectors, **a.images}
        others: dict[str, np.ndarray] = {**b.vectors, **b.images}
        for name, value in others.items():
            if not np.array_equal(arrays[name], value, equal_nan=True):
                return f"{name} differs at step {step}"
        if (a.reward, a.is_success, a.done) != (b.reward, b.is_success, b.done):
            return f"reward, success or end differs at step {step}"
    return "" if len(expected) == len(actual) else f"{len(actual) - 1} steps instead of {len(expected) - 1}"


class Inspection:
    """Each rule returns what is wrong, or nothing."""

    def __init__(self, benchmark: Benchmark, steps: int) -> None:
        self._sim, self._steps = open_simulator(benchmark), steps
        self._description, self._served = self._sim.description, benchmark.server is not None
        self._step_seconds: set[float] = set()
        self.findings = Findings(EpisodeKey(*self._description.tasks[0], 0, 1000))

    def run(self) -> Findings:
        """Check every rule, and close the simulator."""
        rules: dict[str, Callable[[], str]] = {
            "shapes, dtypes and names match the description": self._matches_description,
            "is_success is reported": self._reports_success,
            "the same key gives the same episode, also after others": self._is_repeatable,
            "skipped rendering changes nothing": self._may_skip_rendering,
            "each factor changes an episode, and no later one": self._has_working_factors,
            "the step cap holds": self._keeps_its_cap,
            "a finished episode is frozen": self._freezes,
            "frames are not blank": self._has_pictures,
            "fps is that of the physics": self._keeps_its_fps,
            "no torch import": self._needs_no_torch,
            "nothing is left running": self._leaves_nothing,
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

    def _action(self, time_step: TimeStep, random: np.random.Generator) -> Floats:
        low, high = np.array([self._description.action_low, self._description.action_high])
        if np.isfinite([low, high]).all():
            return np.asarray(random.uniform(low, high), np.float32)
        follows_state = self._description.action.names == self._description.state_names
        return (random.uniform(-0.2, 0.2, len(low)) + (time_step.vectors[STATE] if follows_state else 0)).astype(
            np.float32
        )

    def _play(self, key: EpisodeKey, drawn: Callable[[int], bool] = lambda _: True) -> list[TimeStep]:
        """The reference episode's actions, from `key`."""
        time_steps = [self._sim.reset(key, drawn(0))]
        for step, action in enumerate(self.findings.actions, start=1):
            if not time_steps[-1].done:
                time_steps.append(self._sim.step(action, drawn(step)))
        return time_steps

    def _matches_description(self) -> str:
        random = np.random.default_rng(0)
        time_steps = [self._sim.reset(self.findings.key, True)]  # the simulator itself refuses other shapes and dtypes
        while len(time_steps) <= self._steps and not time_steps[-1].done:
            self.findings.actions.append(self._action(time_steps[-1], random))
            time_steps.append(self._sim.step(self.findings.actions[-1], True))
            self._step_seconds.add(self._sim.step_seconds)
        self.findings.time_steps = time_steps
        if extra := self._sim.env.latest.obs.keys() - {feature.name for feature in self._description.features}:
            return f"not in the observation space: {', '.join(extra)}"
        finite = all(np.isfinite(vector).all() for time_step in time_steps for vector in time_step.vectors.values())
        return "" if finite else "an observation holds NaN or infinity"

    def _reports_success(self) -> str:
        if self._served:
            raise NotApplicable("a server sends false where its simulator says nothing")
        reported = False not in self._sim.reported_success
        return "" if reported else "step's info has no is_success, so every episode would count as a failure"

    def _is_repeatable(self) -> str:
        self._require_keys()
        key = self.findings.key
        if difference := first_difference(self.findings.time_steps, self._play(key)):
            return f"run twice in a row, {difference}"
        others = {key.task, self._description.tasks[-1]}
        for task in sorted(others, key=key.task.__eq__):
            self._play(EpisodeKey(*task, 1, key.seed + 1), lambda _: False)
        difference = first_difference(self.findings.time_steps, self._play(key))
        return difference and f"after other episodes, {difference}"

    def _may_skip_rendering(self) -> str:
        if self._served or not self._sim.adapter.skips_rendering():
            raise NotApplicable("this simulator draws every frame")
        self._require_keys()
        last = len(self.findings.actions)
        return first_difference(self.findings.time_steps, self._play(self.findings.key, lambda step: step == last))

    def _has_working_factors(self) -> str:
        self._require_keys()
        if any(verdict.state == "FAIL" for verdict in self.findings.verdicts):
            raise NotApplicable("it builds on the rules above")
        return factor_faults(self._sim, self._action)

    def _keeps_its_cap(self) -> str:
        time_step, random = self._sim.reset(self.findings.key, False), np.random.default_rng(1)
        limit, steps = self._sim.env.descriptor.max_episode_steps, 0
        while not time_step.done and steps <= limit:
            time_step, steps = self._sim.step(self._action(time_step, random), False), steps + 1
        if not self._served and not self._sim.adapter.declares_limit():
            return f"the env declares no limit, so lerobot cuts it at {limit} steps"
        kept = time_step.terminated or (time_step.truncated and steps == limit)
        return "" if kept else f"the limit is {limit} steps, but the episode was cut at {steps}"

    def _freezes(self) -> str:
        action = self.findings.actions[0]
        ended = self._sim.step(action, False)
        time.sleep(0.2)  # a simulator with a thread of its own would move on
        again = self._sim.step(action, False)
        return first_difference([replace(ended, reward=0.0)], [again]).replace("at step 0", "after the end")

    def _has_pictures(self) -> str:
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
            raise NotApplicable("only time that passes by calls of mujoco.mj_step in this process can be measured")
        return max(fps_problem(self._description.benchmark, self._description.fps, rate) for rate in rates)

    def _needs_no_torch(self) -> str:
        if self._sim.adapter.imports_torch and not self._served:
            raise NotApplicable("the simulator itself needs it")
        return "building the env imports torch, which slows every worker's start" if "torch" in sys.modules else ""

    def _leaves_nothing(self) -> str:
        self._sim.close()
        time.sleep(0.2)
        children = [child for child in psutil.Process().children(recursive=True) if child.status() != "zombie"]
        left = [f"process {child.name()}" for child in children]
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        threads = [t for t in threading.enumerate() if t is not threading.main_thread() and not t.daemon]
        left += [f"thread {thread.name}" for thread in threads]
        return f"after close: {', '.join(left)}" if left else ""

    def _require_keys(self) -> None:
        if not self._description.keyed:
            raise NotApplicable("this simulator cannot start an episode from its key")


def main() -> None:
    """Reads (benchmark, steps, path) from standard input, and writes the findings to that path."""
    benchmark, steps, path = pickle.load(sys.stdin.buffer)
    answer: Findings | UsageError
    try:
        answer = Inspection(benchmark, steps).run()
    except UsageError as error:
        answer = error
    with open(path, "wb") as file:
        pickle.dump(answer, file)
    sys.stdout.flush()
    os._exit(0)  # a thread that the env left must not keep this process
