"""The file of `--robot_profile`, checked as far as that needs no benchmark. docs/robot-profile.md has its keys."""

import hashlib
import json
import math
import re
import reprlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from ..core.errors import UsageError, require_known
from ..core.settings import Json
from ..core.system.files import shipped
from ..core.system.reading import read_checked
from .ros2_control import PLUGINS, flat_controllers

MOST_ENTRIES = 100  # of a list or a mapping
LONGEST_NAME = 200  # ROS takes 247 characters, and an action's topics add to its name


@dataclass(frozen=True)
class JointSpec:
    """The robot's value is `offset` + `scale` x the benchmark's. An empty name keeps the benchmark's."""

    name: str = ""
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class CameraSpec:
    """Where a camera's raw images go, and how many in a second of sim time. None is as often as the joints."""

    topics: tuple[str, ...] = ()
    hz: float | None = None


@dataclass(frozen=True)
class ControllerSpec:
    """What all controllers have. Their options are named as in ros2_control and MoveIt Servo."""

    TOPIC: ClassVar[str] = ""  # the usual command topic, under the controller's name
    ACTION: ClassVar[str] = ""

    joints: tuple[str, ...] = ()  # the robot's names
    every_tick: bool = True
    topic: str = ""  # once parsed, the full name; empty if the type has none
    action: str = ""


@dataclass(frozen=True)
class TrajectorySpec(ControllerSpec):
    """`joint_trajectory`. A tolerance of 0 is not checked."""

    TOPIC = "joint_trajectory"
    ACTION = "follow_joint_trajectory"

    allow_partial_joints_goal: bool = False
    allow_nonzero_velocity_at_trajectory_end: bool = False
    goal_tolerance: float = 0.0
    stopped_velocity_tolerance: float = 0.01
    goal_time: float = 0.0
    path_tolerances: dict[str, float] = field(default_factory=dict)  # constraints.JOINT.trajectory
    goal_tolerances: dict[str, float] = field(default_factory=dict)  # constraints.JOINT.goal
    allow_integration_in_goal_trajectories: bool = False
    interpolate_from_desired_state: bool = False
    interpolation_method: str = "splines"
    cmd_timeout: float = 0.0
    command_interfaces: tuple[str, ...] = ("position",)
    state_interfaces: tuple[str, ...] = ("position", "velocity")

    @property
    def checks_velocity(self) -> bool:
        """Whether ros2_control computes a velocity error with these interfaces."""
        return "velocity" in self.state_interfaces and bool({"velocity", "effort"} & set(self.command_interfaces))


@dataclass(frozen=True)
class ForwardSpec(ControllerSpec):
    """`forward`."""

    TOPIC = "commands"

    interface_name: str = "position"


@dataclass(frozen=True)
class GripperSpec(ControllerSpec):
    """`gripper`. Where the benchmark's gripper takes no position, `open` and `closed` are the ends of its travel."""

    ACTION = "gripper_cmd"

    every_tick: bool = False
    goal_tolerance: float = 0.01
    allow_stalling: bool = False
    stall_velocity_threshold: float = 0.001
    stall_timeout: float = 1.0
    open: float | None = None
    closed: float | None = None


@dataclass(frozen=True)
class ParallelGripperSpec(GripperSpec):
    """`parallel_gripper`, whose action has another type."""


@dataclass(frozen=True)
class TwistSpec(ControllerSpec):
    """`twist`. The full speeds, in m/s and rad/s, are those at which an action of 1 moves the benchmark's hand."""

    TOPIC = "delta_twist_cmds"

    command_in_type: str = "unitless"
    linear_scale: float = 0.4
    rotational_scale: float = 0.8
    incoming_command_timeout: float = 0.1
    base_frame: str = "base_link"
    ee_frame: str = ""
    full_linear_speed: float | None = None
    full_rotational_speed: float | None = None


