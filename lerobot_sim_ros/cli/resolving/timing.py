"""Checks the flags that set how time passes in a run: `--sim.mode`, `--sim.latency_ms` and `--inference.*`."""

from dataclasses import replace

from ...agents.agent_kind import AgentKind
from ...core.errors import UsageError, require_known
from ...core.inference import MEASURED, RTC
from ...core.run.agent_spec import Origin
from ...core.run.spec import RunSpec
from ...core.system.console import announce_import

RTC_SETTINGS = ("mode", "execution_horizon", "max_guidance_weight", "prefix_attention_schedule")


def check_time(run: RunSpec) -> None:
    """Refuse combinations of time mode, latency and inference flags that cannot work with any agent."""
    conditions = run.conditions
    if run.benchmark.realtime and any(conditions.latencies_ms):
        raise UsageError("--sim.latency_ms cannot be used with --sim.mode=realtime, which has the real latency.")
    if run.benchmark.realtime and conditions.overlapping:
        raise UsageError(
            f"--inference.type={conditions.overlapping[0]} cannot be used with --sim.mode=realtime. To simulate the "
            "policy's real latency, pass --sim.latency_ms=measured instead."
        )
    if not run.benchmark.realtime and run.benchmark.speed != 1:
        raise UsageError("--sim.speed needs --sim.mode=realtime. Lockstep runs as fast as it can.")
    if run.benchmark.realtime and run.robot.command_hz:
        raise UsageError("--sim.command_hz is for lockstep. Remove it, because --sim.mode=realtime does not need it.")
    if run.has_ticks and any(conditions.latencies_ms):
        raise UsageError(
            "--sim.latency_ms cannot be used with a node on a timer (--robot_profile or --sim.command_hz), because the "
            "sim cannot tell when that node infers. Use --sim.mode=realtime to include the node's real latency."
        )
    if conditions.queue_threshold is not None and not conditions.overlapping:
        raise UsageError("--inference.queue_threshold needs --inference.type=async or rtc.")
    if conditions.rtc and RTC not in conditions.inferences:
        raise UsageError(f"--inference.rtc.{next(iter(conditions.rtc))} needs --inference.type=rtc.")


def check_measuring(run: RunSpec, print_plan: bool) -> None:
    """Refuse `--sim.latency_ms=measured` together with options that rule out measuring one latency for the whole run.

    These are `--shard`, several checkpoints, teleoperation and `--print_plan`.
    """
    obstacles = {
        "--shard, because each shard would measure a different latency": run.episodes.shard != (0, 1),
        "several checkpoints, because they must all run at the same latencies": len(run.agents) > 1,
        "teleoperation": any(agent.origin is Origin.PERSON for agent in run.agents),
        "--print_plan, which starts nothing": print_plan,
    }
    if MEASURED in run.conditions.latencies_ms and (found := [name for name, value in obstacles.items() if value]):
        raise UsageError(
            f"--sim.latency_ms=measured cannot be used with {found[0]}. Measure in a short run, and pass the number."
        )


def with_inference_for(kind: type[AgentKind], run: RunSpec) -> RunSpec:
    """Refuse an `--inference.type` that this kind of agent does not support, and fill in the RTC defaults."""
    conditions = run.conditions
    if wrong := [name for name in conditions.inferences if name not in kind.inferences]:
        servers = "lerobot's policy server" if wrong[0] == RTC else "a policy server that returns action chunks"
        raise UsageError(
            f"--inference.type={wrong[0]} is for a LeRobot policy or {servers}, not the {kind.kind} agent."
        )
    if conditions.rtc and not kind.is_lerobot_policy:
        raise UsageError("--inference.rtc.* is not sent to a policy server. Set execution.rtc in the server's config.")
    if RTC not in conditions.inferences or not kind.is_lerobot_policy:
        return run
    require_known(
        "flag", (f"--inference.rtc.{x}" for x in conditions.rtc), [f"--inference.rtc.{x}" for x in RTC_SETTINGS]
    )
    announce_import("for real-time chunking")
    import draccus
    from lerobot.configs import RTCAttentionSchedule
    from lerobot.policies import RTCConfig

    from ...core.lerobot_configs import decode_config

    if schedule := conditions.rtc.get("prefix_attention_schedule"):
        require_known("--inference.rtc.prefix_attention_schedule", [schedule], RTCAttentionSchedule.__members__)
    config = draccus.encode(decode_config(RTCConfig, "inference.rtc", conditions.rtc))
    return replace(run, conditions=replace(conditions, rtc={name: config[name] for name in RTC_SETTINGS}))
