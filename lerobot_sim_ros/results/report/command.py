"""Builds the `replay` command that renders an episode's video, quoted so that it can be pasted into bash or zsh."""

import re
import shlex

from ...core.conditions import NOMINAL
from ...core.episode.records import EpisodeKey
from ...core.inference import SYNC
from ...core.run.header import Header
from ...core.system.privacy import shell_variable, without_paths

# Matches a path that `without_paths` has shortened. It can contain a space only if it is a flag's entire value.
_CUT_PATH = re.compile(r"""(^…(?:/.*)?$|…(?:/[^\s/'",;()\[\]{}<>]+)+)""")


def video_command(key: EpisodeKey, header: Header) -> str:
    """Return the `replay` shell command that renders videos of this episode's task, without an `--episodes` flag.

    The command also selects the episode's agent, condition, inference type and latency. Returns an empty string if no
    command can work. Results do not store folders or server addresses, so the command has shell variables in their
    place, which the user must set.
    """
    description, grid, words = header.description, header.grid, [f"--task={key.suite}/{key.task_id}"]
    if not description.keyed and not header.settings.get("full_bag"):
        return ""
    if key.agent:
        words.append(f"--agent={key.agent}")
    if len(grid.conditions) > 1:
        words.append(f"--condition={key.condition or NOMINAL}")
    if len(grid.inferences) > 1:
        words.append(f"--inference={key.inference or SYNC}")
    if len(grid.latencies_ms) > 1:
        words.append(f"--latency_ms={key.latency_ms!r}".removesuffix(".0"))
    # If the simulator cannot repeat an episode, the video is made from the frames in the bag, which needs no flags.
    flags = without_paths(header.provenance.replay_flags) if description.keyed else []
    env = [_quoted_flag(flag) for flag in flags]
    # A built-in benchmark has no flags, and `replay` rebuilds it from the bag without its env server.
    if env and description.simulator.server is not None:
        env.append(
            "--env.server.endpoint=" + shell_variable("SERVER_ENDPOINT", "set it to the env server, as tcp/HOST:PORT")
        )
    return " ".join([shlex.join(["lerobot-sim-ros", "replay", "bag", *words]), *env, "--video=videos"])


def _quoted_flag(flag: str) -> str:
    """Quote an `--env.NAME=VALUE` flag for the shell.

    Each path that would not resolve from the results folder is replaced by a shell variable.
    """
    name, _, value = flag.partition("=")
    parts = ["", value, ""] if value == "." or value.startswith("./") else _CUT_PATH.split(value)
    if len(parts) == 1:
        return shlex.quote(flag)
    variable = re.sub(r"[^A-Z0-9]", "_", name.removeprefix("--env.").upper())
    if "_" not in variable:  # A single word could clash with one of the shell's own variables, such as PATH.
        variable = f"ENV_{variable}"
    word = shlex.quote(f"{name}={parts[0]}")
    for number, (path, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True), start=1):
        last_names = path.partition("/")[2]
        meaning = f"the file or folder named {last_names}" if last_names else "the folder that the run was given"
        word += shell_variable(variable if number == 1 else f"{variable}_{number}", f"set it to {meaning}")
        word += shlex.quote(text) if text else ""
    return word