CONTROLLERS: dict[str, type[ControllerSpec]] = {
    "joint_trajectory": TrajectorySpec,
    "forward": ForwardSpec,
    "gripper": GripperSpec,
    "parallel_gripper": ParallelGripperSpec,
    "twist": TwistSpec,
}
_SIGNED = ("scale", "offset", "open", "closed")
_NOT_ZERO = ("scale", "hz", "full_linear_speed", "full_rotational_speed", "incoming_command_timeout")


@dataclass(frozen=True)
class RobotProfile:
    """Joints and cameras go by the benchmark's names. ROS names are absolute, and empty where ours hold."""

    joints: dict[str, JointSpec] = field(default_factory=dict)
    joint_states: str = ""
    eef_pose: str = ""
    cameras: dict[str, CameraSpec] = field(default_factory=dict)
    controllers: dict[str, ControllerSpec] = field(default_factory=dict)
    reset_service: str = ""
    episode_start: str = ""

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Raises a UsageError that says which entry is wrong."""
        require_known("key", content, [item.name for item in fields(cls)])
        given = {key: value for key, value in content.items() if value is not None}
        joints, cameras, controllers = (
            _mapping(given.pop(key, {}), key) for key in ("joints", "cameras", "controllers")
        )
        profile = cls(
            joints={name: _joint(entry, f"joints.{name}") for name, entry in joints.items()},
            cameras={name: _camera(entry, f"cameras.{name}") for name, entry in cameras.items()},
            controllers={name: _controller(x, name) for name, x in flat_controllers(controllers).items()},
            **{key: _ros_name(value, key) for key, value in given.items()},
        )
        commands = [name for spec in profile.controllers.values() for name in (spec.topic, spec.action)]
        _require_distinct("topic", filter(None, [*profile.sensor_topics, profile.episode_start, *commands]))
        return profile

    @property
    def sensor_topics(self) -> list[str]:
        """Those that it names."""
        images = [topic for camera in self.cameras.values() for topic in camera.topics]
        return [topic for topic in (self.joint_states, self.eef_pose, *images) if topic]


def read_profile(name: str) -> Json:
    """The content of a file, or of the shipped profile of that name."""
    ours = {path.stem: path for path in sorted(shipped("config/robots").glob("*.yaml"))}
    path = Path(name).expanduser()
    if not path.is_file() and name in ours:
        path = ours[name]
    if not path.is_file():
        raise UsageError(f"--robot_profile={name} is no file, nor one of the shipped profiles: {', '.join(ours)}")
    return read_checked(path, RobotProfile.parse)


def profile_digest(content: Json) -> str:
    """Tells profiles apart, whatever their layout, order and comments."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _joint(entry: object, where: str) -> JointSpec:
    return _filled(JointSpec, entry if isinstance(entry, dict) else {"name": entry}, where)


def _camera(entry: object, where: str) -> CameraSpec:
    camera = _filled(CameraSpec, entry if isinstance(entry, dict) else {"topics": entry}, where)
    return CameraSpec(tuple(_ros_name(topic, where).removesuffix("/compressed") for topic in camera.topics), camera.hz)


