# One part of an observation that is not an image.

string name       # LeRobot's feature name, such as "observation.state", or "privileged.state".
float32[] values  # The values, row-major. SimDescription.features gives the shape and the component names.
