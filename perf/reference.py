"""Scores the published checkpoint that the manifest lists for each benchmark. This needs the Hugging Face Hub.

Usage: python -m perf.reference [BENCHMARK …]
"""

import json
import subprocess
import sys
from pathlib import Path

from lerobot_sim_ros.core.manifest import local_benchmarks

from .commands import OURS

FOLDER = Path("outputs/reference")


def commands(name: str) -> list[list[str]]:
    """Return the arguments of each command that is needed to score this benchmark's checkpoint, ending with `eval`."""
    reference, folder = local_benchmarks()[name].reference, FOLDER / name
    checkpoint, conversions = reference["checkpoint"], []
    if reference.get("migrate"):
        source, checkpoint = checkpoint, folder.with_name(f"{name}_checkpoint")
        if not (checkpoint / "policy_postprocessor.json").exists():
            conversions.append(["convert", source, f"--output_dir={checkpoint}"])
    flags = [f"--{key}={x if isinstance(x, str) else json.dumps(x)}" for key, x in reference["flags"].items()]
    flags += [f"--env.type={name}", f"--policy.path={checkpoint}", f"--output_dir={folder}", "--resume=true"]
    return [*conversions, ["eval", *flags]]


def reproduce(name: str) -> str:
    reference, folder = local_benchmarks()[name].reference, FOLDER / name
    for arguments in commands(name):
        subprocess.run([OURS, *arguments], check=True)
    overall = json.loads((folder / "metrics.json").read_text())["overall"]
    low, high = overall["pc_success_ci95"]
    published = "none" if reference["pc_success"] is None else f"{reference['pc_success']}%"
    return (
        f"{name}: {overall['pc_success']:.1f}% ({low:.1f} to {high:.1f}); published: {published}, {reference['source']}"
    )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - local_benchmarks().keys():
        sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choices: {', '.join(local_benchmarks())}")
    try:
        print("\n".join([reproduce(name) for name in sys.argv[1:] or local_benchmarks()]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
