# A non-image observation.

string name       # LeRobot's key, or "privileged.state"
float32[] values  # row-major; the description gives the shape and the component names
