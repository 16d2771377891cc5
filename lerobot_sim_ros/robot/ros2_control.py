"""Reads the controllers from a ros2_control YAML file, and flattens the options of each into one mapping."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import UsageError
from ..core.settings import Json
from ..core.validation import Flag, NotNegative, validated

PARAMETERS, MANAGER = "ros__parameters", "controller_manager"
# Maps each ros2_control plugin to its controller type in a robot profile.
PLUGINS = {
    "joint_trajectory_controller/JointTrajectoryController": "joint_trajectory",
    "ur_controllers/ScaledJointTrajectoryController": "joint_trajectory",
    "forward_command_controller/ForwardCommandController": "forward",
    "position_controllers/JointGroupPositionController": "forward",
    "position_controllers/GripperActionController": "gripper",
    "effort_controllers/GripperActionController": "gripper",
    "parallel_gripper_action_controller/GripperActionController": "parallel_gripper",
}
# These options are about the hardware, the control loop or its reports, so they change nothing in a sim.
WITHOUT_EFFECT = {
    *("action_monitor_rate", "state_publish_rate", "update_rate", "is_async", "thread_priority", "use_sim_time"),
    *("command_joints", "gains", "speed_scaling", "speed_scaling_interface_name", "fallback_controllers"),
    *("set_last_command_interface_value_as_state_on_activation", "decelerate_on_cancel", "params_file"),
    *("max_effort", "max_effort_interface", "max_velocity", "max_velocity_interface"),
}
_PER_JOINT = {"trajectory": "path_tolerances", "goal": "goal_tolerances"}


def flat_controllers(entries: Mapping[str, object]) -> Json:
    """Return the options of each controller in a ros2_control YAML file, by the controller's name.

    Broadcasters are left out, because the sim publishes the robot's state itself.
    """
    controllers: Json = {}
    declared: dict[str, Json] = {}  # The options given under a controller manager, by the controller's full name.
    for name, entry in _by_node(entries, "").items():
        options = entry
        if isinstance(entry, dict):
            options = _nested(validated(dict[Any, Any], entry.get(PARAMETERS) or {}, f"{name}.{PARAMETERS}")) | _nested(
                entry
            )
            options.pop(PARAMETERS, None)
        namespace, _, node = name.rpartition("/")
        if node == MANAGER and isinstance(options, dict):
            declared |= {f"{namespace}/{key}": x for key, x in options.items() if isinstance(x, dict) and "type" in x}
        elif name in controllers:
            raise UsageError(f"The controller {name} is named twice.")
        else:
            controllers[name] = options
    for name, options in declared.items():
        own = controllers.get(name) or {}
        controllers[name] = options | own if isinstance(own, dict) else own
    return {name: _in_profile_terms(x, name) for name, x in controllers.items() if not _is_broadcaster(name, x)}


def _by_node(entries: Mapping[str, object], namespace: str) -> Json:
    """Return the YAML entries by fully qualified node name. Nodes may be nested under a namespace or under `/**`."""
    found: Json = {}
    for key, entry in entries.items():
        name = "/".join([namespace, *(part for part in key.removeprefix("/").split("/") if part not in ("*", "**"))])
        inner = entry if isinstance(entry, dict) else {}
        if inner and all(isinstance(x, dict) and PARAMETERS in x for x in inner.values()):
            found |= _by_node({str(key): x for key, x in inner.items()}, name)
        elif name in found:
            raise UsageError(f"The controller {name} is named twice.")
        elif name:
            found[name] = entry
    return found


def _nested(options: Json) -> Json:
    """Expand one level of dotted parameter names, since ROS treats `a.b: 1` as `a: {b: 1}`."""
    tree: Json = {}
    for key, value in options.items():
        first, dot, rest = str(key).partition(".")
        value = {rest: value} if dot else value
        is_joined = isinstance(tree.get(first), dict) and isinstance(value, dict)
        tree[first] = tree[first] | value if is_joined else value
    return tree


def _is_broadcaster(name: str, options: object) -> bool:
    kind = options.get("type", name) if isinstance(options, dict) else name
    return str(kind).lower().endswith("broadcaster")


def _in_profile_terms(options: object, controller: str) -> object:
    if not isinstance(options, dict):
        return options
    flat = dict(options)
    if "joint" in flat:
        flat["joints"] = flat.pop("joint")
    open_loop = flat.pop("open_loop_control", None)
    if open_loop is not None and validated(Flag, open_loop, f"{controller}.open_loop_control"):
        flat["interpolate_from_desired_state"] = True
    where = f"{controller}.constraints"
    for key, value in validated(dict[Any, Any], flat.pop("constraints", None) or {}, where).items():
        limits = {f"{key}.{part}": x for part, x in value.items()} if isinstance(value, dict) else {str(key): value}
        for name, limit in limits.items():
            joint, _, part = name.rpartition(".")
            if joint and part in _PER_JOINT:
                flat.setdefault(_PER_JOINT[part], {})[joint] = validated(NotNegative, limit, f"{where}.{name}")
            elif isinstance(flat.get("joints"), list) and name in flat["joints"]:
                raise UsageError(f"{where}.{name} must name the tolerance, as in {{goal: 0.1}} or {{trajectory: 0.1}}.")
            elif part != "max_deceleration_on_cancel":
                flat[f"constraints.{name}" if joint else name] = limit
    return {key: value for key, value in flat.items() if key not in WITHOUT_EFFECT}
