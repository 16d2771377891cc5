"""Defines caveats, which are warnings that a sim attaches to an episode. The scoring code recognises their text."""

MAY_NOT_REPEAT = "It may not repeat"  # The start of every caveat that marks a run as not repeatable.
PACED = (
    f"{MAY_NOT_REPEAT}: the node was not shown to act the same at any speed, so the sim kept to real time. A node "
    "that infers on another thread, samples or remembers earlier episodes does not."
)
NOT_RESET = (
    f"{MAY_NOT_REPEAT}: nothing reset the node, so a queue or any other memory ran on from the episode before. Give it "
    "a reset_service or a subscription to episode_start, or let --agent_command restart it."
)
DARKER = (
    "The frames have lerobot-eval's look. Under MuJoCo 3.3.3 or later, some of its textures are darker than in the "
    "benchmark's demonstrations."
)
