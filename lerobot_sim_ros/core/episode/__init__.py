"""Defines the records of an episode, their conversion to and from ROS messages, and the meaning of their values."""
