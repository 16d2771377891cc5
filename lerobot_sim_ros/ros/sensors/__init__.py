"""Publishes a sim's standard ROS topics: joint states, cameras, the 3D scene and `/clock`."""
