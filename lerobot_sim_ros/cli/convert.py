"""`convert`."""

from pathlib import Path

from ..errors import RunError, UsageError, explain
from .flags import Flags


def run(flags: Flags) -> int:
    if len(flags.operands) != 1 or not flags["output_dir"]:
        raise UsageError("usage: lerobot-sim-ros convert CHECKPOINT --output_dir=NEW")
    from ..agents.checkpoint_files import find_folder
    from ..agents.configs import load_plugins
    from ..agents.conversion import convert_checkpoint

    load_plugins([])
    source, _ = find_folder(flags.operands[0], None)
    try:
        changes = convert_checkpoint(source, Path(flags["output_dir"]))
    except (RunError, OSError):
        raise
    except Exception as error:
        raise UsageError(f"Cannot convert {flags.operands[0]}: {explain(error)}") from error
    print(f"Wrote {flags['output_dir']}: {' and '.join(changes)}.")
    return 0
