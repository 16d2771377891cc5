"""Defines `RunSpec`, which holds all settings of a run.

Flags, config files, launch arguments and Python API calls are all converted to a `RunSpec`. This module depends only on
the standard library, because `--help` reads the defaults.
"""

import math
from dataclasses import dataclass, field
from pathlib import Path

from ..benchmark import Benchmark
from ..conditions import ALL, LEVELS, NOMINAL, expanded
from ..inference import SYNC
from ..settings import Effect, Json, setting, settings_with
from .agent_spec import AgentSpec

RECORDING_SEED = 1_000_000  # Evaluation seeds start at 1000, so nobody evaluates on their training episodes.
SIM_TIMEOUT_S = 600.0  # This is long, because a node is silent while it builds a task or loads a model.


@dataclass(frozen=True)
class BenchmarkSpec:
    """Holds the settings for what is simulated, how long an episode may be, and whether it runs in real time."""

    simulator: Benchmark = setting(Effect.SIMULATOR, Benchmark)
    env_flags: dict[str, str] = setting(Effect.SIMULATOR, dict)  # The --env.* flags as typed, without the prefix.
    max_episode_steps: int | None = setting(Effect.SCORE, None)
    # Step by the wall clock, and hold still if no action has arrived.
    realtime: bool = setting(Effect.SIMULATOR, False)
    speed: float = setting(Effect.SCORE, 1.0)  # In real time: seconds of sim time in one second of wall time.
    privileged: bool = setting(Effect.SIMULATOR, False)  # Observations include `privileged.state`.
    # The YAML file that maps sensor_msgs/Joy to actions. It is part of the user's own agent, so it is not stored.
    joy_map: str = setting(Effect.NONE, "")
    expert: str = setting(Effect.NONE, "")  # MODULE:FUNCTION of the scripted expert. Empty if there is none.


@dataclass(frozen=True)
class RobotSpec:
    """Holds the settings for running a ROS node that the user wrote as the agent."""

    profile: Json | None = setting(Effect.AGENT, None)  # The parsed content of a robot profile.
    command_hz: float | None = setting(Effect.AGENT, None)  # In lockstep: the rate of the timer in the user's node.
    # The command that starts the user's node. It may contain secrets, so only its hash is stored.
    agent_command: str = setting(Effect.AGENT, "")
    # Whether to restart the user's node for each episode. None restarts it only if nothing else resets it.
    agent_restart: bool | None = setting(Effect.AGENT, None)
    # The ROS domain. None means a free domain if the run needs its own, and otherwise the caller's domain.
    domain_id: int | None = setting(Effect.NONE, None)

    @property
    def needs_own_domain(self) -> bool:
        """Return whether the run needs a ROS domain of its own, so that it cannot command a real robot by accident.

        That is so if the run uses a real robot's topic names, or starts a node that might find a real robot.
        """
        return self.profile is not None or bool(self.agent_command)


@dataclass(frozen=True)
class Conditions:
    """Holds the settings that an evaluation varies. Every combination of their values runs the same episodes."""

    latencies_ms: tuple[float, ...] = setting(Effect.SCORE, (0.0,))  # The sim time that each inference takes.
    # The changes to the simulated world, as the user typed them. This may include "all".
    conditions: tuple[str, ...] = setting(Effect.SCORE, (NOMINAL,))
    inferences: tuple[str, ...] = setting(Effect.SCORE, (SYNC,))
    queue_threshold: int | None = setting(Effect.SCORE, None)  # For async and rtc. None means half a chunk.
    # The fields of lerobot's RTCConfig. Until the flags have been resolved, the values are the flags' text.
    rtc: Json = setting(Effect.SCORE, dict)
    # The entry of `latencies_ms` that came from --sim.latency_ms=measured.
    measured_latency_ms: float | None = setting(Effect.NOTED, None)

    @property
    def overlapping(self) -> list[str]:
        """Return the selected inference types under which the robot keeps moving while the agent infers."""
        return [name for name in self.inferences if name != SYNC]

    @property
    def timings(self) -> int:
        """Return the number of combinations of a latency and an inference type."""
        return len(self.latencies_ms) * len(self.inferences)

    @property
    def count(self) -> int | None:
        """Return the number of combinations of a condition, a latency and an inference type.

        It is None if the conditions include `all`, because the number then depends on the benchmark.
        """
        return None if ALL in self.conditions else self.timings * len(expanded(self.conditions, ()))


