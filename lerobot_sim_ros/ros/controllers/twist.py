"""Emulates MoveIt Servo's twist commands. Each sets an end-effector velocity, which applies until it times out."""

from typing import override

import numpy as np
from geometry_msgs.msg import TwistStamped

from ...core.episode.conventions import EEF_DELTAS
from ...core.episode.messages import nanoseconds
from ...core.episode.records import Floats
from ...core.errors import RunError, require_known
from ...robot.model import Robot
from ...robot.profile import TwistSpec
from ..node import RosNode
from ..sensors.frames import WORLD, Frames
from .base import Controller, Inbox


class TwistController(Controller):
    """Turns `TwistStamped` commands into end-effector motions. The base frame has the same axes as the world."""

    def __init__(self, node: RosNode, robot: Robot, inbox: Inbox, name: str, spec: TwistSpec) -> None:
        super().__init__(node, robot, inbox, name, spec)
        self._spec = spec
        self._frames = sorted({spec.base_frame, spec.ee_frame, WORLD, Frames(node.namespace).world} - {""})
        scales = (spec.linear_scale, spec.rotational_scale) if spec.command_in_type == "unitless" else (1.0, 1.0)
        self._gains = np.array(scales)[:, None] / [[spec.full_linear_speed], [spec.full_rotational_speed or np.inf]]
        self._twist = np.zeros((2, 3))  # Linear and angular velocity, in the units of the benchmark's action.
        self._in_hand_frame, self._stale_at_ns = False, 0
        self._listen(spec.topic, TwistStamped, self._take)

    @override
    def update(self, now_ns: int, action: Floats) -> bool:
        if now_ns >= self._stale_at_ns:
            return False
        twist = self._twist
        if self._in_hand_frame:
            from scipy.spatial.transform import Rotation

            twist = Rotation.from_rotvec(self._robot.hand()[1]).apply(twist)
        motion = dict(zip(EEF_DELTAS, twist.ravel(), strict=True))
        for index, name in enumerate(self._robot.description.action.names):
            action[index] = motion.get(name, action[index])
        return True

    @override
    def clear(self) -> None:
        self._stale_at_ns = 0

    def _take(self, message: TwistStamped) -> None:
        frame, stamp_ns = message.header.frame_id, nanoseconds(message.header.stamp)
        if not frame:
            raise RunError(f"The twist has no frame_id, which MoveIt Servo needs. Use one of {', '.join(self._frames)}")
        require_known("frame_id", [frame], self._frames)
        if not stamp_ns:
            raise RunError("The twist has no stamp, so MoveIt Servo would drop it. Stamp it with the node's clock")
        twist = np.array([[part.x, part.y, part.z] for part in (message.twist.linear, message.twist.angular)])
        if not np.isfinite(twist).all():
            raise RunError("The twist holds NaN or infinity")
        sent_ns = self._inbox.sim_time(stamp_ns, self._received_ns)
        lasts_ns = round(self._spec.incoming_command_timeout * 1e9)
        if self._inbox.is_over(sent_ns, lasts_ns):
            raise RunError("The twist is older than incoming_command_timeout, so MoveIt Servo would drop it as stale")
        self._stale_at_ns = sent_ns + lasts_ns
        self._twist, self._in_hand_frame = twist * self._gains, frame == self._spec.ee_frame
