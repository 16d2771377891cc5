"""Shows a ROS 2 node that uses this package's messages. It moves PushT's pusher to the middle of the table."""

import uuid

import numpy as np
import rclpy

from lerobot_sim_ros.msg import ActionChunk, Observation
from lerobot_sim_ros.ros.nodes import reuse_frame_memory
from lerobot_sim_ros.ros.transport import configure_dds


def answer(observation: Observation) -> None:
    # The sim repeats an unanswered observation. A policy that keeps state must then resend its answer, not infer again.
    if observation.action_due:
        state = np.array(next(v.values for v in observation.vectors if v.name == "observation.state"), np.float64)
        action = state + np.clip(256 - state, -30, 30)
        chunk = ActionChunk(agent_id=agent_id, episode_id=observation.episode_id, step=observation.step)
        chunk.actions = action.tolist()
        actions.publish(chunk)


configure_dds()  # Keep ROS traffic on this machine.
reuse_frame_memory()  # This is optional, and makes images arrive sooner.
rclpy.init()
node, agent_id = rclpy.create_node("my_policy", namespace="/sim"), f"my_policy#{uuid.uuid4().hex[:8]}"
actions = node.create_publisher(ActionChunk, "action", 10)
node.create_subscription(Observation, "observation", answer, 10)
rclpy.spin(node)
