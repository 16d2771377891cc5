"""Does the work of each command, without importing ROS. A job reaches running sims through `SimClient`s."""
