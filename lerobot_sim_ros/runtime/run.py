"""Runs a `RunSpec`, on this machine or on Ray."""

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
    """The plan for as many workers as this machine holds."""
    return planner(_at_a_batch_size_that_fits(run, fitted_here) if run.agents else run)


def execute(run: RunSpec, planner: Callable[[RunSpec], Plan]) -> int:
    """Returns 0, or INTERRUPTED after a signal. It forks and takes over signals, so it needs a process of its own."""
    return _at_a_batch_size_that_fits(run, _on_ray if run.resources.ray_address else partial(_here, planner))


def _at_a_batch_size_that_fits[T](run: RunSpec, attempt: Callable[[RunSpec], T]) -> T:
    """Only a policy node can find out what its device holds, or its server allows. No episode has finished by then."""
    while True:
        try:
            return attempt(run)
        except BatchRefused as error:
            if not (error.fits and run.agent.footprint.may_shrink):
                raise
            if run.agent.origin is Origin.CHECKPOINT:
                say(f"note: {error}\nGoing on with a batch of {error.fits}.")
            else:
                say(f"note: {error}\nGoing on with --workers={error.fits}.")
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
    gc.freeze()  # forked nodes then share these objects' pages, and do not sweep them
    try:
        return run_plan(plan, run.resources.verbose)
    finally:
        gc.unfreeze()


def _batch_size(run: RunSpec) -> str:
    several = f", with {len(run.agents)} agents" if len(run.agents) > 1 else ""
    return f"{several}, at batch size {run.agent.rows}" if run.agents and run.agent.origin is Origin.CHECKPOINT else ""
