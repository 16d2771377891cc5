"""Provides ROS launch files with the arguments and the nodes of each command.

A launch file's Python may have only ROS installed, so it runs this program instead of importing the package.
`lerobot-sim-ros --for_launch COMMAND` prints the command's launch arguments. If a folder is given after COMMAND, the
program reads the launch configurations from `request.json` there, and writes `plan.json` and `parameters.yaml`.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from ..core.settings import Json
from ..core.system.process import PROCESS_DEFAULTS, prepare_process
from .flags.commands import COMMANDS
from .flags.parsing import Command, parse

BAG_ARGUMENT = "bag"  # The launch argument for the bag that `replay` reads.
# ROS launch stores its own settings among the arguments. Our nodes keep their own time, so use_sim_time has no effect.
NOT_FLAGS = (
    "launch-",
    "ros_namespace",
    "ros_remaps",
    "ros_arguments",
    "global_params",
    "use_sim_time",
    "sigterm_timeout",
    "sigkill_timeout",
    "emulate_tty",
)
NODE_KEYS = ("executable", "name", "namespace", "lead", "environment")


def answer_launch_file(name: str, folder: str = "") -> int:
    """Answer a query from the ROS launch file of the command `name`, and return the exit code.

    Without `folder`, print the command's launch arguments as JSON. With `folder`, write files into it that list the
    nodes to start and their parameters.
    """
    command = COMMANDS[name]
    if not folder:
        declared = {flag.name: flag.help for flag in command.flags if not flag.name.endswith("*")}
        print(json.dumps({**declared, BAG_ARGUMENT: "the bag to replay"} if command.operands else declared))
        return 0
    request = json.loads(Path(folder, "request.json").read_bytes())
    words = as_arguments(command, request["configurations"], request["included"])
    line = parse(command, words)
    plan: Json = {"python": sys.executable, "words": words, "nodes": []}
    # A replay, a Ray run and --print_plan have no local nodes to launch, so the launch file runs the program itself.
    if name != "replay" and not line.request.run.resources.ray_address and not line.request.print_plan:
        command.announce()
        prepare_process()
        from ..ros.transport import remove_dead_segments
        from ..runtime.processes import DEATHS_WITHIN_S, MOST_DEATHS
        from .handlers.runs import make_plan

        graph = make_plan(line)
        remove_dead_segments()
        Path(folder, "parameters.yaml").write_text(graph.parameter_file(), encoding="utf-8")
        plan["nodes"] = [{key: getattr(node, key) for key in NODE_KEYS} for node in graph.nodes]
        plan["environment"] = {**graph.environment, **{key: os.environ[key] for key in PROCESS_DEFAULTS}}
        plan |= {"most_deaths": MOST_DEATHS, "deaths_within_s": DEATHS_WITHIN_S}
    Path(folder, "plan.json").write_text(json.dumps(plan))
    return 0


def as_arguments(command: Command[Any], configurations: dict[str, str], included: bool) -> list[str]:
    """Convert ROS launch configurations to command-line arguments.

    `included` says that another launch file includes this one, whose configurations then contain the other file's
    arguments too. In that case, keep only the arguments that look like this command's flags.
    """
    flags = [*(flag.name for flag in command.flags), *command.without_effect, *command.refused]
    groups = tuple({name.partition(".")[0] + "." for name in flags if "." in name})
    given = {key: text for key, text in configurations.items() if text and not key.startswith(NOT_FLAGS)}
    operands = [given.pop(BAG_ARGUMENT)] if command.operands and BAG_ARGUMENT in given else []
    if included:
        given = {key: text for key, text in given.items() if key in flags or key.startswith(groups)}
    return [*operands, *(f"--{key}={text}" for key, text in given.items())]
