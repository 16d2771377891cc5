"""Reads and writes rosbag2 bags without importing ROS."""
