"""Finds a checkpoint's folder, reads its config, and computes the hashes that identify the checkpoint."""

import contextlib
import io
import os
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import HFValidationError, validate_repo_id
from lerobot.configs import PreTrainedConfig
from lerobot.policies import PreTrainedPolicy  # Importing this also registers the policy types.
from lerobot.processor import ProcessorStepRegistry

from ...core.errors import UsageError, explain
from ...core.lerobot_configs import refuse_unknown_fields
from ...core.settings import Json
from ...core.system.files import JOURNAL, RESULT_FILES
from ...core.system.reading import read_json
from ...core.system.sources import files_digest, own_files, source_of

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
POLICY_FILES = (
    *(*PROCESSOR_FILES, "config.json", "*_config.json", "*.index.json", "*stats.json", "*statistics.json"),
    *("*.safetensors", "*.bin", "*.pt", "*.pth", "*.ckpt", "modeling_*.py", "configuration_*.py", "processing_*.py"),
    *("tokenizer*", "vocab*", "merges.txt", "*.model", "*.tiktoken", "*tokens*.json", "chat_template.*"),
)
MODEL_MARKS = ("config.json", "tokenizer_config.json", "processor_config.json")
NOT_PART_OF_THE_POLICY = {".md", ".mp4", ".gif", ".png", ".jpg", ".log"}


def locate(path: str, revision: str | None) -> tuple[Path, str | None]:
    """Return the folder of a checkpoint, and its commit if it comes from the Hugging Face Hub.

    Raise a UsageError if the checkpoint lacks its processor files.
    """
    folder, commit = find_folder(path, revision)
    if missing := [name for name in PROCESSOR_FILES if not (folder / name).is_file()]:
        if not any(folder.glob("*.safetensors")):
            raise UsageError(f"The checkpoint {path} has no weights. If training is still saving it, wait for that.")
        converted = f"{Path(path).absolute().name}_converted"
        raise UsageError(
            f"The checkpoint {path} has no {' and no '.join(missing)}, so it would run unnormalised. Convert it: "
            + shlex.join(["lerobot-sim-ros", "convert", path, f"--output_dir={converted}"])
        )
    return folder, commit


def find_folder(path: str, revision: str | None) -> tuple[Path, str | None]:
    """Return the checkpoint folder that a path or a Hugging Face Hub id names, downloading it if needed.

    The second value is the Hub commit, or None for a local folder. The folder must have a `config.json`.
    """
    folder, commit = Path(path).expanduser(), None
    if not folder.is_dir():
        try:
            validate_repo_id(path)
            folder = Path(snapshot_download(path, revision=revision, ignore_patterns="checkpoints/*"))
        except HFValidationError:
            raise UsageError(f"--policy.path={path} is not a folder, and not a Hub id (user/name) either.") from None
        except Exception as error:
            reason = str(error).strip().splitlines()[0]
            raise UsageError(f"--policy.path={path} is not a folder, and the Hub download failed: {reason}") from error
        commit = folder.name
    if not (folder / "config.json").is_file():
        config = "pretrained_model/config.json"
        inner = [*folder.glob(config), *sorted(folder.glob(f"checkpoints/*/{config}"))]
        hint = f" Did you mean {inner[-1].parent}?" if inner else ""
        raise UsageError(f"{path} is not a LeRobot checkpoint: it has no config.json.{hint}")
    return folder.resolve(), commit


def fingerprint(folder: Path, config: PreTrainedConfig) -> str:
    """Return the SHA-256 of the checkpoint's files, and of the local models and tokenizers that its configs name."""
    settings = [vars(config), *(step.get("config") or {} for step in _processor_steps(folder))]
    named = (Path(x) for each in settings for key, x in each.items() if isinstance(x, str) and _names_model(key, x))
    return files_digest(set().union(*(own_files(x.resolve(), POLICY_FILES) for x in (folder, *named))), folder)


def _names_model(key: str, value: str) -> bool:
    """Return whether a config entry names a local model or tokenizer folder that the policy loads.

    `pretrained_path` does not count, because it only records the model from which training started.
    """
    is_name = key.endswith(("name", "path", "id", "dir", "model")) and key not in ("pretrained_path", "repo_id")
    return is_name and bool(value) and any(os.path.isfile(Path(value, name)) for name in MODEL_MARKS)


