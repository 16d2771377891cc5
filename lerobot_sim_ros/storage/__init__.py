"""Reads and writes what a run leaves on disk: the journal, bags, videos and datasets. It does not import ROS."""
