"""Defines the flags, value parsers and help texts that several commands share."""

from collections.abc import Callable

from ...agents.kinds import KINDS
from ...agents.servers.address import DEFAULT_PORTS
from ...core.benchmark import DEMONSTRATIONS, LOOKS
from ...core.conditions import FACTORS, NOMINAL
from ...core.run.allowances import ALLOWANCES
from .parsing import Flag
from .values import (
    boolean,
    choice,
    conditions,
    either,
    listed,
    namespace,
    number,
    path,
    robot_profile,
    shell_command,
    text_map,
)

COUNT = number(int, 1, 1_000_000)
SEED = number(int, 0, 2**32 - 1)
LATENCY = number(float, 0, 60_000)
PERCENT = number(float, 0, 100)
TO_WORKERS = "Use --workers=N to run episodes in parallel."
NAMED_AGENTS = [name for name, kind in KINDS.items() if kind.usage == f"--agent={name}"]

ENV_HELP = "lerobot's env flags, such as --env.type, --env.task, --env.server.endpoint, --env.discover_packages_path"
NAMESPACE_HELP = "ROS namespace; by default /sim, or /run_ID if eval or record runs an agent other than your node"
SEED_HELP = "seed of episode 0; episode k uses seed + k"
NETWORK_HELP = "allow ROS traffic (DDS) to and from other machines"
FAIL_BELOW_HELP = "exit with 1 if any success rate in the results is below this percentage"
LATENCY_HELP = "simulated duration of each inference in milliseconds, in lockstep only"
MEASURED_HELP = f"{LATENCY_HELP}; 'measured' times the policy first"
INFERENCE_HELP = (
    "what the robot does during an inference: with sync it waits, with async it plays its queued actions, and rtc "
    "(real-time chunking) also makes the new chunk continue those actions"
)

