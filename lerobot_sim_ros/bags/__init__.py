"""Reading, writing and checking rosbag2 bags. No ROS: callers bring the functions that encode messages."""
