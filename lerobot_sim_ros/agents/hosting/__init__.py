"""Holds the parts of the policy node that need no ROS: batching observations, and loading and running agents."""
