"""A benchmark as the user's robot: its joints, what its controllers compute, and its scene. Nothing here needs ROS."""
