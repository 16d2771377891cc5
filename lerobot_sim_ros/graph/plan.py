"""Which nodes a command needs, with which parameters. Pure: the program and the launch files share it."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from ..agents.base import AgentSpec
from ..datasets.layout import DatasetOptions
from ..records import Benchmark
from ..ros.conductor import Crew
from ..ros.evaluation import EvalOptions
from ..ros.link import SIM_TIMEOUT_S
from ..ros.nodes import bag_writer, director, evaluator, policy, sim
from ..ros.parameters import Value, as_yaml, to_parameters
from ..ros.recording import RecordOptions
from ..ros.transport import NETWORK_VARIABLE
from ..sim.machine import Timing

ALONE = "/sim"


@dataclass(frozen=True)
class NodeSpec:
    executable: str  # also the node's name
    namespace: str
    parameters: dict[str, Value]
    lead: bool = False  # the run ends, with its exit code, when this node does
    forkable: bool = False  # it needs torch, so it starts much sooner as a fork of a process that has that

    def arguments(self) -> list[str]:
        pairs = [("-p", f"{name}:={as_yaml(value)}") for name, value in self.parameters.items()]
        return ["--ros-args", "-r", f"__ns:={self.namespace}", *(word for pair in pairs for word in pair)]


@dataclass(frozen=True)
class Plan:
    nodes: list[NodeSpec]
    network: bool = False

    @property
    def environment(self) -> dict[str, str]:
        return {NETWORK_VARIABLE: json.dumps(self.network)}

    def parameter_file(self) -> str:
        """What `ros2 run … --ros-args --params-file` takes."""
        lines = []
        for node in self.nodes:
            lines += [f"{node.namespace.rstrip('/')}/{node.executable}:", "  ros__parameters:"]
            lines += [f"    {name}: {as_yaml(value)}" for name, value in node.parameters.items()]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Workers:
    """The sims of a run, and who drives them."""

    benchmark: Benchmark
    agent: AgentSpec
    run_id: str
    count: int = 1
    timing: Timing = field(default_factory=Timing)
    namespace: str | None = None
    network: bool = False
    share_policy: bool = False  # one policy node for all sims, so that a GPU holds the weights once
    joy_map: str = ""
    sim_timeout_s: float = SIM_TIMEOUT_S
    agent_summary: dict[str, Any] = field(default_factory=dict)  # what bags and datasets say about the agent
    allow: list[str] = field(default_factory=list)

    @property
    def root(self) -> str:
        return self.namespace or (ALONE if self.agent.kind == "external" else f"/run_{self.run_id}")

    @property
    def sims(self) -> list[str]:
        return [self.root] if self.count == 1 else [f"{self.root.rstrip('/')}/sim_{i}" for i in range(self.count)]

    def crew(self, *recorders: str) -> Crew:
        agent = [] if self.agent.kind == "external" else ["agent"]
        return Crew(self.sims, self.run_id, [*agent, *recorders], self.sim_timeout_s)

    def nodes(self, controls: bool = False, bagged: bool = False) -> list[NodeSpec]:
        external = self.agent.kind == "external"
        timing = replace(self.timing, await_agent=external)
        config = sim.Config(
            self.benchmark,
            timing,
            privileged=self.agent.kind == "expert",
            run_id=self.run_id,
            controls=controls,
            joy_map=self.joy_map,
            echo_actions=bagged,
            agent={"kind": self.agent.kind, **self.agent_summary, **({"allowed": self.allow} if self.allow else {})},
            shared_agent=self.share_policy and self.count > 1,
            allow=self.allow,
        )
        nodes = [NodeSpec("sim", name, to_parameters(config)) for name in self.sims]
        groups = [] if external else [self.sims] if self.share_policy else [[name] for name in self.sims]
        for group in groups:
            parameters = to_parameters(policy.Config(self.agent, group, self.run_id, self.sim_timeout_s))
            # A teleoperator's libraries connect to the display as they are imported, which a fork would share.
            nodes.append(NodeSpec("policy", group[0], parameters, forkable=self.agent.kind != "teleop"))
        return nodes

    def bag_writer(self, folder: str) -> NodeSpec:
        return NodeSpec("bag_writer", self.root, to_parameters(bag_writer.Config(folder, self.sims, self.run_id)))


def plan_eval(workers: Workers, options: EvalOptions) -> Plan:
    bag = [workers.bag_writer(f"{options.output_dir}/bag")] if options.full_bag else []
    config = evaluator.Config(options, workers.crew(*["bag"] * len(bag)))
    # Filming a served simulator needs a client, whose threads do not survive a fork.
    forkable = not (options.videos and workers.benchmark.server)
    lead = NodeSpec("evaluator", workers.root, to_parameters(config), lead=True, forkable=forkable)
    return Plan([*workers.nodes(bagged=bool(bag)), *bag, lead], workers.network)


def plan_record(workers: Workers, options: RecordOptions, dataset: DatasetOptions, bag_folder: str | None) -> Plan:
    from ..ros.nodes import recorder

    bag = [workers.bag_writer(bag_folder)] if bag_folder else []
    parameters = to_parameters(recorder.Config(dataset, workers.run_id, sim_timeout_s=workers.sim_timeout_s))
    recorders = [NodeSpec("recorder", name, parameters, forkable=True) for name in workers.sims]
    config = director.Config(dataset, options, workers.crew("recorder", *["bag"] * len(bag)))
    lead = NodeSpec("director", workers.root, to_parameters(config), lead=True, forkable=True)
    return Plan([*workers.nodes(controls=True, bagged=bool(bag)), *recorders, *bag, lead], workers.network)


def plan_alone(executable: str, config: object, namespace: str | None, network: bool) -> Plan:
    node = NodeSpec(executable, namespace or ALONE, to_parameters(config), lead=True, forkable=executable != "sim")
    return Plan([node], network)
