"""Holds the ROS 2 nodes, their messages, QoS and DDS setup. This is the only package that imports rclpy."""
