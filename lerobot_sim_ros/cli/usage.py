"""Every command and flag, with its help. docs/commands.md is this module's output."""

import textwrap

from ..allowances import ALLOWANCES
from .flags import Command, Flag, boolean, choice, listed, namespace, number, path, shard, text_map

COUNT = number(int, 1, 1_000_000)
SEED = number(int, 0, 2**32 - 1)
LATENCY = number(float, 0, 60_000)
TO_WORKERS = "--workers=N runs episodes side by side."

ENV = [
    Flag("env.*", "lerobot's env flags: --env.type, --env.task, --env.server.endpoint, --env.discover_packages_path, …")
]
GRAPH = [
    Flag("namespace", "ROS namespace. /sim for a node alone or an external agent, else one for this run", namespace),
    Flag("network", "let DDS reach other machines", boolean, False),
    Flag("print_plan", "print the nodes' ROS parameter file and start nothing", boolean, False),
    Flag("config_path", "YAML file with the same settings; flags override it"),
]
TIME = [
    Flag(
        "sim.mode", "lockstep waits for each action; realtime holds instead", choice("lockstep", "realtime"), "lockstep"
    ),
    Flag("sim.speed", "in real time: sim seconds in a second", number(float, 0.001, 1000), 1.0),
    Flag("joy_map", "YAML that maps sensor_msgs/Joy to actions", path),
]
ONE_LATENCY = Flag("sim.latency_ms", "in lockstep: sim time to hold before each new inference", LATENCY, 0.0)
ALLOW = Flag(
    "allow",
    f"go on where the run would stop as misleading, and say so in the results: {', '.join(ALLOWANCES)}",
    listed(choice(*ALLOWANCES)),
    (),
)
CAP = Flag("eval.max_episode_steps", "cut episodes short at this many steps", COUNT)
AGENT = [
    Flag("policy.*", "--policy.path=FOLDER or a Hub id, and lerobot's overrides such as --policy.device"),
    Flag(
        "agent",
        "instead of a checkpoint: expert, random, or external (your node)",
        choice("expert", "random", "external"),
    ),
    Flag("rename_map", "observation keys to rename for the checkpoint, as JSON; by default its own", text_map),
    ALLOW,
    Flag("tf32", "allow TF32 on a GPU; null leaves torch's setting", boolean, True, nullable=True),
    Flag("torch_threads", "the checkpoint's CPU threads; torch's default, as in lerobot-eval", number(int, 1, 1024)),
    Flag("workers", "sims side by side; by default from cores and memory", COUNT),
    Flag("timeout_s", "longest wait for an action", number(float, 0.1), 60.0),
    Flag("sim_timeout_s", "longest wait for a node to start, or for a silent sim", number(float, 1), 600.0),
    Flag("resume", "finish the run that the folder holds", boolean, False),
    Flag("verbose", "show every node's output", boolean, False),
]
DATASET = [
    Flag("dataset.repo_id", "the dataset's name, as user/name"),
    Flag("dataset.root", "its folder; by default in lerobot's cache", path),
    Flag("dataset.only_successes", "keep successful episodes only", boolean, False),
    Flag("dataset.single_task", "task text to store instead of the benchmark's", str, ""),
    Flag("dataset.video", "store cameras as video, not as images", boolean, True),
    Flag("dataset.rgb_encoder.*", "lerobot's video encoder flags, such as --dataset.rgb_encoder.vcodec"),
    Flag("dataset.encoder_threads", "threads of each encoder", number(int, 1, 1024)),
    Flag("dataset.push_to_hub", "upload the finished dataset", boolean, False),
    Flag("dataset.private", "upload it as private", boolean, False),
    Flag("dataset.tags", "tags for the upload", listed(str)),
]

