"""Implements the `Simulator` interface for any env that lerobot can run locally or serve."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import gymnasium
import numpy as np
from lerobot.sim import EnvDescriptor, LocalVectorEnv

from ..core.benchmark import DEMONSTRATIONS, LEROBOT_EVAL, Benchmark
from ..core.conditions import ALL, FACTORS, PHYSICAL, expanded, levels_of, require_factors
from ..core.episode.description import Task
from ..core.episode.records import PRIVILEGED, EpisodeKey, Floats, Image, TimeStep
from ..core.errors import RunError, UsageError
from ..core.run.allowances import refuse_unless_allowed
from ..core.system.sources import Source
from .benchmarks import adapter_for
from .conditions.episode import EpisodeCondition
from .conditions.looks import VisualFactorProbe
from .conditions.noise import noise_factors
from .conditions.objects import object_dofs
from .describing import describe
from .mujoco.calibration import Pinhole, RawFrame, calibrate
from .mujoco.camera_order import CameraOrder, require_rendered
from .mujoco.physics import StepReport, fps_problem, raised_blow_up
from .mujoco.rendering import Staging
from .mujoco.scene import Scene
from .playback import play_actions

if TYPE_CHECKING:  # These packages are optional extras.
    from lerobot.env_server import RemoteVectorEnv
    from mujoco import MjData, MjModel

type VectorEnv = LocalVectorEnv | RemoteVectorEnv  # A vector env that holds a single env.
type Block = AbstractContextManager[None]


class LerobotSimulator(ABC):
    """Runs a benchmark's episodes through lerobot. Subclasses build the env locally or connect to an env server.

    Only one task's env exists at a time, because two live LIBERO envs corrupt each other's frames.
    """

    def __init__(self, benchmark: Benchmark, privileged: bool, batch_size: int) -> None:
        self.benchmark, self._batch_size = benchmark, batch_size
        self.adapter = adapter_for(benchmark.sim)
        self._privileged = privileged
        self._raw_frames: list[RawFrame] = []
        self._camera_order = CameraOrder()
        self._world: tuple[MjModel, MjData] | None = None
        self._scene: Scene | None = None
        self._history: tuple[EpisodeKey, bytearray] | None = None  # The env's last episode key and its actions.
        self._first: EnvDescriptor | None = None
        self._latest = TimeStep({})
        self._condition: EpisodeCondition | None = None
        self.step_seconds = 0.0  # The sim time that the latest step took, or 0 if it cannot be measured.
        self.step_limit = 0
        # For the steps so far, whether their info reported success or failure. It is empty if that is not monitored.
        self.reported_success: set[bool] = set()
        self._look = self._chosen_look()
        self._env: VectorEnv | None = None
        self._prepare()
        requested = [name for name in map(str.strip, (benchmark.sim.get("task") or "").split(",")) if name]
        self._env = self._open(requested[0] if requested else None, None)
        self._first = self.env.descriptor
        has_own_code = benchmark.server is None and (benchmark.plugins or not self.adapter.built_in)
        self._source = self.adapter.source(benchmark.plugins) if has_own_code else Source()
        built = replace(benchmark, look=self._look)
        description = describe(built, self.adapter, self._first, requested, self._bounds(), self._source)
        self.description = replace(description, privileged=privileged)

    @property
    def env(self) -> VectorEnv:
        """Return the env of the current task. Do not use this between `close` and the next reset."""
        assert self._env is not None
        return self._env

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _open(self, suite: str | None, task_id: int | None) -> VectorEnv: ...

    @abstractmethod
    def _bounds(self) -> gymnasium.spaces.Box: ...

    def _rendering(self, images: bool, staging: Staging | None, skipped: Collection[int] = ()) -> Block:
        return nullcontext()

    def _chosen_look(self) -> str:
        """Return how textures are to be rendered: as in the benchmark's demonstrations, or as in lerobot-eval."""
        if self.adapter.has_two_looks and self.benchmark.server and self.benchmark.look == DEMONSTRATIONS:
            raise UsageError(f"--sim.look={DEMONSTRATIONS} cannot be used with an env server. Use a local simulator.")
        can_choose = self.adapter.has_two_looks and not self.benchmark.server
        return (self.benchmark.look or DEMONSTRATIONS) if can_choose else LEROBOT_EVAL

    @property
    def may_be_darker(self) -> bool:
        """Return whether the simulator's frames may be darker than those in the benchmark's demonstrations."""
        return self.adapter.has_two_looks and self._look != DEMONSTRATIONS

    def _building(self) -> AbstractContextManager[object]:
        return self.adapter.with_look_of_demonstrations() if self._look == DEMONSTRATIONS else nullcontext()

    def _watching(self) -> AbstractContextManager[StepReport]:
        return nullcontext(StepReport())

    def _before_reset(self, key: EpisodeKey) -> None:
        return

    @property
    def is_local_mujoco(self) -> bool:
        """Return whether the simulator uses MuJoCo in this process, so that its rendering and physics can be hooked."""
        return False

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> TimeStep:
        """Start the episode that `key` identifies, and build its task first if necessary. See `Simulator.reset`."""
        self._require_factors(key.condition)
        if images and self.description.is_chained(key.task):
            self._restore_state_after(key.previous(self._batch_size), previous_actions)
        self._build(key.task)
        self._condition = condition = EpisodeCondition(key, self.description, self.adapter)
        self._reset_env(key, images, condition.looks)
        condition.begin(self._world)
        self._latest = condition.seen(self._time_step(images))
        return self._latest

    def _build(self, task: Task) -> None:
        """Undo the last episode's changes to the world, and build the env of `task` if that env is not open already."""
        self._end_condition()
        if self._env is None or (self.env.task_group, self.env.task_id) != task:
            self.close()
            self._env = self._open(*task)

    def _reset_env(self, key: EpisodeKey, images: bool, staging: Staging | None) -> None:
        self._world = self._scene = None
        with self._building(), self._rendering(images, staging), self._watching() as report:
            self._before_reset(key)
            self.env.reset(seed=[key.seed])
        self._world, self._history = report.world, (key, bytearray())

    def _end_condition(self) -> None:
        condition, self._condition = self._condition, None
        if condition:
            condition.end()

    @cached_property
    def factors(self) -> list[str]:
        """Return the condition factors that this benchmark supports, such as `camera` or `mass`.

        The first call resets a local MuJoCo env, so do not make it during an episode.
        """
        found = noise_factors(self.description)
        if self.is_local_mujoco:
            key, probe = EpisodeKey(*self.description.tasks[0], 0, 0), VisualFactorProbe()
            self._build(key.task)
            self._reset_env(key, True, probe)
            found |= probe.factors if self.description.cameras else set()
            found |= set(PHYSICAL) if self._world and object_dofs(*self._world).any() else set()
            if not self.description.keyed:
                self.close()  # The env may count its resets, so this reset would change later episodes.
        return [factor for factor in FACTORS if factor in found]

    def expand_conditions(self, conditions: Sequence[str]) -> tuple[str, ...]:
        """Replace `all` with every condition that the benchmark supports. Raise a UsageError for an unsupported one."""
        listed = expanded(conditions, self.factors if ALL in conditions else ())
        for condition in listed:
            self._require_factors(condition)
        return tuple(listed)

    def _require_factors(self, condition: str) -> None:
        if not levels_of(condition).keys() <= noise_factors(self.description):
            require_factors(self.benchmark.type, levels_of(condition), self.factors)

    def step(self, action: Floats, images: bool, only: Collection[str] | None = None) -> TimeStep:
        """Apply one action, of shape (width,), and return the new time step. See `Simulator.step`.

        If the physics becomes unstable, the time step's `blow_up` says so, and no exception is raised.
        """
        wants_subset = bool(self.is_local_mujoco and only and len(only) < len(self.description.cameras))
        skipped = self._camera_order.to_skip(only or ()) if wants_subset and self.adapter.skips_rendering() else {}
        condition = self._condition
        assert condition is not None
        applied = condition.before_step(action)
        try:
            with self._rendering(images, condition.looks, skipped.values()), self._watching() as report:
                self.env.step(applied[None].copy())  # Pass a copy, because an env may clip its action in place.
        except Exception as error:
            if not (blow_up := raised_blow_up(error)):
                raise
            self.close()
            last = replace(self._latest, reward=0.0, terminated=True, is_success=False, blow_up=blow_up)
            return last if applied is action else replace(last, applied_action=applied)
        if self._history:
            self._history[1].extend(action.tobytes())
        noiseless = self._time_step(images, skipped)
        if skipped:
            require_rendered(noiseless.images, self._raw_frames)
        elif wants_subset:
            self._camera_order.learn(noiseless.images, self._raw_frames)
        self.step_seconds, self._latest = report.seconds, condition.seen(noiseless)
        return replace(self._latest, is_success=False, blow_up=report.blow_up) if report.blow_up else self._latest

    def require_scorable(self, allowed: Collection[str]) -> None:
        """Refuse to score an episode if the benchmark's files have changed, or if the env omits `is_success`."""
        if "changed_benchmark" not in allowed and (path := self._source.changed_data()):
            problem = f"The benchmark's file {path} changed during the run. The score would mix two versions."
            refuse_unless_allowed("changed_benchmark", allowed, problem)
        if self.reported_success == {False}:
            problem = (
                f"{self.benchmark.type} reported no success or failure in a whole episode, so its score would be 0% "
                'whatever the agent does. Make the env\'s step() return info["is_success"].'
            )
            refuse_unless_allowed("unreported_success", allowed, problem)

    def verify_fps(self, allowed: Collection[str]) -> None:
        """Refuse an fps setting that differs from the physics' real step rate. If no fps was set, adopt that rate."""
        if "fps" in allowed or (physics_hz := self.adapter.physics_hz() or self._measure_physics_hz()) is None:
            return
        problem = fps_problem(self.benchmark.type, self.description.fps, physics_hz)
        if problem and self.benchmark.sim.get("fps") is None:
            self.description = replace(self.description, fps=round(physics_hz, 6))
        elif problem:
            remedy = "Remove the env's fps flag, or set it to the rate of the physics."
            refuse_unless_allowed("fps", allowed, f"{problem}. {remedy}")

    def _measure_physics_hz(self) -> float | None:
        """Measure the steps per second of sim time, by taking two steps in a local MuJoCo env and then closing it.

        The result is None if the env is served or does not use MuJoCo, or if the steps fail or differ in length.
        """
        if self.benchmark.server or "mujoco" not in sys.modules:
            return None
        action = np.clip(0.0, self.description.action_low, self.description.action_high).astype(np.float32)
        seconds: list[float] = []
        with suppress(Exception):  # The first real episode will report the error.
            time_step = self.reset(EpisodeKey(*self.description.tasks[0], 0, 0), False)
            while len(seconds) < 2 and not time_step.done:
                time_step = self.step(action, False)
                seconds.append(self.step_seconds)
        self.close()
        return 1 / seconds[0] if len(set(seconds)) == 1 and seconds[0] else None

    def _restore_state_after(self, previous: EpisodeKey, actions: Floats | None) -> None:
        """Put the simulator in the state in which the `previous` episode left it, by replaying that episode if needed.

        Without actions, put the simulator in its newly built state.
        """
        if actions is None or not actions.size:
            if self._history and not self.adapter.restore_as_built():
                self.close()
        elif self._history != (previous, actions.tobytes()):
            for _ in play_actions(self, previous, actions):
                pass

    def calibrate(self, image: Image) -> Pinhole | None:
        """Return the intrinsics and pose of the camera that took an image of the latest step, or None if unknown."""
        return calibrate(self._condition.without_noise(image) if self._condition else image, self._raw_frames)

    def scene(self) -> Scene | None:
        """Return the 3D scene of the running episode, or None if the simulator does not use MuJoCo in this process."""
        if self._scene is None and self._world:
            self._scene = Scene(*self._world, self.adapter.visible_groups)
        return self._scene

    def close(self) -> None:
        """Free the env of the current task. The next reset builds it again."""
        self._end_condition()
        self._world = self._scene = None
        self._camera_order = CameraOrder()
        env, self._env, self._history = self._env, None, None
        if env is not None:
            env.close()

    def _time_step(self, images: bool, skipped: Collection[str] = ()) -> TimeStep:
        result = self.env.latest
        vectors, frames = {}, {}
        for feature in self.description.features:
            value = result.obs[feature.name][0]
            if value.shape != feature.shape or value.dtype != feature.dtype:
                raise RunError(
                    f"{feature.name} is {value.dtype} {value.shape}, but is declared as {feature.dtype} {feature.shape}"
                )
            if not feature.is_image:
                vectors[feature.name] = value.astype(np.float32).ravel()
            elif images and feature.name not in skipped:
                frames[feature.name] = value
        if self._privileged:
            vectors[PRIVILEGED] = self.adapter.privileged_state()
        flags = bool(result.terminated[0]), bool(result.truncated[0]), bool(result.is_success[0])
        metrics = {name: float(values[0]) for name, values in result.metrics.items()}
        return TimeStep(vectors, frames, result.task[0], float(result.reward[0]), *flags, metrics)
