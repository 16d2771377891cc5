"""Models the simulated robot as the user's node sees it: profile, joints and controller logic. It imports no ROS."""
