"""The simulator behind a few methods, and the episode contract around it. No ROS, no torch."""
