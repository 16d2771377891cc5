"""Wraps a simulator in a small interface, and runs episodes on it. This package imports neither ROS nor torch."""
