"""Who drives: an observation goes in, a chunk of actions comes out. No ROS."""
