# The name, type and shape of one part of an observation, or of the action.

string name     # LeRobot's feature name, such as "observation.state".
string dtype    # NumPy dtype. A "uint8" feature with three dimensions is an RGB camera.
uint32[] shape  # Size of each dimension. For a camera, this is height, width, 3.
string[] names  # The name of each component of a vector. Empty for other features.
