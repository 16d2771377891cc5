"""Every command and flag: its help, and the field of the command's request that it fills."""

from typing import Any

from ...agents.kinds import KINDS
from ...agents.servers.address import DEFAULT_PORTS
from ...core.benchmark import DEMONSTRATIONS, LOOKS
from ...core.conditions import FACTORS, NOMINAL
from ...core.inference import INFERENCES, SYNC
from ...core.run.allowances import ALLOWANCES
from ...core.run.spec import RECORDING_SEED
from . import requests
from .parsing import Command, Flag
from .values import (
    boolean,
    choice,
    condition,
    conditions,
    either,
    listed,
    namespace,
    number,
    only,
    or_measured,
    path,
    robot_profile,
    shard,
    shell_command,
    text_map,
)

COUNT = number(int, 1, 1_000_000)
SEED = number(int, 0, 2**32 - 1)
LATENCY = number(float, 0, 60_000)
PERCENT = number(float, 0, 100)
TO_WORKERS = "--workers=N runs episodes side by side."
MERGE_ALLOWANCES = ("changed_agent", "unverified_agent", "changed_benchmark")
NAMED_AGENTS = [name for name, kind in KINDS.items() if kind.usage == f"--agent={name}"]

ENV_HELP = "lerobot's env flags: --env.type, --env.task, --env.server.endpoint, --env.discover_packages_path, …"
NAMESPACE_HELP = "ROS namespace. /sim for a node alone or an external agent, else one for this run"
NETWORK_HELP = "let DDS reach other machines"
FAIL_BELOW_HELP = "exit with 1 if success is below this percentage, in any cell of the run"
LATENCY_HELP = "in lockstep: sim time that each new inference takes"
MEASURED_HELP = f"{LATENCY_HELP}, or measured to time the policy first"
INFERENCE_HELP = "sync holds the robot during an inference; async plays on; rtc also guides the new chunk by the old"

CONFIG_PATH = Flag("config_path", "", "YAML file with the same settings; flags override it")
GRAPH = [
    Flag("namespace", "run.resources.namespace", NAMESPACE_HELP, namespace),
    Flag("network", "run.resources.network", NETWORK_HELP, boolean),
    Flag("print_plan", "print_plan", "print the nodes' ROS parameter file and start nothing", boolean),
    CONFIG_PATH,
]
TIME = [
    Flag(
        "sim.mode",
        "run.benchmark.realtime",
        "lockstep waits for each action; realtime holds instead",
        either("lockstep", "realtime"),
        "lockstep",
    ),
    Flag("sim.speed", "run.benchmark.speed", "in real time: sim seconds in a second", number(float, 0.001, 1000)),
    Flag("joy_map", "run.benchmark.joy_map", "YAML that maps sensor_msgs/Joy to actions", path),
]
LOOK = Flag(
    "sim.look",
    "run.benchmark.simulator.look",
    f"LIBERO's textures: as in its {DEMONSTRATIONS} (the default), or as lerobot_eval draws them",
    choice(*LOOKS),
)
ROBOT = [
    Flag(
        "robot_profile",
        "run.robot.profile",
        "YAML with your robot's joints, topics and controllers, or a shipped one: aloha, libero, metaworld",
        robot_profile,
    ),
    Flag(
        "sim.command_hz",
        "run.robot.command_hz",
        "lockstep with a node's timer of this rate; with a robot profile, by default the fps",
        number(float, 0.1, 1000),
    ),
    Flag(
        "ros_domain_id",
        "run.robot.domain_id",
        "the sim's ROS domain; with a robot profile or an agent command, by default a free one",
        number(int, 0, 231),
    ),
]
OVERLAP = [
    Flag(
        "inference.queue_threshold",
        "run.conditions.queue_threshold",
        "async and rtc ask for the next chunk when this many actions are left; by default half a chunk",
        number(int, 0, 1_000_000),
    ),
    Flag(
        "inference.rtc.*",
        "run.conditions.rtc",
        "lerobot's: mode, execution_horizon, max_guidance_weight, prefix_attention_schedule",
    ),
]
SERVER = [
    Flag(
        "policy_server.type",
        "agent.server.type",
        f"instead of a checkpoint, a server that speaks this protocol: {', '.join(DEFAULT_PORTS)}",
        choice(*DEFAULT_PORTS),
    ),
    Flag(
        "policy_server.endpoint",
        "agent.server.endpoint",
        "HOST:PORT or a URL; by default its usual port on this machine",
    ),
    Flag(
        "policy_server.preset",
        "agent.server.preset",
        "YAML with its keys and conventions, a shipped one's name, or none; by default the benchmark's",
    ),
    Flag(
        "policy_server.replan_steps",
        "agent.server.replan_steps",
        "actions to play of each chunk; by default the preset's number, or all",
        COUNT,
    ),
    Flag("policy_server.deployment", "agent.server.deployment", "which of several lerobot deployments at the endpoint"),
]
CONDITIONS = Flag(
    "sim.conditions",
    "run.conditions.conditions",
    f"changes to the world: nominal, all, or FACTOR:LEVEL, joined by +. Levels: 1 to 3. Factors: {', '.join(FACTORS)}",
    conditions,
    NOMINAL,
)
ALLOW = Flag(
    "allow",
    "run.allowed",
    f"go on where the run would stop as misleading, and say so in the results: {', '.join(ALLOWANCES)}",
    listed(choice(*ALLOWANCES)),
)
CAP = Flag("eval.max_episode_steps", "run.benchmark.max_episode_steps", "cut episodes short at this many steps", COUNT)
AGENT = [
    Flag(
        "policy.*",
        "agent.policy",
        "--policy.path=FOLDER or a Hub id, for eval also [A,B] or a training run; and lerobot's overrides",
    ),
    *SERVER,
    Flag(
        "agent",
        "agent.name",
        f"instead of a checkpoint: {', '.join(NAMED_AGENTS)}; external is your node",
        choice(*NAMED_AGENTS),
    ),
    Flag(
        "agent_command",
        "run.robot.agent_command",
        "a shell command that starts your node, for each worker",
        shell_command,
    ),
    Flag(
        "agent_restart",
        "run.robot.agent_restart",
        "run that command anew for each episode; by default, if nothing else resets the node",
        boolean,
    ),
    Flag(
        "rename_map",
        "agent.rename_map",
        "observation keys to rename for the checkpoint, as JSON; by default its own",
        text_map,
    ),
    ALLOW,
    Flag("tf32", "agent.tf32", "allow TF32 on a GPU; null leaves torch's setting", boolean, nullable=True),
    Flag(
        "torch_threads",
        "agent.torch_threads",
        "the checkpoint's CPU threads; torch's default, as in lerobot-eval",
        number(int, 1, 1024),
    ),
    Flag(
        "eval.batch_size",
        "agent.batch_size",
        "episodes that a checkpoint infers together; 0 is 1 on a CPU, and up to 16 on a GPU",
        number(int, 0, 1024),
    ),
    Flag("workers", "run.resources.workers", "processes that simulate; by default from cores and memory", COUNT),
    Flag("timeout_s", "run.resources.timeout_s", "longest wait for an action, for each row", number(float, 0.1)),
    Flag(
        "sim_timeout_s",
        "run.resources.sim_timeout_s",
        "longest wait for a node to start, or for a silent sim",
        number(float, 1),
    ),
    Flag("resume", "run.outputs.resume", "finish the run that the folder holds, or add to it", boolean),
    Flag("verbose", "run.resources.verbose", "show every node's output", boolean),
]