def _controller(entry: object, name: str) -> ControllerSpec:
    options = _mapping(entry, _ros_name(name, "controllers"))
    kind = options.pop("type", None)
    if kind is None:
        raise UsageError(f"{name} needs a type: {', '.join(CONTROLLERS)}")
    if "/" in _text(kind, f"{name}.type") and kind not in PLUGINS:
        raise UsageError(
            f"{name} is a {kind}, which the sim does not have. Delete it, unless your node commands it. "
            f"The sim has: {', '.join(PLUGINS)}"
        )
    require_known(f"type of {name}:", [kind], [*CONTROLLERS, *PLUGINS])
    spec_class = CONTROLLERS[PLUGINS.get(kind) or kind]
    if spec_class is not TrajectorySpec:  # they name the hardware's, and older files give them for every controller
        options = {key: x for key, x in options.items() if key not in ("command_interfaces", "state_interfaces")}
    spec = _with_full_names(_filled(spec_class, options, name), name)
    if isinstance(spec, TrajectorySpec):
        require_known(f"interpolation_method of {name}:", [spec.interpolation_method], ("splines", "none"))
        require_known(f"joint in {name}.constraints:", [*spec.path_tolerances, *spec.goal_tolerances], spec.joints)
    if isinstance(spec, ForwardSpec) and spec.interface_name != "position":
        raise UsageError(f"{name} has the interface_name {spec.interface_name}, but a benchmark takes only positions.")
    if isinstance(spec, TwistSpec):
        require_known(f"command_in_type of {name}:", [spec.command_in_type], ("unitless", "speed_units"))
        if spec.joints:
            raise UsageError(f"{name} moves the end effector, so it takes no joints.")
    elif isinstance(spec, GripperSpec) and len(spec.joints) != 1:
        raise UsageError(f"{name} needs exactly one joint, as joints: [NAME]")
    elif not spec.joints:
        raise UsageError(f"{name} needs joints: [NAME, …]")
    return spec


def _with_full_names(spec: ControllerSpec, name: str) -> ControllerSpec:
    def full(key: str, given: str, usual: str) -> str:
        if given and not usual:
            raise UsageError(f"{name} takes no {key}: a controller of its type has none.")
        return _ros_name(given, f"{name}.{key}") if given else usual and f"{name}/{usual}"

    return replace(spec, topic=full("topic", spec.topic, spec.TOPIC), action=full("action", spec.action, spec.ACTION))


def _filled[T](kind: type[T], entry: object, where: str) -> T:
    types = {item.name: item.type for item in fields(kind)}  # type: ignore[arg-type]
    given = _mapping(entry, where)
    require_known(f"key in {where}:", given, types)
    values = {key: _value(key, x, types[key], f"{where}.{key}") for key, x in given.items() if x is not None}
    return kind(**values)


def _value(key: str, value: Any, kind: object, where: str) -> object:
    if kind is str:
        return _text(value, where)
    if kind is bool:
        if not isinstance(value, bool):
            raise _not(where, "true or false", value)
        return value
    if kind == tuple[str, ...]:
        items = value if isinstance(value, list) else [value]
        if len(items) > MOST_ENTRIES:
            raise _not(where, f"a list of at most {MOST_ENTRIES} names", value)
        return tuple(_text(item, where) for item in items)
    if kind == dict[str, float]:
        return {name: _value(key, x, float, f"{where}.{name}") for name, x in _mapping(value, where).items()}
    if type(value) not in (int, float) or not abs(value) < 1e9 or math.isnan(value):
        raise _not(where, "a number", value)
    if value < 0 and key not in _SIGNED:
        raise _not(where, "positive", value)
    if abs(value) < 1e-9 and key in _NOT_ZERO:
        raise UsageError(f"{where} must not be 0.")
    return float(value)


def _mapping(value: object, where: str) -> Json:
    if not isinstance(value, dict) or len(value) > MOST_ENTRIES:
        raise _not(where, f"a mapping of at most {MOST_ENTRIES} entries", value)
    return {_text(key, f"A key in {where}"): item for key, item in value.items()}


def _text(value: object, where: str) -> str:
    if not isinstance(value, str) or not value.isprintable() or not 0 < len(value) <= LONGEST_NAME:
        raise _not(where, f"a name of 1 to {LONGEST_NAME} characters, in quotes if it looks like a number", value)
    return value


def _ros_name(value: object, where: str) -> str:
    name = "/" + _text(value, where).removeprefix("/")
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", name, re.ASCII):
        raise _not(where, "a ROS name such as /arm/joint_states", value)
    return name


def _require_distinct(kind: str, names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"The {kind} {twice[0]} is named twice.")


def _not(where: str, expected: str, value: object) -> UsageError:
    return UsageError(f"{where} must be {expected}, not {reprlib.Repr(maxlevel=2).repr(value)}.")
