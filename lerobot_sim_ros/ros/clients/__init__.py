"""Implements the client side of a sim's ROS interface, for the nodes that start episodes or record them."""