EVAL = Command(
    "eval",
    "Score a checkpoint, an expert or your own node on a benchmark.",
    "runs:execute",
    [
        *ENV,
        Flag("eval.n_episodes", "episodes for each task", COUNT, 50),
        CAP,
        Flag("seed", "episode k has seed + k", SEED, 1000),
        Flag("output_dir", "folder for the results; by default a new one in outputs/eval", path),
        Flag("job_name", "name of that default folder"),
        Flag("fail_below", "exit with 1 if success is below this percentage", number(float, 0, 100), 0.0),
        Flag("smoke", "mark the results as a CI check", boolean, False),
        Flag("videos", "film this many episodes of each task at the end", number(int, 0), 0),
        Flag("bag", "episodes, or full: every observation and action too", choice("episodes", "full"), "episodes"),
        *AGENT,
        *TIME,
        Flag(
            "sim.latency_ms",
            "in lockstep: sim time to hold before each new inference; a list runs each",
            listed(LATENCY),
            [0.0],
        ),
        Flag("shard", "run part I of N, for `merge`", shard),
        Flag("ray.address", "spread the workers over this Ray cluster"),
        *GRAPH,
    ],
    without_effect=dict.fromkeys(["eval.batch_size", "eval.use_async_envs", "env.max_parallel_tasks"], TO_WORKERS),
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
    "runs:execute",
    [
        Flag("robot.type", "always sim", choice("sim"), "sim"),
        Flag("robot.env.*", "lerobot's env flags: --robot.env.type, --robot.env.task, …"),
        Flag("robot.task_id", "record this task of each suite only", number(int, 0)),
        Flag("attach", "start a recorder alone, for the sim already running in this namespace", namespace),
        *DATASET,
        Flag(
            "dataset.num_episodes",
            "episodes in the finished dataset, shared by its tasks; 50, or no limit with --attach",
            COUNT,
        ),
        Flag("dataset.max_failures", "stop after this many episodes of a task in a row were not kept", COUNT, 25),
        Flag("dataset.episode_time_s", "cut episodes short at this much sim time", number(float, 0.001, 1e6)),
        Flag("dataset.fps", "must be the benchmark's", number(float, 0.001)),
        CAP,
        Flag("seed", "episode k has seed + k", SEED, 1_000_000),
        Flag("bag", "full also writes a bag, to the folder ROOT_bag", choice("none", "full"), "none"),
        Flag("teleop.*", "a person drives: --teleop.type and lerobot's other teleoperator flags"),
        Flag("teleop_map", "YAML that maps the teleoperator to actions", path),
        Flag("teleop_hz", "steps a second for a person; the benchmark's fps, 20 at most", number(float, 0.01)),
        *AGENT,
        *TIME,
        ONE_LATENCY,
        *GRAPH,
    ],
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
        "play_sounds": "Each saved episode is printed.",
    },
)
REPLAY = Command(
    "replay",
    "Check a bag or a dataset against the simulator; or film, convert or play a bag.",
    "replay:run",
    [
        Flag("task", "only these tasks: SUITE or SUITE/ID, comma-separated", listed(str)),
        Flag("episodes", "only these: failures, successes, or indices such as 0,3,10-12", listed(str)),
        Flag("latency_ms", "only the episodes that ran at this latency", LATENCY),
        Flag("video", "write an MP4 for each episode into this folder", path),
        *DATASET,
        Flag("resume", "finish the dataset that the folder holds", boolean, False),
        Flag("play", "publish the episodes on the live topics", boolean, False),
        Flag("rate", "speed of that playback", number(float, 0.001), 1.0),
        Flag("env.*", "the benchmark's flags, where the bag alone is not trusted to rebuild it"),
        *(flag for flag in GRAPH if flag.name != "print_plan"),
    ],
    operands="[BAG]",
)
SIM = Command(
    "sim",
    "Run a sim node alone, for your own nodes.",
    "runs:execute",
    [
        *ENV,
        Flag("seed", "next_episode starts episode k with seed + k", SEED, 1000),
        CAP,
        Flag("privileged", "add privileged.state to the observations", boolean, False),
        Flag("timeout_s", "longest wait for an action", number(float, 0.1), 3600.0),
        ALLOW,
        *TIME,
        ONE_LATENCY,
        *GRAPH,
    ],
    without_effect={"env.max_parallel_tasks": "A sim runs one episode at a time."},
)
MERGE = Command(
    "merge",
    "Join the folders of `eval --shard=I/N` into one result.",
    "results:merge",
    [
        Flag("output_dir", "folder for the result", path),
        Flag("fail_below", "exit with 1 if success is below this percentage", number(float, 0, 100), 0.0),
    ],
    operands="SHARD…",
)
COMPARE = Command(
    "compare",
    "Compare two evaluations episode by episode. Exits with 1 if B is significantly worse than A.",
    "results:compare",
    [Flag("alpha", "significance level", number(float, 0, 1), 0.05)],
    operands="A B",
)
CHECK = Command(
    "check",
    "Run the conformance rules on a benchmark.",
    "check:run",
    [
        *ENV,
        Flag("steps", "steps of each episode that the rules compare", number(int, 2, 1000), 8),
        Flag("output_dir", "folder for a picture of each camera; by default in outputs/check", path),
        GRAPH[-1],
    ],
)
LIST = Command("list", "List the env types, their suites, and whether each is ready.", "listing:run", ENV)
CONVERT = Command(
    "convert",
    "Copy an old checkpoint, or one saved from torch.compile, so that it loads as it was trained.",
    "convert:run",
    [Flag("output_dir", "folder for the copy", path)],
    operands="CHECKPOINT",
)
COMMANDS = {command.name: command for command in (EVAL, RECORD, REPLAY, SIM, MERGE, COMPARE, CHECK, LIST, CONVERT)}


def program_help() -> str:
    lines = [f"  {name:<9}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(
        ["usage: lerobot-sim-ros COMMAND [--flag=value …]", "", *lines, "", "COMMAND --help lists its flags."]
    )


def command_help(command: Command) -> str:
    usage = " ".join(filter(None, ["usage: lerobot-sim-ros", command.name, command.operands, "[--flag=value …]"]))
    lines = [usage, "", command.summary, ""]
    for flag in command.flags:
        value = flag.default[0] if isinstance(flag.default, list) else flag.default
        shown = f"{value:g}" if isinstance(value, float) else str(value).lower()
        default = "" if value in (None, "", ()) else f" (default: {shown})"
        name = f"  --{flag.name}".ljust(28)
        lines.append(textwrap.fill(flag.help + default, 110, initial_indent=name, subsequent_indent=" " * 28))
    return "\n".join(lines)
