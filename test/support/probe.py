"""Provides a plain ROS node in the test's own process, which watches and commands a sim."""

import time

from std_srvs.srv import Trigger

from lerobot_sim_ros.ros.node import RosNode, Topic


class Probe:
    def __init__(self, namespace, name="probe"):
        self.ros = RosNode(name, namespace=namespace)
        self.node = self.ros.rclpy_node

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ros.close()

    def collect(self, topic, kind=None, qos=100):
        messages = []
        self.ros.subscribe(Topic(topic, kind, qos) if kind else topic, messages.append)
        return messages

    def publisher(self, topic, kind):
        publisher = self.ros.publisher(Topic(topic, kind))
        self.until(publisher.get_subscription_count)
        return publisher

    def until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            assert time.monotonic() < deadline, "Timed out"
            self.ros.spin(0.02)
        return result

    def trigger(self, name):
        client = self.node.create_client(Trigger, name)
        self.until(client.service_is_ready)
        call = client.call_async(Trigger.Request())
        self.until(call.done)
        self.node.destroy_client(client)
        return call.result()
