"""Any simulator that lerobot runs or serves, as a `Simulator`."""

import importlib
import importlib.metadata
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

from .. import __version__
from ..core.benchmark import DEMONSTRATIONS, LEROBOT_EVAL, Benchmark
from ..core.conditions import ALL, FACTORS, PHYSICAL, expanded, levels_of, require_factors
from ..core.episode.components import checked_components
from ..core.episode.description import SOURCE, Description, Feature, Renderer, Task
from ..core.episode.records import PRIVILEGED, EpisodeKey, Floats, Image, TimeStep
from ..core.errors import RunError, UsageError, require_known
from ..core.run.allowances import refuse_unless_allowed
from ..core.system.sources import Source
from .benchmarks import adapter_for
from .conditions.episode import EpisodeCondition
from .conditions.looks import Survey
from .conditions.noise import noise_factors
from .conditions.objects import object_dofs
from .mujoco.calibration import Drawing, Pinhole, calibrate
from .mujoco.camera_order import CameraOrder, require_drawn
from .mujoco.physics import StepReport, fps_problem, raised_blow_up
from .mujoco.rendering import Staging
from .mujoco.scene import Scene
from .playback import play_actions

if TYPE_CHECKING:  # of extras
    from lerobot.env_server import RemoteVectorEnv
    from mujoco import MjData, MjModel

type VectorEnv = LocalVectorEnv | RemoteVectorEnv  # of one env
type Block = AbstractContextManager[None]


