"""`RunSpec`: the one description of a run. Flags, a config file, launch arguments and the Python API all become one.

Only the standard library is imported here, because `--help` reads the defaults.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

from ..benchmark import Benchmark
from ..conditions import ALL, LEVELS, NOMINAL, expanded
from ..inference import SYNC
from ..settings import Effect, Json, setting, settings_with
from .agent_spec import AgentSpec

RECORDING_SEED = 1_000_000  # evaluation starts at 1000, so nobody tests on their training episodes
SIM_TIMEOUT_S = 600.0  # a node is silent while it builds a task or loads a model


@dataclass(frozen=True)
class BenchmarkSpec:
    """What is simulated, for how long, and how time passes."""

    simulator: Benchmark = setting(Effect.SIMULATOR, Benchmark)
    env_flags: dict[str, str] = setting(Effect.SIMULATOR, dict)  # as given, without the prefix
    max_episode_steps: int | None = setting(Effect.SCORE, None)
    realtime: bool = setting(Effect.SIMULATOR, False)  # step by the clock, and hold if no action has come
    speed: float = setting(Effect.SCORE, 1.0)  # in real time: sim seconds in a second
    privileged: bool = setting(Effect.SIMULATOR, False)  # observations carry privileged.state
    joy_map: str = setting(Effect.NONE, "")  # part of the user's own agent, of which nothing is known
    expert: str = setting(Effect.NONE, "")  # MODULE:FUNCTION; empty if the benchmark has none


@dataclass(frozen=True)
class RobotSpec:
    """How the sim meets the user's own node."""

    profile: Json | None = setting(Effect.AGENT, None)  # the content of a robot profile
    command_hz: float | None = setting(Effect.AGENT, None)  # in lockstep: the rate of the node's timer
    agent_command: str = setting(Effect.AGENT, "")  # starts the node; it may hold secrets, so only a digest is stored
    agent_restart: bool | None = setting(Effect.AGENT, None)  # for each episode; None: if nothing else resets it
    domain_id: int | None = setting(Effect.NONE, None)  # None: a free one if the run needs its own, else the caller's

    @property
    def needs_own_domain(self) -> bool:
        """Whether the run has a real robot's names, or a node that might find a real robot."""
        return self.profile is not None or bool(self.agent_command)


@dataclass(frozen=True)
class Conditions:
    """What is varied. Each value runs the same episodes."""

    latencies_ms: tuple[float, ...] = setting(Effect.SCORE, (0.0,))  # sim time that each new inference takes
    conditions: tuple[str, ...] = setting(Effect.SCORE, (NOMINAL,))  # changes to the world, as typed; may hold "all"
    inferences: tuple[str, ...] = setting(Effect.SCORE, (SYNC,))
    queue_threshold: int | None = setting(Effect.SCORE, None)  # for async and rtc; None: half a chunk
    rtc: Json = setting(Effect.SCORE, dict)  # fields of lerobot's RTCConfig; in a request, the flags' text
    measured_latency_ms: float | None = setting(Effect.NOTED, None)  # the one of the latencies that was measured

    @property
    def overlapping(self) -> list[str]:
        """Those of the inferences under which the robot plays on while the agent infers."""
        return [name for name in self.inferences if name != SYNC]

    @property
    def timings(self) -> int:
        """The number of cells of one agent under one condition."""
        return len(self.latencies_ms) * len(self.inferences)

    @property
    def count(self) -> int | None:
        """Of the cells of one agent. None where it depends on the benchmark's factors."""
        return None if ALL in self.conditions else self.timings * len(expanded(self.conditions, ()))


@dataclass(frozen=True)
class Episodes:
    """Which episodes of each task run."""

    n_episodes: int = setting(Effect.SCORE, 50)
    seed: int = setting(Effect.SCORE, 1000)  # episode k has seed + k
    stop_early: bool = setting(Effect.SCORE, False)  # drop an agent as soon as it is surely worse than another
    shard: tuple[int, int] = setting(Effect.NONE, (0, 1))  # part I of N; the journal's header has a place for it


@dataclass(frozen=True)
class DatasetSpec:
    """Where and how a LeRobot dataset is written."""

    repo_id: str = ""
    root: str = ""  # empty: lerobot's cache folder for repo_id
    video: bool = True
    single_task: str = ""  # replaces the benchmark's task text
    only_successes: bool = False
    rgb_encoder: dict[str, str] = field(default_factory=dict)  # lerobot's --dataset.rgb_encoder.* flags
    encoder_threads: int = 0  # 0: the encoder's own choice
    push_to_hub: bool = False
    private: bool = False
    tags: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """The dataset's absolute path."""
        from lerobot.utils.constants import HF_LEROBOT_HOME

        return (Path(self.root).expanduser() if self.root else HF_LEROBOT_HOME / self.repo_id).resolve()

    @property
    def bag_folder(self) -> Path:
        """Where `record --bag=full` writes."""
        return Path(f"{self.folder}_bag")


