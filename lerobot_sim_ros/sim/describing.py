"""Builds the description that a sim publishes, from what lerobot and the benchmark's adapter say about an env."""

import importlib.metadata
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box
from lerobot.sim import EnvDescriptor

from .. import __version__
from ..core.benchmark import Benchmark
from ..core.episode.components import checked_components
from ..core.episode.description import SOURCE, Description, Feature, Renderer
from ..core.errors import require_known
from ..core.system.sources import Source
from .benchmarks import Adapter


def describe(
    benchmark: Benchmark,
    adapter: Adapter,
    descriptor: EnvDescriptor,
    requested: Sequence[str],
    bounds: Box,
    source: Source,
) -> Description:
    """Describe an env that has been built. Raise a UsageError if it lacks a suite or a task that was asked for.

    Args:
        benchmark: The settings from which the env was built.
        adapter: This package's knowledge of that benchmark.
        descriptor: lerobot's description of the env.
        requested: The suites that the user named. If it is empty, all suites are described.
        bounds: The env's action space.
        source: The hashed files of a benchmark that is not built in.
    """
    require_known("task", requested, descriptor.tasks)
    *features, action = (
        Feature(spec.name, spec.dtype, spec.shape, spec.names)
        for spec in (*descriptor.features, descriptor.action_feature)
    )
    suites = {suite: list(descriptor.tasks[suite]) for suite in requested or descriptor.tasks}
    if benchmark.task_ids:
        for suite, offered in suites.items():
            require_known(f"task id in {suite}:", benchmark.task_ids, offered)
            suites[suite] = sorted(set(benchmark.task_ids))
    served = benchmark.server is not None
    # The server's address is not stored, because it is private and results get shared.
    stored = replace(benchmark, server={} if served else None)
    if stored.components is None:
        names = [name for feature in (*features, action) for name in feature.names]
        stored = replace(stored, components=checked_components(adapter.components(), list(dict.fromkeys(names))))
    return Description(
        benchmark=benchmark.type,
        semantics=descriptor.semantics,
        robot_type=descriptor.robot_type or "sim_robot",
        fps=float(descriptor.fps),
        control_mode=descriptor.control_mode,
        features=tuple(features),
        action=action,
        action_low=tuple(bounds.low.astype(np.float32).tolist()),
        action_high=tuple(bounds.high.astype(np.float32).tolist()),
        suites=suites,
        max_episode_steps=descriptor.max_episode_steps,
        keyed=adapter.keyed(served),
        chained={suite: chained for suite in suites if (chained := adapter.chained_task_ids(suite))},
        simulator=stored,
        versions=_versions(adapter, served, source),
        newest_source=source.newest,
        renderer=Renderer() if served else adapter.renderer(),
    )


def _versions(adapter: Adapter, served: bool, source: Source) -> dict[str, str]:
    versions = {"lerobot_sim_ros": __version__}
    packages = ["lerobot", "numpy", "gymnasium"]
    if not served:
        packages += adapter.packages
        if "mujoco" in sys.modules:
            packages.append("mujoco")
    for package in packages:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    if source.digest:
        versions[SOURCE] = source.digest
    return versions
