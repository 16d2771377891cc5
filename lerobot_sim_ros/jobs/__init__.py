"""What each command does. No ROS: a job that needs running sims gets them as `SimClient`s."""
