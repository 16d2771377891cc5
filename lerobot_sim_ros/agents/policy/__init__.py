"""Calls a loaded LeRobot policy in the same way as lerobot-eval, for one episode or for a batch."""