class LerobotSimulator(ABC):
    """Holds one task's env at a time: two live LIBERO envs corrupt each other's frames."""

    def __init__(self, benchmark: Benchmark, privileged: bool, batch_size: int) -> None:
        self.benchmark, self._batch_size = benchmark, batch_size
        self.adapter = adapter_for(benchmark.sim)
        self._privileged = privileged
        self._drawings: list[Drawing] = []
        self._camera_order = CameraOrder()
        self._world: tuple[MjModel, MjData] | None = None
        self._scene: Scene | None = None
        self._history: tuple[EpisodeKey, bytearray] | None = None  # the env's last episode and its actions
        self._first: EnvDescriptor | None = None
        self._latest = TimeStep({})
        self._condition: EpisodeCondition | None = None
        self.step_seconds = 0.0  # the sim time of the latest step, where that can be measured
        self.step_limit = 0
        self.reported_success: set[bool] = set()  # whether each step's info had it; empty where that is not watched
        self._look = self._chosen_look()
        self._env: VectorEnv | None = None
        self._prepare()
        requested = [name for name in map(str.strip, (benchmark.sim.get("task") or "").split(",")) if name]
        self._env = self._open(requested[0] if requested else None, None)
        self._first = self.env.descriptor
        self.description = self._describe(self.env.descriptor, requested)

    @property
    def env(self) -> VectorEnv:
        """The task that is built. There is none after `close`."""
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
        """Return the look to draw with. It is lerobot-eval's for a benchmark that has no other."""
        if self.adapter.has_two_looks and self.benchmark.server and self.benchmark.look == DEMONSTRATIONS:
            raise UsageError("An env server draws as lerobot-eval does, so this --sim.look needs a local simulator.")
        is_ours_to_choose = self.adapter.has_two_looks and not self.benchmark.server
        return (self.benchmark.look or DEMONSTRATIONS) if is_ours_to_choose else LEROBOT_EVAL

    @property
    def may_be_darker(self) -> bool:
        """Whether its frames may be darker than the benchmark's demonstrations."""
        return self.adapter.has_two_looks and self._look != DEMONSTRATIONS

    def _building(self) -> AbstractContextManager[object]:
        return self.adapter.with_look_of_demonstrations() if self._look == DEMONSTRATIONS else nullcontext()

    def _watching(self) -> AbstractContextManager[StepReport]:
        return nullcontext(StepReport())

    def _before_reset(self, key: EpisodeKey) -> None:
        return

    @property
    def is_local_mujoco(self) -> bool:
        """Whether its drawing and its physics can be watched."""
        return False

    def reset(self, key: EpisodeKey, images: bool, previous_actions: Floats | None = None) -> TimeStep:
        """Start the key's episode, building its task if another was built. See `Simulator`."""
        self._require_factors(key.condition)
        if images and self.description.is_chained(key.task):
            self._come_from(key.previous(self._batch_size), previous_actions)
        self._build(key.task)
        self._condition = condition = EpisodeCondition(key, self.description, self.adapter)
        self._reset_env(key, images, condition.looks)
        condition.begin(self._world)
        self._latest = condition.seen(self._time_step(images))
        return self._latest

    def _build(self, task: Task) -> None:
        """Have the task's env, with a nominal model."""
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
        """Those that its conditions may have. For a local MuJoCo env this takes a reset, so ask between episodes."""
        found = noise_factors(self.description)
        if self.is_local_mujoco:
            key, survey = EpisodeKey(*self.description.tasks[0], 0, 0), Survey()
            self._build(key.task)
            self._reset_env(key, True, survey)
            found |= survey.factors if self.description.cameras else set()
            found |= set(PHYSICAL) if self._world and object_dofs(*self._world).any() else set()
            if not self.description.keyed:
                self.close()  # it may count its resets
        return [factor for factor in FACTORS if factor in found]

    def expand_conditions(self, conditions: Sequence[str]) -> tuple[str, ...]:
        """A run's conditions without `all`. Raises a UsageError for a factor that the benchmark lacks."""
        each = expanded(conditions, self.factors if ALL in conditions else ())
        for condition in each:
            self._require_factors(condition)
        return tuple(each)

    def _require_factors(self, condition: str) -> None:
        if not levels_of(condition).keys() <= noise_factors(self.description):
            require_factors(self.benchmark.type, levels_of(condition), self.factors)

    def step(self, action: Floats, images: bool, only: Collection[str] | None = None) -> TimeStep:
        """Apply one action, of shape (width,). A blow-up of the physics is returned, not raised. See `Simulator`."""
        is_choosy = bool(self.is_local_mujoco and only and len(only) < len(self.description.cameras))
        skipped = self._camera_order.to_skip(only or ()) if is_choosy and self.adapter.skips_rendering() else {}
        condition = self._condition
        assert condition is not None
        applied = condition.before_step(action)
        try:
            with self._rendering(images, condition.looks, skipped.values()), self._watching() as report:
                self.env.step(applied[None].copy())  # an env may clip its action in place
        except Exception as error:
            if not (blow_up := raised_blow_up(error)):
                raise
            self.close()
            last = replace(self._latest, reward=0.0, terminated=True, is_success=False, blow_up=blow_up)
            return last if applied is action else replace(last, applied_action=applied)
        if self._history:
            self._history[1].extend(action.tobytes())
        drawn = self._time_step(images, skipped)
        if skipped:
            require_drawn(drawn.images, self._drawings)
        elif is_choosy:
            self._camera_order.learn(drawn.images, self._drawings)
        self.step_seconds, self._latest = report.seconds, condition.seen(drawn)
        return replace(self._latest, is_success=False, blow_up=report.blow_up) if report.blow_up else self._latest

    def require_scorable(self, allowed: Collection[str]) -> None:
        """Refuse to score an episode if the benchmark's files have changed, or no step so far has reported success."""
        if "changed_benchmark" not in allowed and (path := self._source.changed_data()):
            problem = f"The benchmark's file {path} changed during the run. One score would be of two different things."
            refuse_unless_allowed("changed_benchmark", allowed, problem)
        if self.reported_success == {False}:
            problem = (
                f"{self.benchmark.type} reported no success or failure in a whole episode, so its score would be 0% "
                'whatever the agent does. Have its step return info["is_success"].'
            )
            refuse_unless_allowed("unreported_success", allowed, problem)

    def verify_fps(self, allowed: Collection[str]) -> None:
        """Refuse an fps that is only a label. Where the settings name none, take that of the physics."""
        if "fps" in allowed or (physics_hz := self.adapter.physics_hz() or self._measure_physics_hz()) is None:
            return
        problem = fps_problem(self.benchmark.type, self.description.fps, physics_hz)
        if problem and self.benchmark.sim.get("fps") is None:
            self.description = replace(self.description, fps=round(physics_hz, 6))
        elif problem:
            way_out = "Drop the env's fps flag, or give it a rate that the physics keeps."
            refuse_unless_allowed("fps", allowed, f"{problem}. {way_out}")

    def _measure_physics_hz(self) -> float | None:
        """By two steps of a local MuJoCo env, which is then built anew. None if they differ or fail."""
        if self.benchmark.server or "mujoco" not in sys.modules:
            return None
        action = np.clip(0.0, self.description.action_low, self.description.action_high).astype(np.float32)
        seconds: list[float] = []
        with suppress(Exception):  # the first episode then reports it
            time_step = self.reset(EpisodeKey(*self.description.tasks[0], 0, 0), False)
            while len(seconds) < 2 and not time_step.done:
                time_step = self.step(action, False)
                seconds.append(self.step_seconds)
        self.close()
        return 1 / seconds[0] if len(set(seconds)) == 1 and seconds[0] else None

    def _come_from(self, previous: EpisodeKey, actions: Floats | None) -> None:
        """Leave the simulator as that episode did, or as new if no actions are given."""
        if actions is None or not actions.size:
            if self._history and not self.adapter.make_new():
                self.close()
        elif self._history != (previous, actions.tobytes()):
            for _ in play_actions(self, previous, actions):
                pass

    def calibrate(self, image: Image) -> Pinhole | None:
        """The camera of an image of the latest step, where the simulator has one."""
        return calibrate(self._condition.as_drawn(image) if self._condition else image, self._drawings)

    def scene(self) -> Scene | None:
        """The running episode's MuJoCo world, where it is in this process."""
        if self._scene is None and self._world:
            self._scene = Scene(*self._world, self.adapter.visible_groups)
        return self._scene

    def close(self) -> None:
        """Release the task. The next reset builds it anew."""
        self._end_condition()
        self._world = self._scene = None
        self._camera_order = CameraOrder()
        env, self._env, self._history = self._env, None, None
        if env is not None:
            env.close()

    def _time_step(self, images: bool, skipped: Collection[str] = ()) -> TimeStep:
        result = self.env.latest
        vectors, pictures = {}, {}
        for feature in self.description.features:
            value = result.obs[feature.name][0]
            if value.shape != feature.shape or value.dtype != feature.dtype:
                raise RunError(
                    f"{feature.name} is {value.dtype} {value.shape}, but is declared as {feature.dtype} {feature.shape}"
                )
            if not feature.is_image:
                vectors[feature.name] = value.astype(np.float32).ravel()
            elif images and feature.name not in skipped:
                pictures[feature.name] = value
        if self._privileged:
            vectors[PRIVILEGED] = self.adapter.privileged_state()
        flags = bool(result.terminated[0]), bool(result.truncated[0]), bool(result.is_success[0])
        metrics = {name: float(values[0]) for name, values in result.metrics.items()}
        return TimeStep(vectors, pictures, result.task[0], float(result.reward[0]), *flags, metrics)

    def _describe(self, descriptor: EnvDescriptor, requested: list[str]) -> Description:
        require_known("task", requested, descriptor.tasks)
        *features, action = (
            Feature(spec.name, spec.dtype, spec.shape, spec.names)
            for spec in (*descriptor.features, descriptor.action_feature)
        )
        suites = {suite: list(descriptor.tasks[suite]) for suite in requested or descriptor.tasks}
        if self.benchmark.task_ids:
            for suite, offered in suites.items():
                require_known(f"task id in {suite}:", self.benchmark.task_ids, offered)
                suites[suite] = sorted(set(self.benchmark.task_ids))
        served = self.benchmark.server is not None
        versions = {"lerobot_sim_ros": __version__}
        packages = ["lerobot", "numpy", "gymnasium"]
        if not served:
            packages += self.adapter.packages
            if "mujoco" in sys.modules:
                packages.append("mujoco")
        for package in packages:
            with suppress(importlib.metadata.PackageNotFoundError):
                versions[package] = importlib.metadata.version(package)
        has_own_code = not served and (self.benchmark.plugins or not self.adapter.built_in)
        self._source = self.adapter.source(self.benchmark.plugins) if has_own_code else Source()
        if self._source.digest:
            versions[SOURCE] = self._source.digest
        # The server's address is the user's business, and results get shared.
        stored = replace(self.benchmark, server={} if served else None, look=self._look)
        if stored.components is None:
            names = [name for feature in (*features, action) for name in feature.names]
            components = checked_components(self.adapter.components(), list(dict.fromkeys(names)))
            stored = replace(stored, components=components)
        return Description(
            benchmark=self.benchmark.type,
            semantics=descriptor.semantics,
            robot_type=descriptor.robot_type or "sim_robot",
            fps=float(descriptor.fps),
            control_mode=descriptor.control_mode,
            features=tuple(features),
            action=action,
            action_low=tuple(self._bounds().low.astype(np.float32).tolist()),
            action_high=tuple(self._bounds().high.astype(np.float32).tolist()),
            suites=suites,
            max_episode_steps=descriptor.max_episode_steps,
            keyed=self.adapter.keyed(served),
            chained={suite: chained for suite in suites if (chained := self.adapter.chained_task_ids(suite))},
            privileged=self._privileged,
            simulator=stored,
            versions=versions,
            newest_source=self._source.newest,
            renderer=Renderer() if served else self.adapter.renderer(),
        )
