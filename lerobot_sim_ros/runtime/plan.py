"""Decides which ROS nodes a run needs, and with which parameters.

It starts nothing, so that the command-line program and the launch files can both use it.
"""

import json
import uuid
from dataclasses import asdict, dataclass, replace
from itertools import batched

from ..core.run.agent_spec import Inputs, Origin
from ..core.run.spec import Outputs, RobotSpec, RunSpec
from ..ros.clients.workers import WorkerSpec
from ..ros.nodes import bag_writer, evaluator, policy, sim
from ..ros.parameters import Value, as_yaml, to_parameters
from ..ros.transport import NETWORK_VARIABLE, take_free_domains
from ..sim.benchmarks import adapter_for
from .provenance import provenance

DEFAULT_NAMESPACE = "/sim"
# This gives a policy server's client time to report its own timeout, which may follow a slow connection attempt.
SERVER_TIMEOUT_MARGIN_S = 30.0


@dataclass(frozen=True)
class NodeSpec:
    """Describes one ROS node process to start: its executable, namespace, parameters and ROS domain."""

    executable: str
    namespace: str
    parameters: dict[str, Value]
    lead: bool = False  # Whether the run ends when this node exits, with this node's exit code.
    # Whether it may start as a fork of the program, which has already imported much of what the node needs.
    forkable: bool = False
    domain_id: int | None = None  # The node's ROS domain. None means the caller's domain.
    number: int | None = None  # A suffix that distinguishes the node from the same node in other domains.

    @property
    def name(self) -> str:
        """Return the node's name in the ROS graph."""
        return self.executable if self.number is None else f"{self.executable}_{self.number}"

    @property
    def environment(self) -> dict[str, str]:
        """Return the environment variables that this node needs, in addition to those that all nodes get."""
        return {} if self.domain_id is None else {"ROS_DOMAIN_ID": str(self.domain_id)}

    def arguments(self) -> list[str]:
        """Return the node's ROS command-line arguments, which follow the executable."""
        pairs = [("-p", f"{name}:={as_yaml(value)}") for name, value in self.parameters.items()]
        names = ["-r", f"__ns:={self.namespace}", "-r", f"__node:={self.name}"]
        return ["--ros-args", *names, *(word for pair in pairs for word in pair)]


@dataclass(frozen=True)
class Plan:
    """Lists the ROS nodes that a run needs, as plain data."""

    nodes: list[NodeSpec]
    network: bool = False

    @property
    def environment(self) -> dict[str, str]:
        """Return the environment variables that every node of the plan needs."""
        return {NETWORK_VARIABLE: json.dumps(self.network)}

    def domains_note(self) -> str:
        """Return a message that names the sims' ROS domains, or "" if the sims are in the caller's domain."""
        domains = [str(node.domain_id) for node in self.nodes if node.executable == "sim" and node.environment]
        if len(domains) > 1:
            return f"The sims are in the ROS domains {', '.join(domains)}."
        return f"The sim runs with ROS_DOMAIN_ID={domains[0]}" if domains else ""

    def parameter_file(self) -> str:
        """Return the parameters of all nodes as the YAML that `ros2 run … --ros-args --params-file` takes."""
        lines = []
        for node in self.nodes:
            lines += [f"{node.namespace.rstrip('/')}/{node.name}:", "  ros__parameters:"]
            lines += [f"    {name}: {as_yaml(value)}" for name, value in node.parameters.items()]
        return "\n".join(lines) + "\n"


def plan_eval(run: RunSpec) -> Plan:
    """Return the nodes of an evaluation: the sims, their policy nodes, the evaluator and an optional bag writer."""
    workers = worker_spec(run, recorders=("bag",) if run.outputs.full_bag else ())
    config = evaluator.Config(_for_lead(run), workers, run.agent_settings(), provenance(run))
    # Rendering videos from a simulator server needs a client, whose threads do not survive a fork.
    forkable = not (run.outputs.videos and run.benchmark.simulator.server)
    lead = _at_root(run, workers, NodeSpec("evaluator", "", to_parameters(config), lead=True, forkable=forkable))
    bag = _bag_writers(run, workers, f"{run.outputs.output_dir}/bag")
    return Plan([*worker_nodes(run, workers), *bag, lead], run.resources.network)


