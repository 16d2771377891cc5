"""Handles the `eval`, `record` and `sim` commands, which start ROS nodes."""

from ...agents.agent_kind import AgentKind
from ...core.run.spec import RunSpec
from ...core.system.console import say
from ...ros.transport import choose_network
from ...runtime.plan import Plan, plan_eval, plan_record, plan_sim
from ...runtime.run import execute, plan_here
from ..flags.parsing import CommandLine
from ..flags.requests import RunRequest
from ..resolving.latency import with_measured_latency
from ..resolving.run import resolve_eval, resolve_record, resolve_sim

PLANNERS = {"eval": plan_eval, "record": plan_record, "sim": plan_sim}


def run(line: CommandLine[RunRequest]) -> int:
    """Run `eval`, `record` or `sim`, or only print its ROS parameter file for `--print_plan`. Return the exit code."""
    if line.request.print_plan:
        print(make_plan(line).parameter_file(), end="")
        return 0
    return execute(prepare(line), PLANNERS[line.command.name])


def make_plan(line: CommandLine[RunRequest]) -> Plan:
    """Return the ROS nodes that the command would start on this machine, with their parameters."""
    plan = plan_here(prepare(line), PLANNERS[line.command.name])
    if note := plan.domains_note():
        say(note)
    return plan


def prepare(line: CommandLine[RunRequest], agent: AgentKind | None = None) -> RunSpec:
    """Configure DDS, and resolve the command line into the complete settings of a run.

    `agent` is an agent that was passed to the Python API.
    """
    resources = line.request.run.resources
    if not resources.ray_address:
        choose_network(resources.network)  # Each node does this too, but a bad DDS setup should be reported at once.
    if line.command.name == "sim":
        return resolve_sim(line)
    resolve = resolve_eval if line.command.name == "eval" else resolve_record
    return with_measured_latency(resolve(line, agent))
