"""Converts the `--env.*` flags to a `Benchmark`, using lerobot's config classes."""

import json
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

from ...core.benchmark import Benchmark
from ...core.differences import differences
from ...core.errors import UsageError, explain
from ...core.manifest import local_benchmarks
from ...core.settings import Json
from ...core.system.console import announce_import
from . import env_cache

if TYPE_CHECKING:
    from lerobot.envs import EnvConfig

# A server loads an EnvHub repository from its own copy, and opens whichever of its tasks is asked for.
MAY_DIFFER_ON_A_SERVER = ("hub_path", "trust_remote_code", "hub_cache_dir", "gym_kwargs.task_ids")


@dataclass(frozen=True)
class ResolvedEnv:
    """Holds the benchmark settings that lerobot's env config derives from the `--env.*` flags."""

    benchmark: Benchmark
    expert: str  # The scripted expert, as MODULE:FUNCTION. It is empty if the benchmark has none.
    shortened: bool  # True if episode_length is below the benchmark's default.


def resolve_env(flags: dict[str, str], prefix: str = "env") -> ResolvedEnv:
    """Convert the `--env.*` flags to the settings that build the simulator.

    The keys of `flags` lack the prefix, so `--env.task` is `task`. The result for a local built-in benchmark is cached
    on disk, so that later calls with the same flags need not import torch.
    """
    if cached := env_cache.load(flags):
        benchmark = Benchmark(**cached["benchmark"])
        return ResolvedEnv(benchmark, local_benchmarks()[benchmark.type].expert, cached["shortened"])
    announce_import("for the benchmark's settings")
    env = _ask_lerobot(flags, prefix)
    if env.benchmark.type in local_benchmarks() and not env.benchmark.plugins and not env.benchmark.server:
        env_cache.store(flags, {"benchmark": asdict(env.benchmark), "shortened": env.shortened})
    return env


def _ask_lerobot(given: dict[str, str], prefix: str) -> ResolvedEnv:
    from lerobot.envs import EnvConfig

    from ...core.lerobot_configs import decode_choice, load_plugins, split_plugins

    flags, plugins = split_plugins(given)
    load_plugins(plugins)
    config = decode_choice(EnvConfig, prefix, flags)
    if not plugins and (package := type(config).__module__.partition(".")[0]) != "lerobot":
        plugins = [package]
    sim, server = _sim_settings(config), asdict(config.server) if config.server else None
    benchmark = Benchmark(config.type, sim, server, plugins)
    if server:
        task_ids = getattr(config, "task_ids", None)
        benchmark = Benchmark(config.type, _served_settings(benchmark, config), server, plugins, task_ids)
    entry = local_benchmarks().get(config.type)
    length = getattr(config, "episode_length", None)
    default = next((item.default for item in fields(config) if item.name == "episode_length"), None)
    shortened = length is not None and (not isinstance(default, int) or length < default)
    return ResolvedEnv(benchmark, entry.expert if entry else getattr(config, "expert", ""), shortened)


def _sim_settings(config: "EnvConfig") -> Json:
    if getattr(config, "use_native_batch", False):
        raise UsageError(
            f"{config.type} runs its repository's own batched env, which lerobot can neither describe nor step one "
            "env at a time. If the repository has a plain make_env or a vector_env_fns, pass "
            "--env.use_native_batch=false. Otherwise use lerobot-eval."
        )
    try:
        return dict(json.loads(json.dumps(config.sim_settings())))
    except Exception as error:
        raise UsageError(f"{config.type} cannot run as a simulator: {explain(error)}") from error


def _served_settings(benchmark: Benchmark, config: "EnvConfig") -> Json:
    """Return the env server's simulator settings, and raise a UsageError if they differ from the `--env.*` flags.

    lerobot only warns about such a difference, but it would change the scores.
    """
    from lerobot.envs.factory import check_served

    from ...sim.opening import not_installed
    from ...sim.served import server_client

    endpoint, task = config.server.endpoint, benchmark.sim.get("task") or ""
    try:
        client = server_client(benchmark)
        try:
            served = json.loads(json.dumps(client.describe(task.split(",")[0].strip() or None).config))
        finally:
            client.close()
        check_served(served, {**benchmark.sim, "kwargs": {}}, endpoint)
    except ImportError as error:
        raise not_installed(benchmark, error) from error
    except Exception as error:
        raise UsageError(str(error)) from error
    asked, running = _flatten(benchmark.sim.get("kwargs") or {}), _flatten(served["kwargs"])
    try:
        defaults = _flatten(type(config)(task=config.task, server=config.server).sim_settings().get("kwargs") or {})
    except (TypeError, ValueError):
        defaults = {}
    # The server uses the default for any option that its config file leaves out.
    running = {**defaults, **running}
    names = [name for name in asked if not name.endswith(MAY_DIFFER_ON_A_SERVER)]
    sides = "the server", "this command"
    if changed := differences({x: running.get(x) for x in names}, {x: asked[x] for x in names}, sides):
        raise UsageError(
            f"The env server at {endpoint} runs a different environment than this command describes. Change the "
            "env flags to match the server:\n  " + "\n  ".join(changed)
        )
    return {**served, "task": task}


def _flatten(tree: Json, prefix: str = "") -> Json:
    flat: Json = {}
    for name, value in tree.items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
