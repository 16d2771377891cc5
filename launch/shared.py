"""Implements the launch files, which take the program's flags as `key:=value` and start its nodes with `launch_ros`.

A `ros2` that was installed with apt runs the system's Python. So this module imports only ROS packages, and calls the
`lerobot-sim-ros` program for everything else.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from launch import LaunchDescription

PACKAGE = "lerobot_sim_ros"
# After Ctrl-C, a recorder still merges its dataset. ROS launch would kill it after 10 s, so the timeout is raised.
# A second Ctrl-C stops the merge.
PATIENCE_S = str(24 * 3600)


def launch_description(name: str) -> LaunchDescription:
    program = str(Path(get_package_prefix(PACKAGE), "bin", "lerobot-sim-ros"))
    declared = json.loads(subprocess.check_output([program, "--for_launch", name]))
    arguments = [DeclareLaunchArgument(key, default_value="", description=text) for key, text in declared.items()]
    # The group stops these empty defaults from replacing the defaults of a launch file that includes this one.
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=_start, args=[program, name])])])


def _start(context: Any, program: str, name: str) -> list[Any]:
    folder = Path(tempfile.mkdtemp(prefix=f"{PACKAGE}_"))
    configurations = {key: text for key, text in context.launch_configurations.items() if isinstance(text, str)}
    request = {"configurations": configurations, "included": _is_included(name)}
    (folder / "request.json").write_text(json.dumps(request))
    if subprocess.call([program, "--for_launch", name, folder]):
        shutil.rmtree(folder)
        raise RuntimeError(f"lerobot-sim-ros {name} refused to start, for the reason above")
    plan = json.loads((folder / "plan.json").read_bytes())
    cleanup = RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: shutil.rmtree(folder, ignore_errors=True)))
    if not plan["nodes"]:
        command = [program, name, *plan["words"]]
        return [cleanup, ExecuteProcess(cmd=command, name=name, output="screen", on_exit=_end_with)]
    return [cleanup, *(_node(plan, spec, folder / "parameters.yaml", []) for spec in plan["nodes"])]


def _is_included(name: str) -> bool:
    """Return whether another launch file included this one.

    If not, every launch argument is meant for this file, so a misspelt argument is an error.
    """
    file = Path(__file__).with_name(f"{name}.launch.py")
    by_name = PACKAGE in sys.argv and file.name in sys.argv
    return not by_name and not any(os.path.isfile(word) and file.samefile(word) for word in sys.argv)


def _node(plan: dict[str, Any], spec: dict[str, Any], parameters: Path, deaths: list[float]) -> Node:
    def on_exit(event: Any, context: Any) -> list[Any]:
        now = time.monotonic()
        recent = [*(then for then in deaths if now - then < plan["deaths_within_s"]), now]
        was_killed = not spec["lead"] and event.returncode <= 0 and not context.is_shutdown
        if was_killed and len(recent) < plan["most_deaths"]:
            return [_node(plan, spec, parameters, recent)]
        return _end_with(event, context)

    merges = spec["lead"] and spec["executable"] in ("director", "recorder")
    return Node(
        package=PACKAGE,
        executable=spec["executable"],
        name=spec["name"],
        exec_name=spec["name"],
        namespace=spec["namespace"],
        parameters=[parameters],
        additional_env={**plan["environment"], **spec["environment"], "LEROBOT_SIM_ROS_PARENT": str(os.getpid())},
        prefix=shlex.quote(plan["python"]),  # Use the Python that has lerobot, even if it is not first on PATH.
        output="screen",
        on_exit=on_exit,
        **({"sigterm_timeout": PATIENCE_S} if merges else {}),
    )


def _end_with(event: Any, context: Any) -> list[Any]:
    if context.is_shutdown:
        return []
    if event.returncode:  # Raising is the only way to make `ros2 launch` exit with an error code.
        raise RuntimeError(f"{event.process_name} failed with code {event.returncode}")
    return [Shutdown(reason="done")]
