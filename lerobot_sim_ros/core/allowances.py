"""What stops a run because its score or data would mislead, unless `--allow` says that the user means it."""

from collections.abc import Collection

from .errors import UsageError

# Each name that --allow takes, and what the results then say.
ALLOWANCES = {
    "weights": "the policy may have weights that are not the trained ones",
    "statistics": "inputs or actions may not have been normalised as in training",
    "rename_map": "inputs may be paired otherwise than in training",
    "image_size": "frames may have another size than in training",
    "control_mode": "actions may mean something else than in training",
    "fps": "the fps may not be that of the physics, so times may be wrong",
    "repeated_starts": "episodes may share a start state, so the interval may be too narrow",
}


def refuse_unless_allowed(name: str, allowed: Collection[str], problem: str) -> None:
    """`problem` gives the cause and the way out. It is empty if all is well."""
    if problem and name not in allowed:
        raise UsageError(f"{problem}\nIf you do mean it, --allow={name} runs it anyway, and the results say so.")
