"""Reads a `--robot_profile` file, and runs the checks that do not need a benchmark. See docs/robot-profile.md."""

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
from ..core.validation import Convert, Expect, Flag, NotNegative, Number, Section, number, validated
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
Positive = Annotated[float, number("a number above 0", lambda value: value >= 1e-9)]


class _ProfileSection(Section):
    EMPTY_IS_ABSENT = True  # Files for ros2_control often have keys without a value.


@dataclass(frozen=True)
class JointSpec(_ProfileSection):
    """Gives the name and units that a benchmark's joint has on the user's robot.

    The robot's position is `offset + scale * p`, where p is the benchmark's position. If `name` is empty, the joint
    keeps the benchmark's name.
    """

    name: Name = ""
    scale: Annotated[float, number("a number other than 0", lambda value: abs(value) >= 1e-9)] = 1.0
    offset: Number = 0.0


@dataclass(frozen=True)
class CameraSpec(_ProfileSection):
    """Describes the topics for a camera's raw images, and their rate in sim time.

    If `hz` is None, images are published as often as the joint states.
    """

    topics: OneOrMore[ImageTopic] = ()
    hz: Positive | None = None


@dataclass(frozen=True)
class ControllerSpec(_ProfileSection):
    """Holds the options that all controllers share. Options are named as in ros2_control and MoveIt Servo."""

    TOPIC: ClassVar[str] = ""  # The default command topic, relative to the controller's name.
    ACTION: ClassVar[str] = ""

    joints: OneOrMore[Name] = ()  # The robot's names for the joints, not the benchmark's.
    every_tick: Flag = True
    topic: RosName = ""  # After parsing, the fully qualified name. It is empty if this type of controller has no topic.
    action: RosName = ""


@dataclass(frozen=True)
class TrajectorySpec(ControllerSpec):
    """Holds the options of a `joint_trajectory` controller. A tolerance of 0 is not checked."""

    TOPIC = "joint_trajectory"
    ACTION = "follow_joint_trajectory"

    allow_partial_joints_goal: Flag = False
    allow_nonzero_velocity_at_trajectory_end: Flag = False
    goal_tolerance: NotNegative = 0.0
    stopped_velocity_tolerance: NotNegative = 0.01
    goal_time: NotNegative = 0.0
    path_tolerances: ByName[NotNegative] = field(default_factory=dict)  # From constraints.JOINT.trajectory.
    goal_tolerances: ByName[NotNegative] = field(default_factory=dict)  # From constraints.JOINT.goal.
    allow_integration_in_goal_trajectories: Flag = False
    interpolate_from_desired_state: Flag = False
    interpolation_method: Literal["splines", "none"] = "splines"
    cmd_timeout: NotNegative = 0.0
    command_interfaces: OneOrMore[Name] = ("position",)
    state_interfaces: OneOrMore[Name] = ("position", "velocity")

    @property
    def checks_velocity(self) -> bool:
        """Return whether ros2_control would compute a velocity error with this controller's interfaces."""
        return "velocity" in self.state_interfaces and bool({"velocity", "effort"} & set(self.command_interfaces))


@dataclass(frozen=True)
class ForwardSpec(ControllerSpec):
    """Holds the options of a `forward` controller, which takes joint positions as an array."""

    TOPIC = "commands"

    interface_name: Name = "position"


@dataclass(frozen=True)
class GripperSpec(ControllerSpec):
    """Holds the options of a `gripper` controller.

    If the benchmark's gripper takes no position command, `open` and `closed` give the two ends of its travel.
    """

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
    """Holds the options of a `parallel_gripper` controller, which differs from `gripper` only in its action type."""


@dataclass(frozen=True)
class TwistSpec(ControllerSpec):
    """Holds the options of a `twist` controller, which emulates MoveIt Servo.

    `full_linear_speed` (m/s) and `full_rotational_speed` (rad/s) say how fast an action value of 1 moves the
    benchmark's end effector.
    """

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
    """Return a type annotation that lets a YAML file write a plain `value` as shorthand for `{key: value}`."""
    return Convert(lambda entry: entry if isinstance(entry, dict) else {key: entry})


