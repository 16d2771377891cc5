"""What stops a run because its score or data would mislead, unless `--allow` says that the user means it."""

from collections.abc import Collection

from ..errors import Refused

# Each name that --allow takes, and what the results then say.
ALLOWANCES = {
    "weights": "the policy may have weights that are not the trained ones",
    "statistics": "inputs or actions may not have been normalised as in training",
    "rename_map": "inputs may be paired otherwise than in training",
    "image_size": "frames may have another size than in training",
    "control_mode": "actions may mean something else than in training",
    "joint_order": "the joints may be in another order than in training",
    "units": "the agent's values may be in other units than the benchmark's",
    "fps": "the fps may not be that of the physics or of the training data, so times may be wrong",
    "repeated_starts": "episodes may share a start state, so the interval may be too narrow",
    "unreported_success": "the benchmark may not report success, so successes may have counted as failures",
    "changed_benchmark": "the benchmark may have changed between the episodes",
    "changed_agent": "the agent's command, greeting or source may have changed between the episodes",
    "unverified_agent": "nothing checked that all episodes had the same agent",
    "untested_timing": "the node ran at full speed untested, so its score may depend on the machine",
    "thread_error": "a thread of the node may have died, so its failures may be crashes",
    "command_listener": "another node was allowed to subscribe to the robot's commands",
}


def refuse_unless_allowed(name: str, allowed: Collection[str], problem: str) -> None:
    """`problem` gives the cause and the way out. It is empty if all is well."""
    if problem and name not in allowed:
        raise Refused(f"{problem}\nIf you do mean it, --allow={name} runs it anyway, and the results say so.")
