"""Implements the client side of the sim's ROS interface, for the evaluator, the director and the recorders."""
