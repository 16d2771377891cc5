"""What the launch files do: the program's flags as `key:=value`, and the program's plan on `launch_ros`."""

import os
import sys
from typing import Any

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

from ..errors import RunError
from ..graph.plan import NodeSpec, Plan
from ..graph.processes import Deaths
from ..ros.nodes import PARENT_VARIABLE
from ..ros.transport import remove_dead_segments
from . import prepare_process
from .flags import parse
from .runs import make_plan
from .usage import COMMANDS

BAG_ARGUMENT = "bag"  # replay's operand


def launch_description(name: str) -> Any:
    command = COMMANDS[name]
    declared = {flag.name: flag.help for flag in command.flags if not flag.name.endswith("*")}
    if command.operands:
        declared[BAG_ARGUMENT] = "the bag to replay"

    def expand(context: Any) -> list[Any]:
        # launch keeps settings of its own, such as ros_namespace, beside the arguments.
        given = {
            key: text
            for key, text in context.launch_configurations.items()
            if isinstance(text, str) and text and not key.startswith(("launch-", "ros_", "global_params"))
        }
        operands = [given.pop(BAG_ARGUMENT)] if command.operands and BAG_ARGUMENT in given else []
        words = [*operands, *(f"--{key}={text}" for key, text in given.items())]
        if name == "replay" or given.keys() & {"ray.address", "print_plan"}:  # none is a graph on this machine
            program = [sys.executable, "-P", "-c", f"from {__package__} import program; program()", name, *words]
            return [ExecuteProcess(cmd=program, name=name, output="screen", on_exit=_end_with)]
        prepare_process()
        plan = make_plan(parse(command, words))
        remove_dead_segments()
        return [_node(plan, spec, Deaths()) for spec in plan.nodes]

    arguments = [DeclareLaunchArgument(key, default_value="", description=text) for key, text in declared.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=expand)])


def _node(plan: Plan, spec: NodeSpec, deaths: Deaths) -> Any:
    def on_exit(event: Any, context: Any) -> list[Any]:
        if not spec.lead and event.returncode <= 0 and not context.is_shutdown and deaths.allow_restart():
            return [_node(plan, spec, deaths)]
        return _end_with(event, context)

    return Node(
        package="lerobot_sim_ros",
        executable=spec.executable,
        name=spec.executable,
        exec_name=spec.executable,
        namespace=spec.namespace,
        parameters=[{key: ParameterValue(value, value_type=type(value)) for key, value in spec.parameters.items()}],
        additional_env={**plan.environment, PARENT_VARIABLE: str(os.getpid())},
        prefix=sys.executable,  # the Python that has lerobot, whichever one PATH finds first
        output="screen",
        on_exit=on_exit,
    )


def _end_with(event: Any, context: Any) -> list[Any]:
    if context.is_shutdown:
        return []
    if event.returncode:  # raising is the only way to make `ros2 launch` exit non-zero
        raise RunError(f"{event.process_name} failed with code {event.returncode}")
    return [Shutdown(reason="done")]
