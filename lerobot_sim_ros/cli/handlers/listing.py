"""Handles the `list` command, which shows the available env types."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...core.manifest import local_benchmarks, served_benchmarks
from ...core.system.console import announce_import
from ..flags.parsing import CommandLine
from ..flags.requests import ListRequest

if TYPE_CHECKING:
    from lerobot.envs import EnvConfig


def run(line: CommandLine[ListRequest]) -> int:
    """Print a table of the env types and whether each is ready to run, and return the exit code."""
    announce_import("for the env types")
    from lerobot.envs import EnvConfig

    from ...core.lerobot_configs import load_plugins, split_plugins

    load_plugins(split_plugins(line.request.env_flags)[1])
    rows = [("type", "state", "suites"), *sorted(_row(*choice) for choice in EnvConfig.get_known_choices().items())]
    widths = [max(len(row[column]) for row in rows) for column in range(2)]
    for name, state, suites in rows:
        print(f"{name:<{widths[0]}}  {state:<{widths[1]}}  {suites}".rstrip())
    return 0


def _row(name: str, config_class: type["EnvConfig"]) -> tuple[str, str, str]:
    task = getattr(config_class, "task", None) or ""
    if name in served_benchmarks():
        return name, "needs a server", served_benchmarks()[name]
    # A subclass of a benchmark's config needs that benchmark's packages. For example, RoboCerebra needs LIBERO's.
    names = {choice: name for name, choice in config_class.get_known_choices().items()}
    for parent in config_class.__mro__:
        if entry := local_benchmarks().get(names.get(parent, "")):
            state = "ready" if find_spec(entry.module) else f"needs the '{entry.extra}' extra"
            return name, state, ", ".join(entry.suites)
    if getattr(config_class, "use_native_batch", False):
        return name, "refused: it batches natively", ""
    if hasattr(config_class, "hub_path"):
        return name, "ready, with --env.hub_path", "the repository's own"
    if hasattr(config_class, "robot"):
        return name, "refused: it is a real robot", ""
    return name, "ready", task
