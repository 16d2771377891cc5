"""How and where a run was made."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from typing import Any

from .. import __version__

PACKAGES = ("lerobot", "torch", "torchvision", "numpy", "gymnasium", "mujoco", "ros-rclpy")


def provenance() -> dict[str, Any]:
    packages = {}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    return {
        "version": __version__,
        "commit": _commit(),
        "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "packages": packages,
    }


def _commit() -> str | None:
    """Of the checkout that this runs from, or of the git URL that it was installed from."""
    checkout = Path(__file__).parents[2]
    with suppress(OSError, subprocess.CalledProcessError, PackageNotFoundError, KeyError):
        if (checkout / ".git").exists():
            command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
        origin = json.loads(distribution("lerobot_sim_ros").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None
