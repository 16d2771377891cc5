"""Call a loaded LeRobot policy as lerobot-eval does, for one episode or for a batch."""
