"""`check`: the conformance rules, a line each."""

import os
import pickle
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..errors import RunError, UsageError, explain
from ..files import numbered
from ..graph.plan import NodeSpec, Plan
from ..graph.processes import Graph
from ..records import Benchmark, Frame
from ..records import Image as Pixels
from ..ros import nodes
from ..ros.gym_env import RosSimEnv
from ..ros.nodes import sim
from ..ros.parameters import to_parameters
from ..sim import conformance
from ..sim.conformance import Findings, Verdict, first_difference
from .benchmark import resolve_env
from .flags import Flags

TIMEOUT_S = 3600.0
SIGNATURE = "lerobot-sim-ros check"


def run(flags: Flags) -> int:
    benchmark = resolve_env(flags.group("env")).benchmark
    folder = Path(flags["output_dir"] or Path("outputs/check", benchmark.type))
    findings = _inspect(benchmark, flags["steps"])
    findings.verdicts.insert(3, _through_ros(benchmark, findings))
    for verdict in findings.verdicts:
        print(f"{verdict.state:<5} {verdict.rule}{': ' if verdict.detail else ''}{verdict.detail}")
    for name, pixels in findings.frames[0].images.items() if findings.frames else ():
        path = _save_picture(pixels, folder / f"{name.replace('/', '_')}.png")
        print(f"Camera {name}: {path}")
    if failed := sum(verdict.state == "FAIL" for verdict in findings.verdicts):
        raise RunError(f"{benchmark.type} breaks {failed} of {len(findings.verdicts)} rules.")
    return 0


def _save_picture(pixels: Pixels, wanted: Path) -> Path:
    """It replaces the picture of an earlier check, and no other file."""
    signature = PngInfo()
    signature.add_text("Software", SIGNATURE)
    path = next(path for path in numbered(wanted) if not path.exists() or SIGNATURE.encode() in path.read_bytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, pnginfo=signature)
    return path


def _inspect(benchmark: Benchmark, steps: int) -> Findings:
    """In a fresh process, as a sim node is: this one has imported torch."""
    with tempfile.NamedTemporaryFile() as answer, tempfile.TemporaryFile() as log:
        code = f"import {nodes.__name__} as n; n.die_with_parent(); import {conformance.__name__} as c; c.main()"
        environment = {**os.environ, nodes.PARENT_VARIABLE: str(os.getpid())}
        question = pickle.dumps((benchmark, steps, answer.name))
        try:
            subprocess.run(
                [sys.executable, "-P", "-c", code],
                input=question,
                env=environment,
                stdout=log,
                stderr=log,
                timeout=TIMEOUT_S,
            )
            findings: Findings | UsageError = pickle.load(answer)
        except (subprocess.TimeoutExpired, EOFError):
            log.seek(0)
            raise RunError(f"The simulator crashed or hung:\n{log.read()[-4000:].decode(errors='replace')}") from None
    if isinstance(findings, UsageError):
        raise findings
    return findings


def _through_ros(benchmark: Benchmark, direct: Findings) -> Verdict:
    rule, namespace = "ROS equals direct stepping", f"/check_{uuid.uuid4().hex[:8]}"
    if not direct.frames:
        return Verdict(rule, "skip", "no episode could be run")
    plan = Plan([NodeSpec("sim", namespace, to_parameters(sim.Config(benchmark, run_id="check", allow=["fps"])))])
    key = direct.key
    try:
        with closing(Graph(plan)), closing(RosSimEnv(namespace, key.suite, key.task_id)) as env:
            observation, _ = env.reset(seed=key.seed, options={"episode_index": key.episode_index})
            steps = [(observation, 0.0, False, False, {"is_success": False}), *map(env.step, direct.actions)]
    except Exception as error:
        return Verdict(rule, "FAIL", explain(error))
    frames = []
    for observation, reward, terminated, truncated, info in steps:
        images = {camera.name: observation.pop(camera.name) for camera in env.description.cameras}
        vectors = {name: np.ravel(values) for name, values in observation.items()}
        frames.append(Frame(vectors, images, "", reward, terminated, truncated, info["is_success"]))
    difference = first_difference(direct.frames, frames)
    return Verdict(rule, "FAIL" if difference else "pass", difference)
