"""`--policy.*`, `--teleop.*` and `--agent` to an `AgentSpec`, and what results say about it."""

import json
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

from ..agents.base import AgentSpec
from ..errors import UsageError
from ..manifest import local_benchmarks
from ..privacy import without_paths
from .benchmark import ResolvedEnv, split_plugins
from .flags import Flags


@dataclass(frozen=True)
class ResolvedAgent:
    spec: AgentSpec
    identity: dict[str, Any]  # what a resumed run must have too
    provenance: dict[str, Any] = field(
        default_factory=lambda: {"checkpoint": None, "device": None, "torch_threads": None}
    )
    on_gpu: bool = False
    memory_gb: float = 0.1  # for each worker
    summary: dict[str, Any] = field(default_factory=dict)  # what a bag or a dataset says about it, besides its kind


def require_one_agent(flags: Flags) -> None:
    """Needs no import, so it can come first."""
    policy = flags.group("policy")
    if policy and "path" not in policy:
        raise UsageError(f"--policy.{next(iter(policy))} needs --policy.path: only a saved checkpoint can drive.")
    choices = {"--policy.path=CHECKPOINT": policy, "--agent=expert|random|external": flags["agent"]}
    if flags.command.name == "record":
        choices["--teleop.type=TYPE"] = flags.group("teleop")
    if sum(map(bool, choices.values())) != 1:
        raise UsageError(f"Say who drives, with exactly one of: {', '.join(choices)}")
    if flags["rename_map"] and not policy:
        raise UsageError("--rename_map renames a checkpoint's inputs, so it needs --policy.path.")


def resolve_agent(flags: Flags, env: ResolvedEnv) -> ResolvedAgent:
    kind = flags["agent"]
    if kind == "expert" and not env.expert:
        having = ", ".join(name for name, entry in local_benchmarks().items() if entry.expert)
        raise UsageError(f"{env.benchmark.type} has no scripted expert. These have: {having}")
    if kind:
        return ResolvedAgent(AgentSpec(kind, {"factory": env.expert} if kind == "expert" else {}), {"kind": kind})
    if flags.group("policy"):
        return _checkpoint(flags, env)
    from ..agents.teleop import TeleopOptions

    given, plugins = split_plugins(flags.group("teleop"))
    options = TeleopOptions(given, plugins, flags["teleop_map"] or "", flags["teleop_hz"])
    options.config()
    return ResolvedAgent(AgentSpec("teleop", asdict(options)), {"kind": "teleop"}, summary={"type": given["type"]})


def _checkpoint(flags: Flags, env: ResolvedEnv) -> ResolvedAgent:
    import torch

    from ..agents.checkpoint import CheckpointOptions
    from ..agents.checkpoint_files import base_weights, fingerprint, hash_files, locate, read_config, stored_rename_map
    from ..agents.configs import load_plugins

    overrides, plugins = split_plugins(flags.group("policy"))
    path, revision = overrides.pop("path"), overrides.pop("pretrained_revision", None)
    load_plugins(plugins)
    folder, commit = locate(path, revision)
    config = read_config(folder, overrides)
    device = overrides.get("device", str(config.device))
    if device != config.device and not flags.values.get("ray.address"):
        print(f"note: --policy.device={device} is not available here. Using {config.device}.", file=sys.stderr)
        device = str(config.device)
    rename_map, base = flags["rename_map"], base_weights(folder, config)
    if rename_map is None and (rename_map := stored_rename_map(folder, config)):
        print(f"note: using the rename map that the checkpoint stores: {json.dumps(rename_map)}", file=sys.stderr)
    options = CheckpointOptions(
        path=path if commit and flags.values.get("ray.address") else str(folder),  # other machines have other caches
        revision=commit,
        sha256=fingerprint(folder),
        overrides={**overrides, "device": device},
        env=env.flags,
        plugins=[*env.benchmark.plugins, *plugins],
        rename_map=rename_map,
        tf32=flags["tf32"],
        torch_threads=flags["torch_threads"] or torch.get_num_threads(),
        base_sha256=hash_files(base) if base else "",
        allow=list(flags["allow"]),
    )
    hashes = {"sha256": options.sha256, **({"base_sha256": options.base_sha256} if base else {})}
    on_gpu = device != "cpu"
    identity = {
        "kind": "checkpoint",
        **hashes,
        "overrides": options.overrides,
        "rename_map": options.rename_map,
        "torch": str(torch.__version__),
        **({"tf32": options.tf32} if on_gpu else {"torch_threads": options.torch_threads}),
    }
    checkpoint = {"path": without_paths(path), "type": config.type, "revision": commit, **hashes}
    provenance = {"checkpoint": checkpoint, "device": device, "torch_threads": options.torch_threads}
    weights_gb = sum(file.stat().st_size for file in (*folder.glob("*.safetensors"), *base)) / 1e9
    memory_gb = 0.1 if on_gpu else 0.7 + 2.5 * weights_gb  # loading holds the weights twice
    return ResolvedAgent(AgentSpec("checkpoint", asdict(options)), identity, provenance, on_gpu, memory_gb, checkpoint)
