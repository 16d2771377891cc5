"""Records LeRobot datasets crash-safely: each episode is saved as a small dataset, and all are merged at the end.

This package does not import ROS.
"""
