"""Defines each command: its flags, their help texts, and the field of the request that each flag fills."""

from typing import Any

from ...core.inference import INFERENCES, SYNC
from ...core.run.spec import RECORDING_SEED
from . import requests, shared
from .parsing import Command, Flag
from .values import boolean, choice, condition, either, listed, namespace, number, only, or_measured, path, shard

MERGE_ALLOWANCES = ("changed_agent", "unverified_agent", "changed_benchmark")

EVAL = Command(
    "eval",
    "Score a checkpoint, a policy server, an expert or your own node on a benchmark.",
    "runs:run",
    requests.RunRequest,
    [
        Flag("env.*", "run.benchmark.env_flags", shared.ENV_HELP),
        Flag("eval.n_episodes", "run.episodes.n_episodes", "number of episodes per task", shared.COUNT),
        Flag(
            "eval.stop_early",
            "run.episodes.stop_early",
            "with several checkpoints, stop evaluating a checkpoint once it is significantly worse than another",
            boolean,
        ),
        shared.MAX_STEPS,
        Flag("seed", "run.episodes.seed", shared.SEED_HELP, shared.SEED),
        Flag("output_dir", "run.outputs.output_dir", "results folder; by default a new folder in outputs/eval", path),
        Flag("job_name", "job_name", "name to use in the default results folder"),
        Flag("fail_below", "run.outputs.fail_below", shared.FAIL_BELOW_HELP, shared.PERCENT),
        Flag("smoke", "run.outputs.smoke", "mark the results as a smoke test, not a real score", boolean),
        Flag("videos", "run.outputs.videos", "videos to save per task, for each compared setting", number(int, 0)),
        Flag(
            "bag",
            "run.outputs.full_bag",
            "what the bag stores: episodes (enough for a replay), or full (also every observation and action message)",
            either("episodes", "full"),
            "episodes",
        ),
        *shared.AGENT,
        *shared.TIME,
        *shared.ROBOT,
        shared.latency_flag(f"{shared.MEASURED_HELP}; a list compares several", listed(or_measured(shared.LATENCY))),
        Flag(
            "inference.type",
            "run.conditions.inferences",
            f"{shared.INFERENCE_HELP}; a list compares several",
            listed(choice(*INFERENCES)),
            SYNC,
        ),
        *shared.OVERLAP,
        shared.CONDITIONS,
        shared.LOOK,
        Flag("shard", "run.episodes.shard", "I/N runs part I (from 0) of N parts; `merge` joins the parts", shard),
        Flag("ray.address", "run.resources.ray_address", "address of a Ray cluster on which to run the workers"),
        *shared.GRAPH,
    ],
    activity="Preparing the evaluation",
    without_effect=dict.fromkeys(["eval.use_async_envs", "env.max_parallel_tasks"], shared.TO_WORKERS),
    refused={
        **dict.fromkeys(
            ["eval.recording", "eval.recording_repo_id", "eval.recording_private"],
            "Use `record`, or convert the evaluation's bag with `replay BAG --dataset.repo_id=…`.",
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
        Flag("robot.type", "", "must be sim; accepted so that lerobot-record's commands work", choice("sim"), "sim"),
        Flag("robot.env.*", "run.benchmark.env_flags", "lerobot's env flags, such as --robot.env.type"),
        Flag("robot.task_id", "run.outputs.recording.task_id", "record only the task with this id", number(int, 0)),
        Flag(
            "attach",
            "run.resources.attach",
            "start only a recorder, and record the sim that already runs in this ROS namespace",
            namespace,
        ),
        *shared.dataset_flags("run.outputs.dataset"),
        Flag(
            "dataset.num_episodes",
            "run.outputs.recording.num_episodes",
            "total number of episodes, split evenly over the tasks; by default 50, or no limit with --attach",
            shared.COUNT,
        ),
        Flag(
            "dataset.max_failures",
            "run.outputs.recording.max_failures",
            "stop after this many consecutive episodes of one task were discarded",
            shared.COUNT,
        ),
        Flag(
            "dataset.episode_time_s",
            "run.outputs.recording.episode_time_s",
            "maximum length of an episode, in seconds of sim time",
            number(float, 0.001, 1e6),
        ),
        Flag("dataset.fps", "run.outputs.recording.fps", "must equal the benchmark's fps", number(float, 0.001)),
        shared.MAX_STEPS,
        Flag("seed", "run.episodes.seed", shared.SEED_HELP, shared.SEED, str(RECORDING_SEED)),
        Flag(
            "bag",
            "run.outputs.full_bag",
            "none, or full to also write a bag; its folder is the dataset's, with _bag appended",
            either("none", "full"),
            "none",
        ),
        Flag("teleop.*", "agent.teleop", "lerobot's teleoperator flags, such as --teleop.type, to record a person"),
        Flag("teleop_map", "agent.teleop_map", "YAML file that maps the teleoperator's outputs to actions", path),
        Flag(
            "teleop_hz",
            "agent.teleop_hz",
            "steps per second during teleoperation; by default the benchmark's fps, but at most 20",
            number(float, 0.01),
        ),
        *shared.AGENT,
        *shared.TIME,
        *shared.ROBOT,
        shared.latency_flag(shared.MEASURED_HELP, only(or_measured(shared.LATENCY))),
        Flag("inference.type", "run.conditions.inferences", shared.INFERENCE_HELP, only(choice(*INFERENCES)), SYNC),
        *shared.OVERLAP,
        shared.CONDITIONS,
        shared.LOOK,
        *shared.GRAPH,
    ],
    activity="Preparing the recording",
    without_effect={
        "robot.env.max_parallel_tasks": shared.TO_WORKERS,
        "robot.id": "A simulated robot has no calibration file.",
        "dataset.reset_time_s": "A simulator resets itself.",
        "dataset.no_stamp": "No timestamp is ever added to --dataset.repo_id.",
        **dict.fromkeys(
            [
                "dataset.streaming_encoding",
                "dataset.encoder_queue_maxsize",
                "dataset.video_encoding_batch_size",
                "dataset.num_image_writer_processes",
                "dataset.num_image_writer_threads_per_camera",
            ],
            "Frames are encoded as they arrive, and the sim waits for the encoder.",
        ),
    },
    refused={
        "display_data": "Watch the sim's image_raw topic in RViz, rqt_image_view or Foxglove.",
        "env.type": "`record` takes --robot.env.type and the other --robot.env.* flags, as lerobot-record does.",
        "play_sounds": "`record` prints a line for each saved episode instead.",
    },
)
REPLAY = Command(
    "replay",
    "Check a bag or a dataset against the simulator, or turn a bag into videos, a dataset or live topics.",
    "replay:run",
    requests.ReplayRequest,
    [
        Flag("task", "tasks", "select tasks: SUITE or SUITE/ID, comma-separated", listed(str)),
        Flag("episodes", "episodes", "select episodes: failures, successes, or indices like 0,3,10-12", listed(str)),
        Flag("latency_ms", "latency_ms", "select the episodes that ran at this latency", shared.LATENCY),
        Flag("agent", "agent", "select the episodes of the agent with this name"),
        Flag("condition", "condition", "select the episodes with this condition, such as camera:2", condition),
        Flag("inference", "inference", "select the episodes with this --inference.type", choice(*INFERENCES)),
        Flag("video", "video_dir", "write an MP4 for each episode into this folder", path),
        *shared.dataset_flags("dataset"),
        Flag("resume", "resume", "continue an interrupted conversion to a dataset", boolean),
        Flag("play", "play", "publish the episodes on the sim's ROS topics", boolean),
        Flag("rate", "rate", "playback speed for --play; 2 is twice as fast", number(float, 0.001)),
        Flag("env.*", "env_flags", "the original run's env flags, to simulate a benchmark that is not built in"),
        Flag("namespace", "namespace", shared.NAMESPACE_HELP, namespace),
        Flag("network", "network", shared.NETWORK_HELP, boolean),
        shared.CONFIG_PATH,
    ],
    operands="[BAG]",
    activity="Reading the episodes",
)
SIM = Command(
    "sim",
    "Run a standalone sim node that your own nodes can control.",
    "runs:run",
    requests.RunRequest,
    [
        Flag("env.*", "run.benchmark.env_flags", shared.ENV_HELP),
        Flag("seed", "run.episodes.seed", "the next_episode service starts episode k with seed + k", shared.SEED),
        shared.MAX_STEPS,
        Flag("privileged", "run.benchmark.privileged", "add privileged.state to the observations", boolean),
        Flag("timeout_s", "run.resources.timeout_s", "seconds to wait for an action", number(float, 0.1), "3600"),
        shared.ALLOW,
        *shared.TIME,
        *shared.ROBOT,
        shared.latency_flag(shared.LATENCY_HELP, only(shared.LATENCY)),
        shared.CONDITIONS,
        shared.LOOK,
        *shared.GRAPH,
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
        Flag("output_dir", "output_dir", "folder for the merged results", path),
        Flag("fail_below", "fail_below", shared.FAIL_BELOW_HELP, shared.PERCENT),
        Flag(
            "allow",
            "allowed",
            f"merge although these checks fail, and note that in the results: {', '.join(MERGE_ALLOWANCES)}",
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
    [Flag("alpha", "alpha", "significance level of the test", number(float, 0, 1))],
    operands="A B",
)
CHECK = Command(
    "check",
    "Test that a benchmark follows the rules that scoring and replay rely on.",
    "check:run",
    requests.CheckRequest,
    [
        Flag("env.*", "env_flags", shared.ENV_HELP),
        Flag("steps", "steps", "number of steps in each test episode", number(int, 2, 1000)),
        Flag("output_dir", "output_dir", "folder for one image per camera; by default in outputs/check", path),
        shared.CONFIG_PATH,
    ],
    activity="Checking the benchmark",
)
LIST = Command(
    "list",
    "List the env types, their suites, and whether each type is ready to run.",
    "listing:run",
    requests.ListRequest,
    [Flag("env.*", "env_flags", shared.ENV_HELP)],
)
CONVERT = Command(
    "convert",
    "Copy an old checkpoint, or one saved from torch.compile, so that it loads as it was trained.",
    "convert:run",
    requests.ConvertRequest,
    [Flag("output_dir", "output_dir", "folder for the converted checkpoint", path)],
    operands="CHECKPOINT",
)
COMMANDS: dict[str, Command[Any]] = {
    command.name: command for command in (EVAL, RECORD, REPLAY, SIM, MERGE, COMPARE, CHECK, LIST, CONVERT)
}
