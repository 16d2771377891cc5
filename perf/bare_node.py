"""Times the fastest observation-to-action round trip that plain rclpy can do, and prints each time in milliseconds.

Usage: python -m perf.bare_node NAMESPACE
"""

import json
import sys
import time

import numpy as np
import rclpy

from lerobot_sim_ros.core.episode.description import STATE
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep
from lerobot_sim_ros.core.system.process import reuse_frame_memory
from lerobot_sim_ros.msg import ActionChunk
from lerobot_sim_ros.ros.convert import observation_message
from lerobot_sim_ros.ros.transport import configure_dds


def main(namespace: str) -> None:
    reuse_frame_memory()
    configure_dds()
    rclpy.init()
    node, answers = rclpy.create_node("bare", namespace=namespace, start_parameter_services=False), []
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)
    frame = TimeStep({STATE: np.zeros(2, np.float32)}, {"observation.image": np.zeros((480, 640, 3), np.uint8)})
    message = observation_message(Observation("", EpisodeKey("", 0, 0, 0), 0, frame, action_due=True))
    publisher = node.create_publisher(type(message), "observation", 64)
    node.create_subscription(ActionChunk, "action", lambda answer: answers.append(answer.step), 64)
    times = []
    while len(times) < 2200:
        message.step += 1
        began = time.perf_counter()
        publisher.publish(message)
        while answers[-1:] != [message.step] and time.perf_counter() - began < 1:  # Time out during discovery.
            executor.spin_once(1.0)
        times.append(1000 * (time.perf_counter() - began))
    print(json.dumps(times[200:]))


if __name__ == "__main__":
    main(sys.argv[1])
