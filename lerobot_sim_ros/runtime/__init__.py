"""Turns a `RunSpec` into a plan of ROS nodes, and runs that plan on this machine or on Ray."""
