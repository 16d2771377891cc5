"""Runs a `RunSpec`, on this machine or on Ray."""

import gc
from collections.abc import Callable

from ..core.console import say
from ..core.spec import RunSpec
from .capacity import with_workers_that_fit
from .cluster import run_on_ray
from .plan import Plan
from .processes import run_plan


def plan_here(run: RunSpec, planner: Callable[[RunSpec], Plan]) -> Plan:
    """The plan for as many workers as this machine holds."""
    return planner(with_workers_that_fit(run) if run.agents else run)


def execute(run: RunSpec, planner: Callable[[RunSpec], Plan]) -> int:
    """Returns 0, or INTERRUPTED after a signal. It forks and takes over signals, so it needs a process of its own."""
    if run.resources.ray_address:
        say(f"Starting {run.benchmark.simulator.type} on Ray")
        return run_on_ray(run)
    plan = plan_here(run, planner)
    if sims := sum(node.executable == "sim" for node in plan.nodes):
        say(f"Starting {run.benchmark.simulator.type}" + (f" in {sims} workers" if sims > 1 else ""))
    gc.freeze()  # forked nodes then share these objects' pages, and do not sweep them
    try:
        return run_plan(plan, run.resources.verbose)
    finally:
        gc.unfreeze()
