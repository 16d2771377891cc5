"""Starts the nodes in examples/ as agents."""

import sys

from harness import PUSHT, ROOT, UNTIMED, command

EXTERNAL = ["eval", *PUSHT, "--agent=external", "--eval.n_episodes=3", "--eval.max_episode_steps=30"]
EXTERNAL += [UNTIMED]


def example(name, namespace, *remaps):
    return command(sys.executable, ROOT / "examples" / name, "--ros-args", "-r", f"__ns:={namespace}", *remaps)