@dataclass(frozen=True)
class RobotProfile(_ProfileSection):
    """Describes the joint names, units, topics and controllers with which the sim imitates the user's robot.

    The keys of `joints` and `cameras` are the benchmark's names. Topic and service names are absolute, and an empty one
    selects the sim's default.
    """

    joints: ByName[Annotated[JointSpec, _short_for("name")]] = field(default_factory=dict)
    joint_states: RosName = ""
    eef_pose: RosName = ""
    cameras: ByName[Annotated[CameraSpec, _short_for("topics")]] = field(default_factory=dict)
    controllers: ByName[Any] = field(default_factory=dict)  # `parse` makes each value a `ControllerSpec`.
    reset_service: RosName = ""
    episode_start: RosName = ""

    @classmethod
    def parse(cls, content: Json) -> Self:
        """Validate the content of a robot profile file. Raise a UsageError that names the first wrong entry."""
        profile: Self = validated(cls, content)
        controllers = {name: _controller(entry, name) for name, entry in flat_controllers(profile.controllers).items()}
        commands = [name for spec in controllers.values() for name in (spec.topic, spec.action)]
        topics = Counter(filter(None, [*profile.sensor_topics, profile.episode_start, *commands]))
        if twice := [name for name, count in topics.items() if count > 1]:
            raise UsageError(f"The topic {twice[0]} is named twice in the robot profile.")
        return replace(profile, controllers=controllers)

    @property
    def sensor_topics(self) -> list[str]:
        """Return the joint state, pose and image topics that this profile names."""
        images = [topic for camera in self.cameras.values() for topic in camera.topics]
        return [topic for topic in (self.joint_states, self.eef_pose, *images) if topic]


def read_profile(name: str) -> Json:
    """Read and validate a robot profile, given a file path or the name of a shipped profile. Return its content."""
    ours = {path.stem: path for path in sorted(shipped("config/robots").glob("*.yaml"))}
    path = Path(name).expanduser()
    if not path.is_file() and name in ours:
        path = ours[name]
    if not path.is_file():
        raise UsageError(f"--robot_profile={name} is not a file or one of the shipped profiles: {', '.join(ours)}")
    return read_checked(path, RobotProfile.parse)


def profile_digest(content: Json) -> str:
    """Return a hash of a robot profile's content. The file's formatting, key order and comments do not affect it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _controller(entry: object, name: str) -> ControllerSpec:
    options = validated(ByName[Any], entry, validated(RosName, name, "The name of a controller"))
    kind = options.pop("type", None)
    if kind is None:
        raise UsageError(f"The controller {name} needs a type: {', '.join(CONTROLLERS)}")
    if "/" in validated(Name, kind, f"{name}.type") and kind not in PLUGINS:
        raise UsageError(
            f"The controller {name} is a {kind}, which the sim does not emulate. Delete it, unless your node "
            f"commands it. The sim emulates: {', '.join(PLUGINS)}"
        )
    require_known(f"type of {name}:", [kind], [*CONTROLLERS, *PLUGINS])
    spec_class = CONTROLLERS[PLUGINS.get(kind) or kind]
    # These options describe the hardware, and older ros2_control files give them for every controller.
    if spec_class is not TrajectorySpec:
        options = {key: x for key, x in options.items() if key not in ("command_interfaces", "state_interfaces")}
    spec = _with_full_names(validated(spec_class, options, name), name)
    if isinstance(spec, TrajectorySpec):
        require_known(f"joint in {name}.constraints:", [*spec.path_tolerances, *spec.goal_tolerances], spec.joints)
    if isinstance(spec, ForwardSpec) and spec.interface_name != "position":
        raise UsageError(f"{name} has the interface_name {spec.interface_name}, but a benchmark takes only positions.")
    if isinstance(spec, TwistSpec):
        if spec.joints:
            raise UsageError(f"The twist controller {name} moves the end effector, so it takes no joints.")
    elif isinstance(spec, GripperSpec) and len(spec.joints) != 1:
        raise UsageError(f"The gripper controller {name} needs exactly one joint, as joints: [NAME]")
    elif not spec.joints:
        raise UsageError(f"The controller {name} needs joints: [NAME, …]")
    return spec


def _with_full_names(spec: ControllerSpec, name: str) -> ControllerSpec:
    def full(key: str, given: str, usual: str) -> str:
        if given and not usual:
            raise UsageError(f"The controller {name} takes no {key}: a controller of its type has none.")
        return given or (f"{name}/{usual}" if usual else "")

    return replace(spec, topic=full("topic", spec.topic, spec.TOPIC), action=full("action", spec.action, spec.ACTION))
