"""The file of `--robot_profile`, checked as far as that needs no benchmark. docs/robot-profile.md has its keys."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from annotated_types import MaxLen

from ..core.errors import UsageError, require_known
from ..core.settings import Json
from ..core.system.files import shipped
from ..core.system.reading import read_checked
from ..core.validation import Convert, Expect, Flag, Number, Section, number, validated
from .ros2_control import PLUGINS, flat_controllers

MOST_ENTRIES = 100  # The limit for each list and each mapping.
LONGEST_NAME = 200  # ROS allows 247 characters, and the names of an action's topics are longer than the action's.

_NAME = f"a name of 1 to {LONGEST_NAME} characters, in quotes if it looks like a number"
Name = Annotated[str, Expect(_NAME, str.isprintable, strict=True, min_length=1, max_length=LONGEST_NAME)]
_is_ros_name = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII).fullmatch
RosName = Annotated[
    str,
    Expect("a ROS name such as /arm/joint_states", _is_ros_name, strict=True, max_length=LONGEST_NAME),
    Convert(lambda name: "/" + name.removeprefix("/"), after=True),
]
ImageTopic = Annotated[RosName, Convert(lambda name: name.removesuffix("/compressed"), after=True)]
type OneOrMore[T] = Annotated[tuple[T, ...], MaxLen(MOST_ENTRIES), Convert(lambda x: x if isinstance(x, list) else [x])]
type ByName[T] = Annotated[dict[Name, T], MaxLen(MOST_ENTRIES)]
NotNegative = Annotated[float, number("a number that is not negative", lambda value: value >= 0)]
Positive = Annotated[float, number("a number above 0", lambda value: value >= 1e-9)]


@dataclass(frozen=True)
class JointSpec(Section):
    """The robot's value is `offset` + `scale` x the benchmark's. An empty name keeps the benchmark's."""

    name: Name = ""
    scale: Annotated[float, number("a number other than 0", lambda value: abs(value) >= 1e-9)] = 1.0
    offset: Number = 0.0


@dataclass(frozen=True)
class CameraSpec(Section):
    """Where a camera's raw images go, and how many in a second of sim time. None is as often as the joints."""

    topics: OneOrMore[ImageTopic] = ()
    hz: Positive | None = None


@dataclass(frozen=True)
class ControllerSpec(Section):
    """What all controllers have. Their options are named as in ros2_control and MoveIt Servo."""

    TOPIC: ClassVar[str] = ""  # the usual command topic, under the controller's name
    ACTION: ClassVar[str] = ""

    joints: OneOrMore[Name] = ()  # the robot's names
    every_tick: Flag = True
    topic: RosName = ""  # once parsed, the full name; empty if the type has none
    action: RosName = ""


@dataclass(frozen=True)
class TrajectorySpec(ControllerSpec):
    """`joint_trajectory`. A tolerance of 0 is not checked."""

    TOPIC = "joint_trajectory"
    ACTION = "follow_joint_trajectory"

    allow_partial_joints_goal: Flag = False
    allow_nonzero_velocity_at_trajectory_end: Flag = False
    goal_tolerance: NotNegative = 0.0
    stopped_velocity_tolerance: NotNegative = 0.01
    goal_time: NotNegative = 0.0
    path_tolerances: ByName[NotNegative] = field(default_factory=dict)  # constraints.JOINT.trajectory
    goal_tolerances: ByName[NotNegative] = field(default_factory=dict)  # constraints.JOINT.goal
    allow_integration_in_goal_trajectories: Flag = False
    interpolate_from_desired_state: Flag = False
    interpolation_method: Literal["splines", "none"] = "splines"
    cmd_timeout: NotNegative = 0.0
    command_interfaces: OneOrMore[Name] = ("position",)
    state_interfaces: OneOrMore[Name] = ("position", "velocity")

    @property
    def checks_velocity(self) -> bool:
        """Whether ros2_control computes a velocity error with these interfaces."""
        return "velocity" in self.state_interfaces and bool({"velocity", "effort"} & set(self.command_interfaces))


@dataclass(frozen=True)
class ForwardSpec(ControllerSpec):
    """`forward`."""

    TOPIC = "commands"

    interface_name: Name = "position"


