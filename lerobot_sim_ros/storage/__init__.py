"""What a run leaves on disk: the journal, bags, videos and datasets. No ROS."""
