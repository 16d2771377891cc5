"""Checks the flags that say how time passes: real time, latency and `--inference.*`."""

from dataclasses import replace

from ...agents.agent_kind import AgentKind
from ...core.errors import UsageError, require_known
from ...core.inference import MEASURED, RTC
from ...core.run.agent_spec import Origin
from ...core.run.spec import RunSpec
from ...core.system.console import announce_import

RTC_SETTINGS = ("mode", "execution_horizon", "max_guidance_weight", "prefix_attention_schedule")


def check_time(run: RunSpec) -> None:
    """Refuse what contradicts itself, whoever drives."""
    conditions = run.conditions
    if run.benchmark.realtime and any(conditions.latencies_ms):
        raise UsageError("--sim.latency_ms stays in lockstep. In real time, the latency is the policy's own.")
    if run.benchmark.realtime and conditions.overlapping:
        raise UsageError(
            f"--inference.type={conditions.overlapping[0]} stays in lockstep. For the policy's own latency, pass "
            "--sim.latency_ms=measured instead of --sim.mode=realtime."
        )
    if not run.benchmark.realtime and run.benchmark.speed != 1:
        raise UsageError("--sim.speed needs --sim.mode=realtime. Lockstep runs as fast as it can.")
    if run.benchmark.realtime and run.robot.command_hz:
        raise UsageError("--sim.command_hz is for lockstep. In real time, a node's timer needs no flag.")
    if run.has_ticks and any(conditions.latencies_ms):
        raise UsageError(
            "--sim.latency_ms does not go with a node on a timer, whose commands do not show when it infers. "
            "--sim.mode=realtime has its true latency."
        )
    if conditions.queue_threshold is not None and not conditions.overlapping:
        raise UsageError("--inference.queue_threshold needs --inference.type=async or rtc.")
    if conditions.rtc and RTC not in conditions.inferences:
        raise UsageError(f"--inference.rtc.{next(iter(conditions.rtc))} needs --inference.type=rtc.")


def check_measuring(run: RunSpec, print_plan: bool) -> None:
    """Refuse `--sim.latency_ms=measured` where there is no one value to measure."""
    obstacles = {
        "--shard, since each shard would measure another": run.episodes.shard != (0, 1),
        "several checkpoints, since all run at the same latencies": len(run.agents) > 1,
        "a person": any(agent.origin is Origin.PERSON for agent in run.agents),
        "--print_plan, which starts nothing": print_plan,
    }
    if MEASURED in run.conditions.latencies_ms and (found := [name for name, value in obstacles.items() if value]):
        raise UsageError(
            f"--sim.latency_ms=measured does not go with {found[0]}. Measure it in a short run, and pass the number."
        )


def with_inference_for(kind: type[AgentKind], run: RunSpec) -> RunSpec:
    """Refuses an inference that this kind of agent cannot do, and completes `--inference.rtc.*`."""
    conditions = run.conditions
    if wrong := [name for name in conditions.inferences if name not in kind.inferences]:
        servers = "lerobot's policy server" if wrong[0] == RTC else "a policy server that gives chunks"
        raise UsageError(
            f"--inference.type={wrong[0]} is for a LeRobot policy or {servers}, not the {kind.kind} agent."
        )
    if conditions.rtc and not kind.is_lerobot_policy:
        raise UsageError("--inference.rtc.* does not reach a policy server. Set execution.rtc in the server's config.")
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
