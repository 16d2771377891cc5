"""Handles the `check` command, which tests a benchmark."""

from pathlib import Path

from ...jobs.check import check
from ...runtime.sim_node import play_through_ros
from ..flags.parsing import CommandLine
from ..flags.requests import CheckRequest
from ..resolving.benchmark import resolve_env


def run(line: CommandLine[CheckRequest]) -> int:
    """Test the benchmark that the flags select against the conformance rules, and return the exit code."""
    request = line.request
    benchmark = resolve_env(request.env_flags).benchmark
    check(benchmark, request.steps, Path(request.output_dir or Path("outputs/check", benchmark.type)), play_through_ros)
    return 0
