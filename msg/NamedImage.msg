# One camera's frame.

string name              # LeRobot's key, such as "observation.images.top"
sensor_msgs/Image image  # always rgb8, with no padding