def plan_record(run: RunSpec) -> Plan:
    """Return the nodes that record a dataset: the sims, their policy nodes and recorders, and a director.

    The director node starts the episodes. If the run attaches to a sim that is already running, the plan has only a
    recorder.
    """
    from ..ros.nodes import director, recorder  # These modules import torch.

    outputs, resources = run.outputs, run.resources
    alone = recorder.Config(outputs.dataset, sim_timeout_s=resources.sim_timeout_s)
    if resources.attach:
        total, command = outputs.recording.num_episodes or 0, outputs.recording.command
        parameters = to_parameters(replace(alone, num_episodes=total, resume=outputs.resume, command=command))
        return Plan([NodeSpec("recorder", resources.attach, parameters, lead=True, forkable=True)], resources.network)
    workers = worker_spec(run, recorders=("recorder", "bag") if outputs.full_bag else ("recorder",))
    recorders = [
        NodeSpec("recorder", name, to_parameters(replace(alone, run_id=workers.run_id, siblings=rest)), forkable=True)
        for name, rest in _by_process(run, workers)
    ]
    config = director.Config(_for_lead(run), workers)
    lead = _at_root(run, workers, NodeSpec("director", "", to_parameters(config), lead=True, forkable=True))
    bag = _bag_writers(run, workers, str(outputs.dataset.bag_folder))
    return Plan(
        [*worker_nodes(run, workers, controls=True), *_in_domains(workers, recorders), *bag, lead], resources.network
    )


def plan_sim(run: RunSpec) -> Plan:
    """Return a plan with only a sim node, to which the user connects their own nodes."""
    (domain_id,) = _domains(run, 1) or (None,)
    parameters = to_parameters(sim.Config(_in_domain(run, domain_id)))
    node = NodeSpec("sim", run.resources.namespace or DEFAULT_NAMESPACE, parameters, lead=True, domain_id=domain_id)
    return Plan([node], run.resources.network)


def worker_spec(run: RunSpec, recorders: tuple[str, ...] = ()) -> WorkerSpec:
    """Choose a new run id, and a namespace for each sim. Also choose the sims' ROS domains if they need their own."""
    run_id, count = uuid.uuid4().hex[:8], run.resources.batches * run.agent.rows
    root = _root(run, run_id)
    domains = _domains(run, count)
    is_alone = count == 1 or len(domains) > 1  # Each sim is the only one in its ROS domain.
    sims = tuple(root if is_alone else f"{root.rstrip('/')}/sim_{i}" for i in range(count))
    helpers = ("agent", *recorders) if run.agent.origin is not Origin.USER_NODE else recorders
    return WorkerSpec(sims, run_id, helpers, run.resources.sim_timeout_s, run.agent.rows, domains)


def worker_nodes(run: RunSpec, workers: WorkerSpec, controls: bool = False) -> list[NodeSpec]:
    """Return the run's sim nodes, and the policy nodes that choose their actions.

    Set `controls` to let a person end an episode.
    """
    agent = run.agent
    benchmark = replace(run.benchmark, privileged=agent.inputs is Inputs.PRIVILEGED_STATE)
    margin_s = SERVER_TIMEOUT_MARGIN_S if agent.origin is Origin.SERVER else 0.0
    resources = replace(run.resources, timeout_s=run.resources.timeout_s + margin_s)
    config = sim.Config(
        replace(run, benchmark=benchmark, agents=(), outputs=Outputs(), resources=resources),
        run_id=workers.run_id,
        controls=controls,
        echo_actions=run.outputs.full_bag,
        agents=run.agent_summaries(),
        await_agent=agent.origin is Origin.USER_NODE,
        checks_units=agent.inputs is Inputs.IMAGES and not agent.is_lerobot_policy,
        shared_agent=agent.origin is Origin.CHECKPOINT and len(workers.sims) > 1,
        batch_size=agent.rows,
    )
    simulator = benchmark.simulator
    forkable = bool(simulator.sim) and not simulator.server and adapter_for(simulator.sim).imports_torch
    nodes = []
    for number, (name, rest) in enumerate(_by_process(run, workers)):
        own = replace(config, siblings=rest, number=number)
        if workers.domains:
            own = replace(own, run=_in_domain(own.run, workers.domains[number]), agent_log=_agent_log(run, number))
        nodes.append(NodeSpec("sim", name, to_parameters(own), forkable=forkable))
    return nodes + _policy_nodes(run, workers) if agent.origin is not Origin.USER_NODE else _in_domains(workers, nodes)


