"""Crash-safe LeRobot datasets: one small dataset for each episode, merged at the end. No ROS."""