@dataclass(frozen=True)
class RecordingSpec:
    """Which episodes `record` collects for its dataset."""

    num_episodes: int | None = None  # in the finished dataset; None: 50, or no limit for a recorder alone
    max_failures: int = 25  # episodes of one task in a row that were not kept
    task_id: int | None = None  # record only this task of each suite
    fps: float | None = None  # only checked against the benchmark's
    episode_time_s: float | None = None  # a step cap, in sim time
    command: str = "Repeat the command with --resume=true."  # what finishes the recording if it is cut off
    stored_command: str = ""  # the same without secrets, for the dataset's folder; empty if it has none

    @property
    def total(self) -> int:
        """The number of episodes that a directed recording ends with."""
        return self.num_episodes or 50


@dataclass(frozen=True)
class Outputs:
    """What the run leaves behind."""

    output_dir: str = setting(Effect.NONE, "")  # of an evaluation; absolute
    resume: bool = setting(Effect.NONE, False)
    full_bag: bool = setting(Effect.FILES, False)  # the bag has every observation and action, not only episodes
    videos: int = setting(Effect.NONE, 0)  # episodes of each task to film
    smoke: bool = setting(Effect.NONE, False)  # the results say that their scores are not to be quoted
    fail_below: float = setting(Effect.NONE, 0.0)  # percent
    timing_file: str = setting(Effect.NONE, "")  # if set, the agent is only timed, and this gets the result
    speed_advice: str = setting(Effect.NONE, "")  # to give at the end, if inference took most of the time
    salt: str = setting(Effect.NONE, "")  # of the digests of secrets, each of which is stored with it
    dataset: DatasetSpec = setting(Effect.NONE, DatasetSpec)
    recording: RecordingSpec = setting(Effect.NONE, RecordingSpec)


@dataclass(frozen=True)
class Resources:
    """What the run may use, and how long it waits."""

    workers: int | None = setting(Effect.NOTED, None)  # None: as many as the machine holds
    asked_batch_size: int = setting(Effect.NOTED, 0)  # as in the flag; the agent has the one that is used
    batches: int = setting(Effect.NONE, 1)  # that run side by side; like `lanes`, it follows from the machine
    lanes: int = setting(Effect.NONE, 1)  # inferences that a policy node runs at once
    timeout_s: float = setting(Effect.NONE, 60.0)  # for an action; running out is an error, never a failure
    sim_timeout_s: float = setting(Effect.NONE, SIM_TIMEOUT_S)  # for a node to start, or for a silent sim
    ray_address: str = setting(Effect.NONE, "")
    namespace: str = setting(Effect.NONE, "")  # empty: chosen by the plan
    attach: str = setting(Effect.NONE, "")  # the namespace of a running sim, to record without starting one
    network: bool = setting(Effect.NONE, False)
    verbose: bool = setting(Effect.NONE, False)


@dataclass(frozen=True)
class RunSpec:
    """Everything that `eval`, `record` and `sim` are told. It imports neither torch nor ROS."""

    benchmark: BenchmarkSpec = field(default_factory=BenchmarkSpec)
    agents: tuple[AgentSpec, ...] = ()  # each says for itself which of its fields change a score
    conditions: Conditions = field(default_factory=Conditions)
    episodes: Episodes = field(default_factory=Episodes)
    outputs: Outputs = field(default_factory=Outputs)
    resources: Resources = field(default_factory=Resources)
    allowed: tuple[str, ...] = setting(Effect.NOTED, ())  # names in `allowances.ALLOWANCES`
    robot: RobotSpec = field(default_factory=RobotSpec)

    @property
    def has_ticks(self) -> bool:
        """Whether the sim is in lockstep with a timer of the user's node, and not with one command for each step."""
        return not self.benchmark.realtime and (self.robot.profile is not None or self.robot.command_hz is not None)

    @property
    def agent(self) -> AgentSpec:
        """The one that a machine must have room for. All are of one kind, on one device and at one batch size."""
        return max(self.agents, key=lambda agent: agent.footprint.memory_gb)

    def agent_settings(self) -> Json:
        """The first agent's identity, and in a run of several each one's by its name."""
        each = {"agents": {agent.name: agent.identity() for agent in self.agents}} if len(self.agents) > 1 else {}
        return {"agent": self.agents[0].identity(), **each}

    def agent_summaries(self) -> dict[str, Json]:
        """Return what a bag or a dataset says about each agent, by the agent's name."""
        conditions = self.conditions
        how: Json = {"allowed": self.allowed or None, "rtc": conditions.rtc or None}
        how |= {"queue_threshold": conditions.queue_threshold, "measured_latency_ms": conditions.measured_latency_ms}
        given = {name: value for name, value in how.items() if value is not None}
        return {agent.name: agent.summary() | given for agent in self.agents}

    def batches_of_a_task(self, batch_size: int) -> int:
        """Of one agent in an evaluation, over all its shards. With `all`, as if it stood for one factor."""
        cells = self.conditions.count or (1 + len(LEVELS)) * self.conditions.timings
        return math.ceil(self.episodes.n_episodes / batch_size) * cells

    def stored_settings(self) -> Json:
        """The settings that all episodes of one result share, apart from the simulator's and the agent's."""
        return settings_with(self, Effect.SCORE, Effect.FILES)
