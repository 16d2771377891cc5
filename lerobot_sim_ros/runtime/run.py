"""Executes a `RunSpec`, on this machine or on a Ray cluster."""

import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..core.errors import BatchRefused
from ..core.run.agent_spec import Origin
from ..core.run.spec import RunSpec
from ..core.system.console import say
from .capacity import fitted_here
from .cluster import run_on_ray
from .plan import Plan
from .processes import run_plan


def plan_here(run: RunSpec, planner: Callable[[RunSpec], Plan]) -> Plan:
    """Return the plan of ROS nodes for the run, with as many workers as fit on this machine."""
    return planner(_at_a_batch_size_that_fits(run, fitted_here) if run.agents else run)


def execute(run: RunSpec, planner: Callable[[RunSpec], Plan]) -> int:
    """Execute the run on this machine or on Ray, and return 0, or INTERRUPTED after a signal.

    This forks and installs signal handlers, so call it in a dedicated process.
    """
    return _at_a_batch_size_that_fits(run, _on_ray if run.resources.ray_address else partial(_here, planner))


def _at_a_batch_size_that_fits[T](run: RunSpec, attempt: Callable[[RunSpec], T]) -> T:
    """Call `attempt`, and retry with a smaller batch or fewer workers if the default turns out to be too large.

    This cannot be fully known in advance. Only the running policy node finds out what fits on its device, or what its
    policy server allows. It finds out before any episode has finished, so a retry loses nothing.
    """
    while True:
        try:
            return attempt(run)
        except BatchRefused as error:
            if not (error.fits and run.agent.footprint.may_shrink):
                raise
            if run.agent.origin is Origin.CHECKPOINT:
                say(f"note: {error}\nContinuing with a batch of {error.fits}.")
            else:
                say(f"note: {error}\nContinuing with --workers={error.fits}.")
                run = replace(run, resources=replace(run.resources, workers=error.fits))
            run = replace(run, agents=tuple(x.with_batch(error.fits, may_shrink=True) for x in run.agents))


def _on_ray(run: RunSpec) -> int:
    say(f"Starting {run.benchmark.simulator.type} on Ray{_batch_size(run)}")
    return run_on_ray(run)


def _here(planner: Callable[[RunSpec], Plan], run: RunSpec) -> int:
    plan = planner(fitted_here(run) if run.agents else run)
    if sims := sum(node.executable == "sim" for node in plan.nodes):
        workers = f" in {sims} workers" if sims > 1 else ""
        say(f"Starting {run.benchmark.simulator.type}{workers}{_batch_size(run)}")
    if note := plan.domains_note():
        say(note)
    gc.freeze()  # Forked nodes then share the memory of existing objects, because their garbage collectors skip them.
    try:
        return run_plan(plan, run.resources.verbose)
    finally:
        gc.unfreeze()


def _batch_size(run: RunSpec) -> str:
    several = f", with {len(run.agents)} agents" if len(run.agents) > 1 else ""
    return f"{several}, at batch size {run.agent.rows}" if run.agents and run.agent.origin is Origin.CHECKPOINT else ""
