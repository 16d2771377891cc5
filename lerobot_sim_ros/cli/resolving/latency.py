"""Resolves `--sim.latency_ms=measured` to a number of milliseconds, by timing the policy."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from ...core.conditions import NOMINAL
from ...core.inference import MEASURED, RTC
from ...core.run.spec import Episodes, Outputs, RunSpec
from ...core.system.console import say
from ...runtime.plan import plan_eval
from ...runtime.run import execute
from ...storage.datasets import layout
from .batch_size import resumed_header


def with_measured_latency(run: RunSpec) -> RunSpec:
    """Return the run with the latency `measured` replaced by the policy's inference time in milliseconds.

    This runs a short evaluation, unless the run that is being resumed has already stored a measurement.
    """
    if MEASURED not in run.conditions.latencies_ms:
        return run
    if (measured_ms := _stored_latency(run)) is not None:
        say(f"Using the latency that this run has measured: {measured_ms:g} ms")
    else:
        say("Timing the policy")
        measured_ms = _measure(run)
        say(f"Measured latency: {measured_ms:g} ms")
    latencies_ms = tuple(dict.fromkeys(measured_ms if ms == MEASURED else ms for ms in run.conditions.latencies_ms))
    return replace(run, conditions=replace(run.conditions, latencies_ms=latencies_ms, measured_latency_ms=measured_ms))


def _stored_latency(run: RunSpec) -> float | None:
    if not run.outputs.dataset.repo_id:
        header = resumed_header(run)
        return header.provenance.measured_latency_ms if header else None
    description = layout.latest_description(run.outputs.dataset.folder)
    earlier = description.agents.get("", {}) if description else {}
    is_same_agent = all(earlier.get(name) == value for name, value in run.agent.summary().items())
    return earlier.get("measured_latency_ms") if is_same_agent else None


def _measure(run: RunSpec) -> float:
    """Return the policy's median inference time in milliseconds, running one episode at a time as on a real robot."""
    inferences = (RTC,) if RTC in run.conditions.inferences else run.conditions.inferences[:1]  # RTC is the slowest.
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "latency.json")
        trial = replace(
            run,
            agents=(run.agent.with_batch(1, may_shrink=False),),
            conditions=replace(run.conditions, latencies_ms=(0.0,), conditions=(NOMINAL,), inferences=inferences),
            episodes=Episodes(seed=run.episodes.seed),
            outputs=Outputs(output_dir=folder, timing_file=str(result)),
            resources=replace(run.resources, workers=1),
            allowed=(*run.allowed, "unreported_success"),  # These episodes are cut short.
        )
        if execute(trial, plan_eval):
            raise KeyboardInterrupt
        return float(json.loads(result.read_bytes()))