@dataclass(frozen=True)
class Episodes:
    """Holds the settings that select which episodes of each task are run."""

    n_episodes: int = setting(Effect.SCORE, 50)
    seed: int = setting(Effect.SCORE, 1000)  # Episode k uses seed + k.
    # Stop evaluating an agent as soon as it is clearly worse than another agent.
    stop_early: bool = setting(Effect.SCORE, False)
    shard: tuple[int, int] = setting(Effect.NONE, (0, 1))  # Part I of N of a split run. `Header.shard` stores it.


@dataclass(frozen=True)
class DatasetSpec:
    """Holds the settings for where and how a LeRobot dataset is written."""

    repo_id: str = ""
    root: str = ""  # If this is empty, lerobot's cache folder for `repo_id` is used.
    video: bool = True
    single_task: str = ""  # If this is set, it replaces the benchmark's task instruction.
    only_successes: bool = False
    rgb_encoder: dict[str, str] = field(default_factory=dict)  # lerobot's --dataset.rgb_encoder.* flags.
    encoder_threads: int = 0  # 0 lets the encoder choose.
    push_to_hub: bool = False
    private: bool = False
    tags: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """Return the absolute path of the dataset's folder."""
        from lerobot.utils.constants import HF_LEROBOT_HOME

        return (Path(self.root).expanduser() if self.root else HF_LEROBOT_HOME / self.repo_id).resolve()

    @property
    def bag_folder(self) -> Path:
        """Return the folder next to the dataset into which `record --bag=full` writes its rosbag."""
        return Path(f"{self.folder}_bag")


@dataclass(frozen=True)
class RecordingSpec:
    """Holds the settings that select which episodes the `record` command collects for its dataset."""

    # The number of episodes in the finished dataset. None means 50, or no limit when attached to a running sim.
    num_episodes: int | None = None
    max_failures: int = 25  # The limit on consecutive episodes of one task that are not kept.
    task_id: int | None = None  # Record only this task of each suite.
    fps: float | None = None  # This is only checked against the benchmark's fps.
    episode_time_s: float | None = None  # The longest episode, in seconds of sim time.
    command: str = "Repeat the command with --resume=true."  # How to finish an interrupted recording.
    stored_command: str = ""  # The same command without secrets, to store in the dataset's folder. It may be empty.

    @property
    def total(self) -> int:
        """Return the number of episodes that the finished dataset should have, which is 50 by default."""
        return self.num_episodes or 50


@dataclass(frozen=True)
class Outputs:
    """Holds the settings for the files that a run writes and the results that it reports."""

    output_dir: str = setting(Effect.NONE, "")  # The absolute path of an evaluation's folder.
    resume: bool = setting(Effect.NONE, False)
    # Store every observation and action in the bag, and not only a summary of each episode.
    full_bag: bool = setting(Effect.FILES, False)
    videos: int = setting(Effect.NONE, 0)  # The number of episodes of each task that get a video.
    smoke: bool = setting(Effect.NONE, False)  # Mark the results as a smoke test, not to be quoted.
    fail_below: float = setting(Effect.NONE, 0.0)  # The run fails below this success rate, in percent.
    # If this is set, the run only measures the agent's latency, and writes the result to this file.
    timing_file: str = setting(Effect.NONE, "")
    speed_advice: str = setting(Effect.NONE, "")  # Advice to print if inference took most of the time.
    salt: str = setting(Effect.NONE, "")  # The salt for hashing secrets. It is stored with each hash.
    dataset: DatasetSpec = setting(Effect.NONE, DatasetSpec)
    recording: RecordingSpec = setting(Effect.NONE, RecordingSpec)