CONFIG_PATH = Flag("config_path", "", "YAML file with values for these flags; the command line overrides the file")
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
        "lockstep waits for each action; realtime follows the wall clock and does not wait",
        either("lockstep", "realtime"),
        "lockstep",
    ),
    Flag("sim.speed", "run.benchmark.speed", "speed of realtime mode; 2 is twice as fast", number(float, 0.001, 1000)),
    Flag("joy_map", "run.benchmark.joy_map", "YAML file that maps sensor_msgs/Joy messages to actions", path),
]
LOOK = Flag(
    "sim.look",
    "run.benchmark.simulator.look",
    f"LIBERO's textures: {DEMONSTRATIONS} (the default) matches its demos, and lerobot_eval matches lerobot-eval",
    choice(*LOOKS),
)
ROBOT = [
    Flag(
        "robot_profile",
        "run.robot.profile",
        "YAML file with your robot's joints, topics and controllers, or a built-in profile: aloha, libero, metaworld",
        robot_profile,
    ),
    Flag(
        "sim.command_hz",
        "run.robot.command_hz",
        "rate of your node's timer, for lockstep; with a robot profile, the default is the benchmark's fps",
        number(float, 0.1, 1000),
    ),
    Flag(
        "ros_domain_id",
        "run.robot.domain_id",
        "the sim's ROS domain; with --robot_profile or --agent_command, the default is an unused domain",
        number(int, 0, 231),
    ),
]
OVERLAP = [
    Flag(
        "inference.queue_threshold",
        "run.conditions.queue_threshold",
        "with async or rtc, start the next inference when this many actions are left; by default half a chunk",
        number(int, 0, 1_000_000),
    ),
    Flag(
        "inference.rtc.*",
        "run.conditions.rtc",
        "lerobot's RTC settings: mode, execution_horizon, max_guidance_weight, prefix_attention_schedule",
    ),
]
SERVER = [
    Flag(
        "policy_server.type",
        "agent.server.type",
        f"use a policy server instead of a checkpoint, with this protocol: {', '.join(DEFAULT_PORTS)}",
        choice(*DEFAULT_PORTS),
    ),
    Flag(
        "policy_server.endpoint",
        "agent.server.endpoint",
        "the policy server's HOST:PORT or URL; by default the protocol's usual port on this machine",
    ),
    Flag(
        "policy_server.preset",
        "agent.server.preset",
        "the server's data format: a YAML file, a built-in preset or none; by default the benchmark's preset",
    ),
    Flag(
        "policy_server.replan_steps",
        "agent.server.replan_steps",
        "how many actions of each chunk to play before the next request; by default the preset's number, or all",
        COUNT,
    ),
    Flag("policy_server.deployment", "agent.server.deployment", "deployment to use, if a lerobot server has several"),
]
CONDITIONS = Flag(
    "sim.conditions",
    "run.conditions.conditions",
    "comma-separated changes to the simulated world: nominal (no change), all, or FACTOR:LEVEL, as in camera:2 or "
    f"light:1+mass:3. Levels: 1 to 3. Factors: {', '.join(FACTORS)}",
    conditions,
    NOMINAL,
)
ALLOW = Flag(
    "allow",
    "run.allowed",
    f"continue although these checks fail, and note that in the results: {', '.join(ALLOWANCES)}",
    listed(choice(*ALLOWANCES)),
)
MAX_STEPS = Flag("eval.max_episode_steps", "run.benchmark.max_episode_steps", "step limit of each episode", COUNT)
AGENT = [
    Flag(
        "policy.*",
        "agent.policy",
        "--policy.path is a checkpoint folder or a Hub id, and eval also takes a list [A,B] or a training run's "
        "folder; the other --policy.* flags override the checkpoint's config, as in lerobot",
    ),
    *SERVER,
    Flag(
        "agent",
        "agent.name",
        f"agent to use instead of a checkpoint: {', '.join(NAMED_AGENTS)} (a node that you start yourself)",
        choice(*NAMED_AGENTS),
    ),
    Flag(
        "agent_command",
        "run.robot.agent_command",
        "shell command that starts your node; each worker runs its own copy",
        shell_command,
    ),
    Flag(
        "agent_restart",
        "run.robot.agent_restart",
        "restart --agent_command for each episode; by default only if nothing else resets your node",
        boolean,
    ),
    Flag(
        "rename_map",
        "agent.rename_map",
        "JSON that maps the benchmark's feature names to the checkpoint's; by default the checkpoint's stored map",
        text_map,
    ),
    ALLOW,
    Flag("tf32", "agent.tf32", "allow TF32 on a GPU; null keeps torch's own setting", boolean, nullable=True),
    Flag(
        "torch_threads",
        "agent.torch_threads",
        "number of CPU threads for the policy; by default torch chooses",
        number(int, 1, 1024),
    ),
    Flag(
        "eval.batch_size",
        "agent.batch_size",
        "number of episodes in one batched inference; 0 chooses 1 on a CPU, and up to 16 on a GPU",
        number(int, 0, 1024),
    ),
    Flag("workers", "run.resources.workers", "number of simulator processes; by default as many as fit", COUNT),
    Flag("timeout_s", "run.resources.timeout_s", "seconds to wait for an action, per batch row", number(float, 0.1)),
    Flag(
        "sim_timeout_s",
        "run.resources.sim_timeout_s",
        "seconds to wait for a node to start, or for a sim that has stopped responding",
        number(float, 1),
    ),
    Flag("resume", "run.outputs.resume", "continue or extend an earlier run in the same folder", boolean),
    Flag("verbose", "run.resources.verbose", "show every node's output", boolean),
]


def latency_flag(help_text: str, parse: Callable[[str], object]) -> Flag:
    """Return the `--sim.latency_ms` flag, whose help text and accepted values differ between the commands."""
    return Flag("sim.latency_ms", "run.conditions.latencies_ms", help_text, parse, "0")


def dataset_flags(to: str) -> list[Flag]:
    """Return the definitions of the `--dataset.*` flags.

    `to` is the dotted path of the field that receives their values: a `DatasetSpec` in the command's request.
    """
    return [
        Flag("dataset.repo_id", f"{to}.repo_id", "the dataset's name, as user/name"),
        Flag("dataset.root", f"{to}.root", "the dataset's folder; by default in lerobot's cache", path),
        Flag("dataset.only_successes", f"{to}.only_successes", "keep successful episodes only", boolean),
        Flag("dataset.single_task", f"{to}.single_task", "instruction to store instead of the benchmark's"),
        Flag("dataset.video", f"{to}.video", "store camera frames as video instead of as images", boolean),
        Flag(
            "dataset.rgb_encoder.*",
            f"{to}.rgb_encoder",
            "lerobot's video encoder flags, such as --dataset.rgb_encoder.vcodec",
        ),
        Flag(
            "dataset.encoder_threads",
            f"{to}.encoder_threads",
            "number of threads per video encoder; 0 lets the encoder choose",
            number(int, 0, 1024),
        ),
        Flag(
            "dataset.push_to_hub", f"{to}.push_to_hub", "upload the finished dataset to the Hugging Face Hub", boolean
        ),
        Flag("dataset.private", f"{to}.private", "make the uploaded dataset private", boolean),
        Flag("dataset.tags", f"{to}.tags", "comma-separated tags for the uploaded dataset", listed(str)),
    ]
