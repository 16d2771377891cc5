"""`eval`, `record` and `sim`."""

from collections.abc import Callable

from ..core.spec import RunSpec
from ..ros.transport import choose_network
from ..runtime.plan import Plan, plan_eval, plan_record, plan_sim
from ..runtime.run import execute, plan_here
from .flags import CommandLine
from .requests import RunRequest
from .resolve import resolve_eval, resolve_record, resolve_sim

type Resolver = Callable[[CommandLine[RunRequest]], RunSpec]
type Planner = Callable[[RunSpec], Plan]

STEPS: dict[str, tuple[Resolver, Planner]] = {
    "eval": (resolve_eval, plan_eval),
    "record": (resolve_record, plan_record),
    "sim": (resolve_sim, plan_sim),
}


def run(line: CommandLine[RunRequest]) -> int:
    """Run the command, or print its plan. Returns the exit code."""
    if line.request.print_plan:
        print(make_plan(line).parameter_file(), end="")
        return 0
    resolve, planner = STEPS[line.command.name]
    prepare_transport(line.request.run)
    return execute(resolve(line), planner)


def make_plan(line: CommandLine[RunRequest]) -> Plan:
    """The nodes that the command would start on this machine."""
    resolve, planner = STEPS[line.command.name]
    prepare_transport(line.request.run)
    return plan_here(resolve(line), planner)


def prepare_transport(run: RunSpec) -> None:
    """Each node does so too, but what is wrong with the environment is best said once, and at once."""
    if not run.resources.ray_address:
        choose_network(run.resources.network)
