"""Runs the `check` command, which tests a benchmark against the conformance rules and prints a line for each rule."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..core.benchmark import Benchmark
from ..core.episode.records import EpisodeKey, Floats, TimeStep
from ..core.episode.records import Image as Pixels
from ..core.errors import RunError, UsageError, explain
from ..core.system import process
from ..core.system.files import numbered
from ..sim import conformance
from ..sim.conformance import Findings, Verdict, first_difference

TIMEOUT_S = 3600.0
OUTPUT_BYTES = 4000
SIGNATURE = "lerobot-sim-ros check"

type Play = Callable[[Benchmark, EpisodeKey, Sequence[Floats]], list[TimeStep]]


def check(benchmark: Benchmark, steps: int, folder: Path, play_through_ros: Play) -> None:
    """Test a benchmark, print the verdict on each rule, and save an image from each camera.

    Raise a RunError if the benchmark breaks a rule.
    """
    findings = _inspect(benchmark, steps)
    findings.verdicts.insert(3, _through_ros(benchmark, findings, play_through_ros))
    for verdict in findings.verdicts:
        print(f"{verdict.state:<5} {verdict.rule}{': ' if verdict.detail else ''}{verdict.detail}")
    if findings.time_steps:
        for name, pixels in findings.time_steps[0].images.items():
            path = _save_picture(pixels, folder / f"{name.replace('/', '_')}.png")
            print(f"Camera {name}: {path}")
    if failed := sum(verdict.state == "FAIL" for verdict in findings.verdicts):
        raise RunError(f"{benchmark.type} breaks {failed} of {len(findings.verdicts)} rules. See the FAIL lines above.")


def _save_picture(pixels: Pixels, wanted: Path) -> Path:
    """Save a PNG and return its path. Overwrite an image from an earlier `check`, but no other file."""
    signature = PngInfo()
    signature.add_text("Software", SIGNATURE)
    path = next(path for path in numbered(wanted) if not path.exists() or SIGNATURE.encode() in path.read_bytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, pnginfo=signature)
    return path


def _inspect(benchmark: Benchmark, steps: int) -> Findings:
    """Test the benchmark in a new process, and return the findings.

    This process may have imported torch, so a test here would not show how the benchmark behaves in a sim node.
    """
    with tempfile.NamedTemporaryFile() as answer, tempfile.TemporaryFile() as log:
        code = f"import {process.__name__} as p; p.die_with_parent(); import {conformance.__name__} as c; c.main()"
        environment = {**os.environ, process.PARENT_VARIABLE: str(os.getpid())}
        request = pickle.dumps((benchmark, steps, answer.name))
        try:
            subprocess.run(
                [sys.executable, "-P", "-c", code],
                input=request,
                env=environment,
                stdout=log,
                stderr=log,
                timeout=TIMEOUT_S,
            )
            findings: Findings | UsageError = pickle.load(answer)
        except (subprocess.TimeoutExpired, EOFError):
            raise RunError(f"The simulator crashed or hung.{_last_output(log)}") from None
        if isinstance(findings, UsageError):
            raise UsageError(f"{findings}{_last_output(log)}")
        if not findings.time_steps:
            findings.verdicts[0] = replace(findings.verdicts[0], detail=findings.verdicts[0].detail + _last_output(log))
    return findings


def _last_output(log: IO[bytes]) -> str:
    log.seek(max(0, os.fstat(log.fileno()).st_size - OUTPUT_BYTES))
    output = log.read().decode(errors="replace").strip()
    return f"\nThe simulator's last output:\n{output}" if output else ""


def _through_ros(benchmark: Benchmark, direct: Findings, play: Play) -> Verdict:
    rule = "ROS equals direct stepping"
    if not direct.time_steps:
        return Verdict(rule, "skip", "no episode could be run")
    try:
        time_steps = play(benchmark, direct.key, direct.actions)
    except Exception as error:
        return Verdict(rule, "FAIL", explain(error))
    difference = first_difference(direct.time_steps, time_steps)
    return Verdict(rule, "FAIL" if difference else "pass", difference)
