"""Collects the provenance of a run: when, on what machine and with which software versions it was made."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path

from .. import __version__
from ..core.run.provenance import Provenance
from ..core.run.spec import RunSpec
from ..core.settings import Effect, settings_with
from ..core.system.privacy import without_paths
from ..sim.benchmarks import is_built_in

PACKAGES = ("lerobot", "torch", "torchvision", "numpy", "gymnasium", "mujoco", "ros-rclpy")


def provenance(run: RunSpec) -> Provenance:
    """Return the start time, software versions and settings to store with an evaluation that starts now."""
    packages = {}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    checkpoints = {agent.name: agent.provenance()["checkpoint"] for agent in run.agents}
    stored = {
        "version": __version__,
        "commit": _commit(),
        "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "packages": packages,
        **run.agents[0].provenance(),
        **({"checkpoints": checkpoints} if len(checkpoints) > 1 else {}),
        **settings_with(run, Effect.NOTED),
        "replay_flags": _replay_flags(run),
    }
    return Provenance.from_json(stored)


def _replay_flags(run: RunSpec) -> list[str]:
    """Return the `--env.*` flags that the `replay` command needs to rebuild the benchmark.

    A built-in benchmark needs none, because its bag has all that is required. The address of an env server is left out,
    because these flags are stored in results that may be shared.
    """
    if is_built_in(run.benchmark.simulator.sim):
        return []
    flags = run.benchmark.env_flags
    return without_paths([f"--env.{name}={text}" for name, text in flags.items() if not name.startswith("server")])


def _commit() -> str | None:
    """Return this package's git commit, from its checkout or its installation record, or None if it is unknown."""
    checkout = Path(__file__).parents[2]
    with suppress(OSError, subprocess.CalledProcessError, PackageNotFoundError, KeyError):
        if (checkout / ".git").exists():
            command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
        origin = json.loads(distribution("lerobot_sim_ros").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None
