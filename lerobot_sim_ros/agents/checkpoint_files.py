"""Finds a checkpoint, reads its config and says exactly which one it is."""

import contextlib
import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lerobot.policies  # noqa: F401  (registers the policy types)
from huggingface_hub import snapshot_download
from huggingface_hub.utils import HFValidationError, validate_repo_id
from lerobot.configs import PreTrainedConfig

from ..errors import UsageError, explain
from .configs import refuse_unknown_fields

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
NOT_PART_OF_THE_POLICY = {".md", ".mp4", ".gif", ".png", ".jpg", ".log"}


def locate(path: str, revision: str | None) -> tuple[Path, str | None]:
    """The checkpoint's folder, and its commit if it comes from the Hub."""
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
    if missing := [name for name in PROCESSOR_FILES if not (folder / name).is_file()]:
        raise UsageError(
            f"The checkpoint {path} has no {' and no '.join(missing)}, so it would run unnormalised. Convert it: "
            f"python -m lerobot.processor.migrate_policy_normalization --pretrained-path {path}"
        )
    return folder.resolve(), commit


def fingerprint(folder: Path) -> str:
    """SHA-256 over the names and contents of the checkpoint's own files."""
    total = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith(".") and path.suffix not in NOT_PART_OF_THE_POLICY:
            with path.open("rb") as content:
                total.update(path.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()


def read_config(folder: Path, overrides: Mapping[str, str]) -> Any:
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
