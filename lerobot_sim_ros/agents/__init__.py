"""Implements the agents, which take an observation and return a chunk of actions. This package does not use ROS."""