def _domains(run: RunSpec, sims: int) -> tuple[int, ...]:
    """Return a ROS domain id for each sim, or an empty tuple if the sims stay in the caller's domain."""
    if run.robot.domain_id is not None:
        return (run.robot.domain_id,)
    return tuple(take_free_domains(sims)) if run.robot.needs_own_domain else ()


def _in_domain(run: RunSpec, domain_id: int | None) -> RunSpec:
    return replace(run, robot=replace(run.robot, domain_id=domain_id))


def _in_domains(workers: WorkerSpec, nodes: list[NodeSpec]) -> list[NodeSpec]:
    """Assign the nth node to the ROS domain of the nth sim. Change nothing if the sims have no domains of their own."""
    if not workers.domains:
        return nodes
    return [
        replace(node, domain_id=domain_id, number=number if len(nodes) > 1 else None)
        for number, (node, domain_id) in enumerate(zip(nodes, workers.domains, strict=True))
    ]


def _at_root(run: RunSpec, workers: WorkerSpec, node: NodeSpec) -> NodeSpec:
    """Put a node that exists once in a run, such as the evaluator, into the run's root namespace.

    If the sims have their own ROS domains, the node starts in the first sim's domain instead of the caller's.
    """
    return replace(node, namespace=_root(run, workers.run_id), domain_id=next(iter(workers.domains), None))


def _for_lead(run: RunSpec) -> RunSpec:
    return replace(run, agents=(), robot=RobotSpec())


def _agent_log(run: RunSpec, number: int) -> str:
    folder = run.outputs.output_dir or f"{run.outputs.dataset.folder}_logs"
    return f"{folder}/agent_{number}.log"


def _by_process(run: RunSpec, workers: WorkerSpec) -> list[tuple[str, tuple[str, ...]]]:
    """Return, for each worker process, the namespace of its first sim and the namespaces of its other sims.

    The sims are assigned round-robin, so that the sims of one batch step in parallel.
    """
    count = run.resources.workers or 1
    return [(workers.sims[number], workers.sims[number + count :: count]) for number in range(count)]


def _policy_nodes(run: RunSpec, workers: WorkerSpec) -> list[NodeSpec]:
    batches = list(batched(workers.sims, run.agent.rows))
    if run.agent.origin is Origin.CHECKPOINT:
        rosters = list(zip(*(agent.on_each_device() for agent in run.agents), strict=True))[: len(batches)]
    else:
        rosters = [run.agents] * len(batches)
    nodes = []
    for number, (first, *others) in enumerate(rosters):
        sims = tuple(name for batch in batches[number :: len(rosters)] for name in batch)
        config = policy.Config(first.kind, asdict(first), sims, workers.run_id, workers.timeout_s, run.resources.lanes)
        config = replace(config, others=tuple(map(asdict, others)))
        nodes.append(NodeSpec("policy", sims[0], to_parameters(config), forkable=first.survives_fork))
    return nodes


def _root(run: RunSpec, run_id: str) -> str:
    return run.resources.namespace or (DEFAULT_NAMESPACE if run.agent.origin is Origin.USER_NODE else f"/run_{run_id}")


def _bag_writers(run: RunSpec, workers: WorkerSpec, folder: str) -> list[NodeSpec]:
    if not run.outputs.full_bag:
        return []
    parameters = to_parameters(bag_writer.Config(folder, workers.sims, workers.run_id, workers.domains))
    return [_at_root(run, workers, NodeSpec("bag_writer", "", parameters))]
