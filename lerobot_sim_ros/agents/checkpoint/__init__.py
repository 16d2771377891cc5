"""Find, identify and load a saved LeRobot policy."""