@dataclass(frozen=True)
class Resources:
    """Holds the settings for a run's parallelism, timeouts and ROS networking."""

    workers: int | None = setting(Effect.NOTED, None)  # None means as many as fit on the machine.
    # The value of --eval.batch_size. The batch size that is really used is the agent's `rows`.
    asked_batch_size: int = setting(Effect.NOTED, 0)
    # The number of batches that run in parallel. Like `lanes`, it is chosen to fit the machine.
    batches: int = setting(Effect.NONE, 1)
    lanes: int = setting(Effect.NONE, 1)  # The number of inferences that one policy node runs in parallel.
    # The longest wait for an action. A timeout is an error, and is never scored as a failed episode.
    timeout_s: float = setting(Effect.NONE, 60.0)
    # The longest wait for a node to start, or for a silent sim.
    sim_timeout_s: float = setting(Effect.NONE, SIM_TIMEOUT_S)
    ray_address: str = setting(Effect.NONE, "")
    namespace: str = setting(Effect.NONE, "")  # If this is empty, the run chooses the namespace.
    attach: str = setting(Effect.NONE, "")  # The namespace of a running sim to record, instead of starting a sim.
    network: bool = setting(Effect.NONE, False)
    verbose: bool = setting(Effect.NONE, False)


@dataclass(frozen=True)
class RunSpec:
    """Holds all settings of an `eval`, `record` or `sim` command, as plain data that needs neither torch nor ROS."""

    benchmark: BenchmarkSpec = field(default_factory=BenchmarkSpec)
    agents: tuple[AgentSpec, ...] = ()  # Each agent declares which of its own fields affect the score.
    conditions: Conditions = field(default_factory=Conditions)
    episodes: Episodes = field(default_factory=Episodes)
    outputs: Outputs = field(default_factory=Outputs)
    resources: Resources = field(default_factory=Resources)
    allowed: tuple[str, ...] = setting(Effect.NOTED, ())  # The names in --allow. See `allowances.ALLOWANCES`.
    robot: RobotSpec = field(default_factory=RobotSpec)

    @property
    def has_ticks(self) -> bool:
        """Return whether the sim advances in lockstep with a timer in the user's ROS node.

        Otherwise, the sim takes one step for each command, or runs in real time.
        """
        return not self.benchmark.realtime and (self.robot.profile is not None or self.robot.command_hz is not None)

    @property
    def agent(self) -> AgentSpec:
        """Return the run's agent that needs the most memory, which is the one to plan resources for.

        All agents of a run have the same kind, device and batch size.
        """
        return max(self.agents, key=lambda agent: agent.footprint.memory_gb)

    def agent_settings(self) -> Json:
        """Return the settings that identify the first agent and, if the run has several, each agent by its name."""
        by_name = {"agents": {agent.name: agent.identity() for agent in self.agents}} if len(self.agents) > 1 else {}
        return {"agent": self.agents[0].identity(), **by_name}

    def agent_summaries(self) -> dict[str, Json]:
        """Return the facts that a bag or a dataset stores about each agent, by the agent's name."""
        conditions = self.conditions
        options: Json = {"allowed": self.allowed or None, "rtc": conditions.rtc or None}
        options |= {name: getattr(conditions, name) for name in ("queue_threshold", "measured_latency_ms")}
        given = {name: value for name, value in options.items() if value is not None}
        return {agent.name: agent.summary() | given for agent in self.agents}

    def batches_of_a_task(self, batch_size: int) -> int:
        """Return how many batches of episodes one agent runs for one task, over all shards of an evaluation.

        If the conditions include `all`, the result is only a lower bound. `all` is then counted as if the benchmark
        supported only one kind of change to the world, such as `light`.
        """
        cells = self.conditions.count or (1 + len(LEVELS)) * self.conditions.timings
        return math.ceil(self.episodes.n_episodes / batch_size) * cells

    def stored_settings(self) -> Json:
        """Return the settings that affect the score or what is saved, and so must be equal for all episodes of a run.

        The settings of the simulator and of the agent are left out, because they are stored separately.
        """
        return settings_with(self, Effect.SCORE, Effect.FILES)