def top_folder_fingerprint(folder: Path) -> str:
    """Return the checkpoint hash that older result files store (file format versions 1 to 4).

    It covers nearly all files at the top level of the folder, and no subfolders.
    """
    results = RESULT_FILES if (folder / JOURNAL).exists() else ()
    files = [path for path in folder.iterdir() if path.is_file() and path.name not in results]
    return hash_files([f for f in files if not f.name.startswith(".") and f.suffix not in NOT_PART_OF_THE_POLICY])


def hash_files(files: Collection[Path]) -> str:
    """Return the SHA-256 of the names and contents of the files, which must all be in one folder."""
    return files_digest(files, next(iter(files)).parent)


def plugin_source(folder: Path, config: PreTrainedConfig) -> str:
    """Return a hash of the source code of the plugins that define the policy or its processor steps.

    Return "" if the policy and all of its steps come from lerobot itself.
    """
    steps, registered = _processor_steps(folder), ProcessorStepRegistry.list()
    classes = [
        type(config),
        *(ProcessorStepRegistry.get(x["registry_name"]) for x in steps if x.get("registry_name") in registered),
    ]
    modules = [*(each.__module__ for each in classes), *(step["class"] for step in steps if "class" in step)]
    return source_of({module.partition(".")[0] for module in modules}).digest


def _processor_steps(folder: Path) -> list[Json]:
    return [step for name in PROCESSOR_FILES for step in _read_json(folder / name).get("steps", [])]


def compile_settings(config: PreTrainedConfig) -> list[str]:
    """Return the names of the config's settings that turn on torch.compile."""
    return [name for name, value in vars(config).items() if name.startswith("compile_") and value is True]


def base_weights(folder: Path, config: PreTrainedConfig) -> list[Path]:
    """Return the weight files of a PEFT adapter's base model, or an empty list if the checkpoint is not an adapter."""
    if not (config.use_peft and (folder / "adapter_config.json").is_file()):
        return []
    adapter = _read_json(folder / "adapter_config.json")
    base = adapter.get("base_model_name_or_path")
    try:
        return list(PreTrainedPolicy._resolve_weight_files(str(base), revision=adapter.get("revision")))
    except Exception as error:
        raise UsageError(
            f"The adapter in {folder} needs its base model {base!r}, which is neither a checkpoint's folder nor on the "
            f"Hub ({type(error).__name__}). Correct base_model_name_or_path in its adapter_config.json."
        ) from error


def stored_rename_map(folder: Path, config: PreTrainedConfig) -> dict[str, str]:
    """Return the `--rename_map` that was used in training, which the checkpoint's preprocessor stores.

    Return an empty map if none of the new names is an input of the policy. Such a map was inherited from a different
    model.
    """
    for step in _read_json(folder / PROCESSOR_FILES[0]).get("steps", []):
        if step.get("registry_name") == "rename_observations_processor":
            renames = dict(step.get("config", {}).get("rename_map") or {})
            return renames if set(renames.values()) & set(config.input_features or ()) else {}
    return {}


def _read_json(path: Path) -> Json:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def read_config(folder: Path, overrides: Mapping[str, str]) -> PreTrainedConfig:
    """Read the checkpoint's config, and apply the `--policy.*` flags in `overrides` to it."""
    parser_output = io.StringIO()
    try:
        config = PreTrainedConfig.from_pretrained(folder)
        if overrides:
            refuse_unknown_fields(type(config), "policy", overrides)
            with contextlib.redirect_stderr(parser_output):
                flags = [f"--{name}={value}" for name, value in overrides.items()]
                config = PreTrainedConfig.from_pretrained(folder, cli_overrides=flags)
    except UsageError:
        raise
    except SystemExit:
        raise UsageError(f"Bad --policy.* flags: {parser_output.getvalue().strip().splitlines()[-1]}") from None
    except Exception as error:
        raise UsageError(f"Cannot read {folder / 'config.json'}: {explain(error.__cause__ or error)}") from error
    return config
