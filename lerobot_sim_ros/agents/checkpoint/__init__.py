"""Finds, identifies and loads a saved LeRobot policy."""
