"""Shows the policy of standard_node.py on a 5 Hz timer, the way that most nodes for real robots run.

To score this node, start it with use_sim_time:=true, and pass --sim.command_hz=5 to `eval`.
"""

import numpy as np
import rclpy
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray

latest: dict[str, np.ndarray] = {}


def on_state(message: Float64MultiArray) -> None:
    latest["state"] = np.array(message.data)


def on_timer() -> None:
    if (state := latest.get("state")) is not None:
        commands.publish(Float64MultiArray(data=(state + np.clip(256 - state, -30, 30)).tolist()))


rclpy.init()
node = rclpy.create_node("my_controller", namespace="/sim")
commands = node.create_publisher(Float64MultiArray, "command", 10)
node.create_subscription(Float64MultiArray, "state", on_state, qos_profile_sensor_data)
node.create_timer(1 / 5, on_timer)
rclpy.spin(node)
