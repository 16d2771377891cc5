"""Handles the `convert` command, which upgrades a checkpoint."""

from pathlib import Path

from ...core.errors import RunError, UsageError, explain
from ...core.system.console import announce_import
from ..flags.parsing import CommandLine
from ..flags.requests import ConvertRequest


def run(line: CommandLine[ConvertRequest]) -> int:
    """Write a copy of an old or compiled checkpoint in a form that loads correctly, and return the exit code."""
    target = line.request.output_dir
    if len(line.operands) != 1 or not target:
        raise UsageError("usage: lerobot-sim-ros convert CHECKPOINT --output_dir=NEW")
    announce_import("for the checkpoint")
    from ...agents.checkpoint.conversion import convert_checkpoint
    from ...agents.checkpoint.files import find_folder
    from ...core.lerobot_configs import load_plugins

    load_plugins([])
    source, _ = find_folder(line.operands[0], None)
    try:
        changes = convert_checkpoint(source, Path(target))
    except (RunError, OSError):
        raise
    except Exception as error:
        raise UsageError(f"Cannot convert {line.operands[0]}: {explain(error)}") from error
    print(f"Wrote {target}: {' and '.join(changes)}.")
    return 0