def _dataset_flags(to: str) -> list[Flag]:
    return [
        Flag("dataset.repo_id", f"{to}.repo_id", "the dataset's name, as user/name"),
        Flag("dataset.root", f"{to}.root", "its folder; by default in lerobot's cache", path),
        Flag("dataset.only_successes", f"{to}.only_successes", "keep successful episodes only", boolean),
        Flag("dataset.single_task", f"{to}.single_task", "task text to store instead of the benchmark's"),
        Flag("dataset.video", f"{to}.video", "store cameras as video, not as images", boolean),
        Flag(
            "dataset.rgb_encoder.*",
            f"{to}.rgb_encoder",
            "lerobot's video encoder flags, such as --dataset.rgb_encoder.vcodec",
        ),
        Flag(
            "dataset.encoder_threads",
            f"{to}.encoder_threads",
            "threads of each encoder; 0 for its own choice",
            number(int, 0, 1024),
        ),
        Flag("dataset.push_to_hub", f"{to}.push_to_hub", "upload the finished dataset", boolean),
        Flag("dataset.private", f"{to}.private", "upload it as private", boolean),
        Flag("dataset.tags", f"{to}.tags", "tags for the upload", listed(str)),
    ]


EVAL = Command(
    "eval",
    "Score a checkpoint, a policy server, an expert or your own node on a benchmark.",
    "runs:run",
    requests.RunRequest,
    [
        Flag("env.*", "run.benchmark.env_flags", ENV_HELP),
        Flag("eval.n_episodes", "run.episodes.n_episodes", "episodes for each task", COUNT),
        Flag(
            "eval.stop_early",
            "run.episodes.stop_early",
            "with several agents: drop one as soon as it is surely worse than another",
            boolean,
        ),
        CAP,
        Flag("seed", "run.episodes.seed", "episode k has seed + k", SEED),
        Flag(
            "output_dir", "run.outputs.output_dir", "folder for the results; by default a new one in outputs/eval", path
        ),
        Flag("job_name", "job_name", "name of that default folder"),
        Flag("fail_below", "run.outputs.fail_below", FAIL_BELOW_HELP, PERCENT),
        Flag("smoke", "run.outputs.smoke", "mark the results as a CI check", boolean),
        Flag(
            "videos", "run.outputs.videos", "film this many episodes of each task and cell at the end", number(int, 0)
        ),
        Flag(
            "bag",
            "run.outputs.full_bag",
            "episodes, or full: every observation and action too",
            either("episodes", "full"),
            "episodes",
        ),
        *AGENT,
        *TIME,
        *ROBOT,
        Flag(
            "sim.latency_ms",
            "run.conditions.latencies_ms",
            f"{MEASURED_HELP}; a list runs each",
            listed(or_measured(LATENCY)),
            "0",
        ),
        Flag(
            "inference.type",
            "run.conditions.inferences",
            f"{INFERENCE_HELP}; a list runs each",
            listed(choice(*INFERENCES)),
            SYNC,
        ),
        *OVERLAP,
        CONDITIONS,
        LOOK,
        Flag("shard", "run.episodes.shard", "run part I of N, for `merge`", shard),
        Flag("ray.address", "run.resources.ray_address", "spread the workers over this Ray cluster"),
        *GRAPH,
    ],
    activity="Preparing the evaluation",
    without_effect=dict.fromkeys(["eval.use_async_envs", "env.max_parallel_tasks"], TO_WORKERS),
    refused={
        **dict.fromkeys(
            ["eval.recording", "eval.recording_repo_id", "eval.recording_private"],
            "Use `record`, or afterwards `replay BAG --dataset.repo_id=…`.",
        ),
        "trust_remote_code": "Pass --env.trust_remote_code or --policy.trust_remote_code.",
    },
)
RECORD = Command(
    "record",
    "Record a LeRobot dataset from a simulated robot.",
    "runs:run",
    requests.RunRequest,
    [
        Flag("robot.type", "", "always sim", choice("sim"), "sim"),
        Flag("robot.env.*", "run.benchmark.env_flags", "lerobot's env flags: --robot.env.type, --robot.env.task, …"),
        Flag("robot.task_id", "run.outputs.recording.task_id", "record this task of each suite only", number(int, 0)),
        Flag(
            "attach",
            "run.resources.attach",
            "start a recorder alone, for the sim already running in this namespace",
            namespace,
        ),
        *_dataset_flags("run.outputs.dataset"),
        Flag(
            "dataset.num_episodes",
            "run.outputs.recording.num_episodes",
            "episodes in the finished dataset, shared by its tasks; 50, or no limit with --attach",
            COUNT,
        ),
        Flag(
            "dataset.max_failures",
            "run.outputs.recording.max_failures",
            "stop after this many episodes of a task in a row were not kept",
            COUNT,
        ),
        Flag(
            "dataset.episode_time_s",
            "run.outputs.recording.episode_time_s",
            "cut episodes short at this much sim time",
            number(float, 0.001, 1e6),
        ),
        Flag("dataset.fps", "run.outputs.recording.fps", "must be the benchmark's", number(float, 0.001)),
        CAP,
        Flag("seed", "run.episodes.seed", "episode k has seed + k", SEED, str(RECORDING_SEED)),
        Flag(
            "bag",
            "run.outputs.full_bag",
            "full also writes a bag, to the folder ROOT_bag",
            either("none", "full"),
            "none",
        ),
        Flag("teleop.*", "agent.teleop", "a person drives: --teleop.type and lerobot's other teleoperator flags"),
        Flag("teleop_map", "agent.teleop_map", "YAML that maps the teleoperator to actions", path),
        Flag(
            "teleop_hz",
            "agent.teleop_hz",
            "steps a second for a person; the benchmark's fps, 20 at most",
            number(float, 0.01),
        ),
        *AGENT,
        *TIME,
        *ROBOT,
        Flag("sim.latency_ms", "run.conditions.latencies_ms", MEASURED_HELP, only(or_measured(LATENCY)), "0"),
        Flag("inference.type", "run.conditions.inferences", INFERENCE_HELP, only(choice(*INFERENCES)), SYNC),
        *OVERLAP,
        CONDITIONS,
        LOOK,
        *GRAPH,
    ],
    activity="Preparing the recording",
    without_effect={
        "robot.env.max_parallel_tasks": TO_WORKERS,
        "robot.id": "A simulated robot has no calibration file.",
        "dataset.reset_time_s": "A simulator resets itself.",
        "dataset.no_stamp": "repo_id is never stamped.",
        **dict.fromkeys(
            [
                "dataset.streaming_encoding",
                "dataset.encoder_queue_maxsize",
                "dataset.video_encoding_batch_size",
                "dataset.num_image_writer_processes",
                "dataset.num_image_writer_threads_per_camera",
            ],
            "Frames are encoded as they come, and the sim waits for the encoder.",
        ),
    },
    refused={
        "display_data": "Watch the sim's image_raw topic in RViz, rqt_image_view or Foxglove.",
        "env.type": "Here the env's flags are --robot.env.type and so on, as in lerobot-record.",
        "play_sounds": "Each saved episode is printed.",
    },
)
REPLAY = Command(
    "replay",
    "Check a bag or a dataset against the simulator; or film, convert or play a bag.",
    "replay:run",
    requests.ReplayRequest,
    [
        Flag("task", "tasks", "only these tasks: SUITE or SUITE/ID, comma-separated", listed(str)),
        Flag("episodes", "episodes", "only these: failures, successes, or indices such as 0,3,10-12", listed(str)),
        Flag("latency_ms", "latency_ms", "only the episodes that ran at this latency", LATENCY),
        Flag("agent", "agent", "only the episodes of the agent of this name"),
        Flag("condition", "condition", "only those under this condition, such as nominal or camera:2", condition),
        Flag("inference", "inference", "only those with this --inference.type", choice(*INFERENCES)),
        Flag("video", "video_dir", "write an MP4 for each episode into this folder", path),
        *_dataset_flags("dataset"),
        Flag("resume", "resume", "finish the dataset that the folder holds", boolean),
        Flag("play", "play", "publish the episodes on the live topics", boolean),
        Flag("rate", "rate", "speed of that playback", number(float, 0.001)),
        Flag("env.*", "env_flags", "the benchmark's flags, where the bag alone is not trusted to rebuild it"),
        Flag("namespace", "namespace", NAMESPACE_HELP, namespace),
        Flag("network", "network", NETWORK_HELP, boolean),
        CONFIG_PATH,
    ],
    operands="[BAG]",
    activity="Reading the episodes",
)
SIM = Command(
    "sim",
    "Run a sim node alone, for your own nodes.",
    "runs:run",
    requests.RunRequest,
    [
        Flag("env.*", "run.benchmark.env_flags", ENV_HELP),
        Flag("seed", "run.episodes.seed", "next_episode starts episode k with seed + k", SEED),
        CAP,
        Flag("privileged", "run.benchmark.privileged", "add privileged.state to the observations", boolean),
        Flag("timeout_s", "run.resources.timeout_s", "longest wait for an action", number(float, 0.1), "3600"),
        ALLOW,
        *TIME,
        *ROBOT,
        Flag("sim.latency_ms", "run.conditions.latencies_ms", LATENCY_HELP, only(LATENCY), "0"),
        CONDITIONS,
        LOOK,
        *GRAPH,
    ],
    activity="Preparing the sim",
    without_effect={"env.max_parallel_tasks": "A sim runs one episode at a time."},
)
MERGE = Command(
    "merge",
    "Join the folders of `eval --shard=I/N` into one result.",
    "results:merge",
    requests.MergeRequest,
    [
        Flag("output_dir", "output_dir", "folder for the result", path),
        Flag("fail_below", "fail_below", FAIL_BELOW_HELP, PERCENT),
        Flag(
            "allow",
            "allowed",
            f"join shards that may differ, and say so in the results: {', '.join(MERGE_ALLOWANCES)}",
            listed(choice(*MERGE_ALLOWANCES)),
        ),
    ],
    operands="SHARD…",
)
COMPARE = Command(
    "compare",
    "Compare two evaluations episode by episode. Exits with 1 if B is significantly worse than A.",
    "results:compare",
    requests.CompareRequest,
    [Flag("alpha", "alpha", "significance level", number(float, 0, 1))],
    operands="A B",
)
CHECK = Command(
    "check",
    "Run the conformance rules on a benchmark.",
    "check:run",
    requests.CheckRequest,
    [
        Flag("env.*", "env_flags", ENV_HELP),
        Flag("steps", "steps", "steps of each episode that the rules compare", number(int, 2, 1000)),
        Flag("output_dir", "output_dir", "folder for a picture of each camera; by default in outputs/check", path),
        CONFIG_PATH,
    ],
    activity="Checking the benchmark",
)
LIST = Command(
    "list",
    "List the env types, their suites, and whether each is ready.",
    "listing:run",
    requests.ListRequest,
    [Flag("env.*", "env_flags", ENV_HELP)],
)
CONVERT = Command(
    "convert",
    "Copy an old checkpoint, or one saved from torch.compile, so that it loads as it was trained.",
    "convert:run",
    requests.ConvertRequest,
    [Flag("output_dir", "output_dir", "folder for the copy", path)],
    operands="CHECKPOINT",
)
COMMANDS: dict[str, Command[Any]] = {
    command.name: command for command in (EVAL, RECORD, REPLAY, SIM, MERGE, COMPARE, CHECK, LIST, CONVERT)
}
