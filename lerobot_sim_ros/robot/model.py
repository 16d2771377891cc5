"""Maps the components of a benchmark's state and action to the joint names and units of the user's robot."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..core.episode.components import GRIPPER, JOINT, JOINT_SUFFIX
from ..core.episode.conventions import EEF_DELTAS, EEF_POSITION, EEF_ROTATION, camera_name, hold_action
from ..core.episode.description import STATE, Description
from ..core.episode.records import Floats, Observation
from ..core.errors import UsageError, require_known
from .profile import CameraSpec, ControllerSpec, GripperSpec, JointSpec, RobotProfile, TwistSpec

type Values = NDArray[np.float64]  # One value for each of several joints, in the robot's units.


@dataclass(frozen=True)
class Joint:
    """Describes one joint: its name on the robot, its indices in the state and action vectors, and its units."""

    name: str
    state_index: int | None
    action_index: int | None
    scale: float = 1.0
    offset: float = 0.0
    action_scale: float = 1.0  # The action's component is (position - action_offset) / action_scale.
    action_offset: float = 0.0


@dataclass(frozen=True)
class Hand:
    """Holds how fast a benchmark's end effector moves, and how far its gripper's fingers open and close.

    The sim's `Description` does not include these values.
    """

    # The speeds in m/s and rad/s at which a steady action of 1 moves the hand, where they are known.
    full_speeds: tuple[float | None, float | None] = (None, None)
    # The values of a state component with the gripper open and closed, by the component's name.
    finger_travel: Mapping[str, tuple[float, float]] = field(default_factory=dict)


class Robot:
    """Presents a benchmark's state and action as named joints, with the names and units of a robot profile.

    Without a profile, it uses the benchmark's names. Call `observe` at each step to keep it up to date.
    """

    def __init__(self, description: Description, profile: RobotProfile | None = None, hand: Hand | None = None):
        """Map the benchmark's joints and cameras to the names and units in the user's robot profile.

        If the profile does not fit, raise a UsageError that lists the benchmark's joints and cameras.
        """
        self.description, self.has_profile = description, profile is not None
        self.profile = profile or RobotProfile()
        self._hand = hand or Hand()
        self._before: Observation | None = None
        self._latest: Observation | None = None
        own, cameras = self._own_joints(), {camera_name(camera.name): camera.name for camera in description.cameras}
        try:
            self.joints = self._renamed(own)
            require_known("camera", self.profile.cameras, cameras)
            self.cameras = {key: self.profile.cameras.get(name, CameraSpec()) for name, key in cameras.items()}
            if self.profile.eef_pose and not self.has_hand:
                raise UsageError("eef_pose needs a benchmark whose state has eef.x, eef.y and eef.z.")
            if self.profile.joint_states and not self.joints:
                raise UsageError("joint_states needs a benchmark that has joints.")
            self.controllers = {name: self._fitted(name, spec) for name, spec in self.profile.controllers.items()}
            self._require_one_controller_each()
        except UsageError as error:
            raise UsageError(
                f"The robot profile does not fit {description.benchmark}: {error}\n"
                f"Its joints: {', '.join(own) or 'none'}\nIts cameras: {', '.join(cameras) or 'none'}\n"
                f"Its action ({description.control_mode} control): {', '.join(description.action.names)}"
            ) from error

    @property
    def has_hand(self) -> bool:
        """Return whether the benchmark's state includes the position of an end effector."""
        return set(EEF_POSITION) <= set(self.description.state_names)

    def reported_joints(self) -> list[Joint]:
        """Return the joints to publish on `joint_states`.

        With a robot profile, these are all joints. Without one, they are only the joints that `observation.state`
        measures, and a gripper counts only if its name there ends in `.pos`.
        """
        names = self.description.state_names
        return [
            joint
            for joint in self.joints.values()
            if self.has_profile or (joint.state_index is not None and self._is_joint(names[joint.state_index]))
        ]

    def observe(self, observation: Observation) -> None:
        """Store a new step's observation, and keep the previous one for computing velocities."""
        self._before, self._latest = self._latest if observation.step else None, observation

    def positions(self, joints: Iterable[Joint]) -> Values:
        """Return the joints' measured positions. For a joint that is not in the state, return its last target."""
        assert self._latest is not None
        return self._positions(joints, self._latest)

    def velocities(self, joints: Sequence[Joint]) -> Values:
        """Return the joints' mean velocities over the last step, per second of sim time. They are 0 at step 0."""
        if self._before is None:
            return np.zeros(len(joints))
        return (self.positions(joints) - self._positions(joints, self._before)) * self.description.fps

    def hand(self) -> tuple[Values, Values]:
        """Return the end effector's position and rotation vector. The rotation is 0 if the state has none."""
        assert self._latest is not None
        state = dict(zip(self.description.state_names, self._latest.time_step.vectors[STATE].tolist(), strict=True))
        return np.array([state[name] for name in EEF_POSITION]), np.array([state.get(x, 0.0) for x in EEF_ROTATION])

    def held(self) -> Floats:
        """Return a new copy of the action that holds the robot in place."""
        assert self._latest is not None
        return self._held(self._latest).copy()

    def last_targets(self, joints: Iterable[Joint]) -> Values:
        """Return the joints' last commanded positions, or at step 0 their measured positions."""
        held = self.held()
        return np.array(
            [joint.action_offset + joint.action_scale * float(held[joint.action_index]) for joint in joints]
        )

    def set_targets(self, action: Floats, joints: Sequence[Joint], positions: Values) -> None:
        """Write target positions for these joints into an action, converted to the benchmark's units."""
        for joint, position in zip(joints, positions, strict=True):
            action[joint.action_index] = (position - joint.action_offset) / joint.action_scale

    def _held(self, now: Observation) -> Floats:
        return hold_action(self.description, now.action if now.step else None, now.time_step)

    def _positions(self, joints: Iterable[Joint], now: Observation) -> Values:
        def position(joint: Joint) -> float:
            if joint.state_index is None:
                return joint.action_offset + joint.action_scale * float(self._held(now)[joint.action_index])
            return joint.offset + joint.scale * float(now.time_step.vectors[STATE][joint.state_index])

        return np.array([position(joint) for joint in joints])

    def _is_joint(self, name: str) -> bool:
        role = self.description.role_of(name)
        return role == JOINT or (role == GRIPPER and name.endswith(JOINT_SUFFIX))

    def _own_joints(self) -> dict[str, Joint]:
        state, action = self.description.state_names, self.description.action.names
        targets = () if self.description.control_mode == "delta" else action
        names = [x for x in state if self._is_joint(x) or (self.has_profile and self.description.is_gripper(x))]
        joints = [
            Joint(
                name.removesuffix(JOINT_SUFFIX),
                state.index(name) if name in state else None,
                targets.index(name) if name in targets else None,
            )
            for name in (*names, *targets)
        ]
        return {joint.name: joint for joint in joints}

    def _renamed(self, own: dict[str, Joint]) -> dict[str, Joint]:
        require_known("joint", self.profile.joints, own)
        joints: dict[str, Joint] = {}
        for joint in own.values():
            spec = self.profile.joints.get(joint.name, JointSpec())
            name, units = spec.name or joint.name, (spec.scale, spec.offset)
            if name in joints:
                raise UsageError(f"Two joints are called {name}. Give each joint its own name.")
            joints[name] = Joint(name, joint.state_index, joint.action_index, *units, *units)
        return joints

    def _fitted(self, name: str, spec: ControllerSpec) -> ControllerSpec:
        for old, new in self.profile.joints.items():
            if old in spec.joints and old not in self.joints:
                raise UsageError(f"{name} lists {old}, but controllers use the robot's joint names: write {new.name}.")
        require_known(f"joint in {name}:", spec.joints, self.joints)
        is_delta = self.description.control_mode == "delta"
        if isinstance(spec, TwistSpec):
            return self._fitted_twist(name, spec)
        if isinstance(spec, GripperSpec) and is_delta:
            self._connect_finger(name, spec)
        elif is_delta:
            raise UsageError(f"{name} sets positions, but the benchmark uses delta control. Use a twist and a gripper.")
        elif passive := [joint for joint in spec.joints if self.joints[joint].action_index is None]:
            raise UsageError(f"{name} lists the joint {passive[0]}, which the benchmark's action does not set.")
        return spec

    def _fitted_twist(self, name: str, spec: TwistSpec) -> TwistSpec:
        moved = set(EEF_DELTAS) & set(self.description.action.names)
        if self.description.control_mode != "delta" or not moved:
            raise UsageError(f"{name} is a twist controller, but the benchmark's action has no end-effector deltas.")
        if spec.ee_frame and not set(EEF_ROTATION) <= set(self.description.state_names):
            raise UsageError(f"{name} has an ee_frame, but the benchmark's state has no rotation of the hand.")
        linear, rotational = self._hand.full_speeds
        linear, rotational = spec.full_linear_speed or linear, spec.full_rotational_speed or rotational
        if not linear or (not rotational and moved & set(EEF_DELTAS[3:])):
            missing = "full_rotational_speed" if linear else "full_linear_speed"
            raise UsageError(f"{name} needs {missing}: how fast an action of 1 moves this benchmark's hand.")
        return replace(spec, full_linear_speed=linear, full_rotational_speed=rotational)

    def _connect_finger(self, name: str, spec: GripperSpec) -> None:
        """Let a finger's target position drive a gripper whose action component is an open/close value.

        The finger's open position maps to the lowest value of that component, and its closed position to the highest.
        """
        joint, description = self.joints[spec.joints[0]], self.description
        commands = [index for index, x in enumerate(description.action.names) if description.is_gripper(x)]
        assert joint.state_index is not None
        measured = description.state_names[joint.state_index]
        if len(commands) != 1 or not description.is_gripper(measured):
            raise UsageError(f"{name} needs a gripper's joint, and an action with exactly one gripper command.")
        known = [joint.offset + joint.scale * end for end in self._hand.finger_travel.get(measured, ())]
        opened, closed = known or (None, None)
        opened, closed = opened if spec.open is None else spec.open, closed if spec.closed is None else spec.closed
        if opened is None or closed is None or opened == closed:
            raise UsageError(f"{name} needs open and closed: its joint's positions at the lowest and highest command.")
        low, high = np.nan_to_num(
            [description.action_low[commands[0]], description.action_high[commands[0]]], neginf=-1, posinf=1
        ).tolist()
        scale = (closed - opened) / (high - low)
        self.joints[joint.name] = replace(
            joint, action_index=commands[0], action_scale=scale, action_offset=opened - low * scale
        )

    def _require_one_controller_each(self) -> None:
        joints = [self.joints[name] for spec in self.controllers.values() for name in spec.joints]
        counts = Counter(joint.action_index for joint in joints)
        if twice := [joint.name for joint in joints if counts[joint.action_index] > 1]:
            raise UsageError(f"{twice[0]} is commanded twice. A joint can have only one controller.")
        if sum(isinstance(spec, TwistSpec) for spec in self.controllers.values()) > 1:
            raise UsageError("The end effector has two twist controllers, but can have only one.")
