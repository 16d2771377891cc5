# One observation, or the action.

string name      # LeRobot's key, such as "observation.state"
string dtype     # NumPy name; "uint8" with a three-number shape is an RGB camera
uint32[] shape   # height, width, 3 for a camera
string[] names   # one name for each component of a vector; otherwise empty