@dataclass(frozen=True)
class GripperSpec(ControllerSpec):
    """`gripper`. Where the benchmark's gripper takes no position, `open` and `closed` are the ends of its travel."""

    ACTION = "gripper_cmd"

    every_tick: Flag = False
    goal_tolerance: NotNegative = 0.01
    allow_stalling: Flag = False
    stall_velocity_threshold: NotNegative = 0.001
    stall_timeout: NotNegative = 1.0
    open: Number | None = None
    closed: Number | None = None


@dataclass(frozen=True)
class ParallelGripperSpec(GripperSpec):
    """`parallel_gripper`, whose action has another type."""


@dataclass(frozen=True)
class TwistSpec(ControllerSpec):
    """`twist`. The full speeds, in m/s and rad/s, are those at which an action of 1 moves the benchmark's hand."""

    TOPIC = "delta_twist_cmds"

    command_in_type: Literal["unitless", "speed_units"] = "unitless"
    linear_scale: NotNegative = 0.4
    rotational_scale: NotNegative = 0.8
    incoming_command_timeout: Positive = 0.1
    base_frame: Name = "base_link"
    ee_frame: Name = ""
    full_linear_speed: Positive | None = None
    full_rotational_speed: Positive | None = None


CONTROLLERS: dict[str, type[ControllerSpec]] = {
    "joint_trajectory": TrajectorySpec,
    "forward": ForwardSpec,
    "gripper": GripperSpec,
    "parallel_gripper": ParallelGripperSpec,
    "twist": TwistSpec,
}


def _short_for(key: str) -> Convert:
    """Return the annotation by which a value that is not a mapping stands for `{key: value}`."""
    return Convert(lambda entry: entry if isinstance(entry, dict) else {key: entry})


@dataclass(frozen=True)
class RobotProfile(Section):
    """Joints and cameras go by the benchmark's names. ROS names are absolute, and empty where ours hold."""

    joints: ByName[Annotated[JointSpec, _short_for("name")]] = field(default_factory=dict)
    joint_states: RosName = ""
    eef_pose: RosName = ""
    cameras: ByName[Annotated[CameraSpec, _short_for("topics")]] = field(default_factory=dict)
    controllers: ByName[Any] = field(default_factory=dict)  # `parse` makes each value a `ControllerSpec`.
    reset_service: RosName = ""
    episode_start: RosName = ""

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Validate the content of a profile's file. Raise a UsageError that names the first wrong entry."""
        profile: Self = validated(cls, content)
        controllers = {name: _controller(entry, name) for name, entry in flat_controllers(profile.controllers).items()}
        commands = [name for spec in controllers.values() for name in (spec.topic, spec.action)]
        topics = Counter(filter(None, [*profile.sensor_topics, profile.episode_start, *commands]))
        if twice := [name for name, count in topics.items() if count > 1]:
            raise UsageError(f"The topic {twice[0]} is named twice.")
        return replace(profile, controllers=controllers)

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


def _controller(entry: object, name: str) -> ControllerSpec:
    options = validated(ByName[Any], entry, validated(RosName, name, "The name of a controller"))
    kind = options.pop("type", None)
    if kind is None:
        raise UsageError(f"{name} needs a type: {', '.join(CONTROLLERS)}")
    if "/" in validated(Name, kind, f"{name}.type") and kind not in PLUGINS:
        raise UsageError(
            f"{name} is a {kind}, which the sim does not have. Delete it, unless your node commands it. "
            f"The sim has: {', '.join(PLUGINS)}"
        )
    require_known(f"type of {name}:", [kind], [*CONTROLLERS, *PLUGINS])
    spec_class = CONTROLLERS[PLUGINS.get(kind) or kind]
    if spec_class is not TrajectorySpec:  # they name the hardware's, and older files give them for every controller
        options = {key: x for key, x in options.items() if key not in ("command_interfaces", "state_interfaces")}
    spec = _with_full_names(validated(spec_class, options, name), name)
    if isinstance(spec, TrajectorySpec):
        require_known(f"joint in {name}.constraints:", [*spec.path_tolerances, *spec.goal_tolerances], spec.joints)
    if isinstance(spec, ForwardSpec) and spec.interface_name != "position":
        raise UsageError(f"{name} has the interface_name {spec.interface_name}, but a benchmark takes only positions.")
    if isinstance(spec, TwistSpec):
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
        return given or (f"{name}/{usual}" if usual else "")

    return replace(spec, topic=full("topic", spec.topic, spec.TOPIC), action=full("action", spec.action, spec.ACTION))
