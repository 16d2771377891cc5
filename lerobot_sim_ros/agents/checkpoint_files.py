"""Finds a checkpoint, reads its config and says exactly which one it is."""

import contextlib
import hashlib
import io
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import HFValidationError, validate_repo_id
from lerobot.configs import PreTrainedConfig
from lerobot.policies import PreTrainedPolicy  # importing it registers the policy types too

from ..core.errors import UsageError, explain
from ..core.files import JOURNAL, RESULT_FILES
from ..core.lerobot_configs import refuse_unknown_fields
from ..core.reading import read_json
from ..core.settings import Json

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
NOT_PART_OF_THE_POLICY = {".md", ".mp4", ".gif", ".png", ".jpg", ".log"}


def locate(path: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder of a checkpoint that can run, and its commit if it comes from the Hub."""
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
    """The folder with a `config.json` that a path or a Hub id names, and its commit if it comes from the Hub."""
    folder, commit = Path(path).expanduser(), None
    if not folder.is_dir():
        try:
            validate_repo_id(path)
            folder = Path(snapshot_download(path, revision=revision, ignore_patterns="checkpoints/*"))
        except HFValidationError:
            raise UsageError(f"--policy.path={path} is not a folder, and not a Hub id (user/name) either.") from None
        except Exception as error:
            reason = str(error).strip().splitlines()[0]
            raise UsageError(f"--policy.path={path} is not a folder, and the Hub did not give it: {reason}") from error
        commit = folder.name
    if not (folder / "config.json").is_file():
        inner = sorted(folder.glob("pretrained_model/config.json")) + sorted(
            folder.glob("checkpoints/*/pretrained_model/config.json")
        )
        hint = f" Did you mean {inner[-1].parent}?" if inner else ""
        raise UsageError(f"{path} is not a LeRobot checkpoint: it has no config.json.{hint}")
    return folder.resolve(), commit


def fingerprint(folder: Path) -> str:
    """SHA-256 over the names and contents of the checkpoint's own files, without those of a run written beside them."""
    results = RESULT_FILES if (folder / JOURNAL).exists() else ()
    files = [path for path in folder.iterdir() if path.is_file() and path.name not in results]
    return hash_files(f for f in files if not f.name.startswith(".") and f.suffix not in NOT_PART_OF_THE_POLICY)


def hash_files(files: Iterable[Path]) -> str:
    """SHA-256 over the files' names and contents, whatever their order."""
    total = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as content:
            total.update(path.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()


def base_weights(folder: Path, config: PreTrainedConfig) -> list[Path]:
    """The weight files of the model that a PEFT adapter is loaded onto. None for a checkpoint that is no adapter."""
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
    """The `--rename_map` of training. One that feeds no input was inherited from another model, and is left out."""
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
    """The checkpoint's PreTrainedConfig under `--policy.*` overrides."""
    complaint = io.StringIO()
    try:
        config = PreTrainedConfig.from_pretrained(folder)
        if overrides:
            refuse_unknown_fields(type(config), "policy", overrides)
            with contextlib.redirect_stderr(complaint):
                flags = [f"--{name}={value}" for name, value in overrides.items()]
                config = PreTrainedConfig.from_pretrained(folder, cli_overrides=flags)
    except UsageError:
        raise
    except SystemExit:
        raise UsageError(f"Bad --policy.* flags: {complaint.getvalue().strip().splitlines()[-1]}") from None
    except Exception as error:
        raise UsageError(f"Cannot read {folder / 'config.json'}: {explain(error.__cause__ or error)}") from error
    return config
