"""Reads and writes a run's files: the log of finished episodes, bags, videos and datasets. It does not import ROS."""
