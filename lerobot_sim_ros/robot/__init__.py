"""The simulated robot as a user's node sees it: its profile, its joints and what its controllers compute. No ROS."""
