"""`--env.*` flags to a `Benchmark`, through lerobot's config classes."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any

from ..errors import UsageError, explain
from ..manifest import local_benchmarks
from ..records import Benchmark, differences

PLUGIN_FLAG = "discover_packages_path"
# A server loads an EnvHub repository from its own copy, and opens whichever of its tasks is asked for.
MAY_DIFFER_ON_A_SERVER = ("hub_path", "trust_remote_code", "hub_cache_dir", "gym_kwargs.task_ids")


@dataclass(frozen=True)
class ResolvedEnv:
    benchmark: Benchmark
    flags: dict[str, str]  # without the plugin flag
    expert: str  # MODULE:FUNCTION; empty if there is none
    shortened: bool  # episode_length is below the benchmark's own


def split_plugins(flags: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    rest = {name: text for name, text in flags.items() if name != PLUGIN_FLAG}
    return rest, [flags[PLUGIN_FLAG]] if PLUGIN_FLAG in flags else []


def resolve_env(given: dict[str, str], prefix: str = "env") -> ResolvedEnv:
    from lerobot.envs import EnvConfig

    from ..agents.configs import decode_choice, load_plugins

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
    return ResolvedEnv(benchmark, flags, entry.expert if entry else getattr(config, "expert", ""), shortened)


def _sim_settings(config: Any) -> dict[str, Any]:
    if getattr(config, "use_native_batch", False):
        raise UsageError(
            f"{config.type} runs its repository's own batched env, for which lerobot has no description and no way to "
            "step one env. If the repository has a plain make_env or a vector_env_fns, --env.use_native_batch=false "
            "runs it one env at a time. Otherwise use lerobot-eval."
        )
    try:
        return dict(json.loads(json.dumps(config.sim_settings())))
    except Exception as error:
        raise UsageError(f"{config.type} cannot run as a simulator: {explain(error)}") from error


def _served_settings(benchmark: Benchmark, config: Any) -> dict[str, Any]:
    """What the server really runs. lerobot only warns if its options differ, but those are other scores."""
    from lerobot.envs.factory import check_served

    from ..sim.simulator import not_installed, server_client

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
    asked, running = _flat(benchmark.sim.get("kwargs") or {}), _flat(served["kwargs"])
    try:
        usual = _flat(type(config)(task=config.task, server=config.server).sim_settings().get("kwargs") or {})
    except (TypeError, ValueError):
        usual = {}
    # An option that the server's file leaves out has its default there.
    running = {**usual, **running}
    names = [name for name in asked if not name.endswith(MAY_DIFFER_ON_A_SERVER)]
    if changed := differences({name: running.get(name) for name in names}, {name: asked[name] for name in names}):
        raise UsageError(
            f"The env server at {endpoint} runs another environment than this command describes (server against "
            "command):\n  " + "\n  ".join(changed)
        )
    return {**served, "task": task}


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
