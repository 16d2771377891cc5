"""Shows the policy of policy_node.py with only standard ROS messages, as a node for a real robot would use."""

import numpy as np
import rclpy
from std_msgs.msg import Float64MultiArray


def answer(message: Float64MultiArray) -> None:
    state = np.array(message.data)
    commands.publish(Float64MultiArray(data=(state + np.clip(256 - state, -30, 30)).tolist()))


rclpy.init()
node = rclpy.create_node("my_controller", namespace="/sim")
commands = node.create_publisher(Float64MultiArray, "command", 10)
node.create_subscription(Float64MultiArray, "state", answer, 10)
rclpy.spin(node)
