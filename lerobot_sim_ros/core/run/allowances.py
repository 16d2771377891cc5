"""Defines the checks that stop a run because its score or its data would be misleading.

The user can override each check with `--allow=NAME`.
"""

from collections.abc import Collection

from ..errors import Refused

# Each name that --allow accepts, and the warning that the results then show.
ALLOWANCES = {
    "weights": "the policy may have weights that are not the trained ones",
    "statistics": "inputs or actions may not have been normalised as in training",
    "rename_map": "observations may be mapped to the policy's inputs differently than in training",
    "image_size": "frames may have a different size than in training",
    "control_mode": "actions may have a different meaning than in training",
    "joint_order": "the joints may be in a different order than in training",
    "units": "the agent's values may be in different units than the benchmark's",
    "fps": "the fps may differ from that of the physics or the training data, so times may be wrong",
    "repeated_starts": "episodes may share a start state, so the confidence interval may be too narrow",
    "unreported_success": "the benchmark may not report success, so successes may have counted as failures",
    "changed_benchmark": "the benchmark may have changed between the episodes",
    "changed_agent": "the agent's command, server greeting or source code may have changed between the episodes",
    "unverified_agent": "nothing checked that all episodes had the same agent",
    "untested_timing": "your node's timing was not tested, so its score may depend on the machine's speed",
    "thread_error": "a thread of your node may have died, so failed episodes may be caused by that crash",
    "command_listener": "another node was allowed to subscribe to the robot's commands",
}


def refuse_unless_allowed(name: str, allowed: Collection[str], problem: str) -> None:
    """Stop the run if there is a problem, unless the user has accepted it with `--allow=<name>`.

    `problem` states the cause and how to fix it. It is empty if nothing is wrong.
    """
    if problem and name not in allowed:
        raise Refused(f"{problem}\nIf this is intended, pass --allow={name} to run anyway. The results will say so.")
