# The image of one camera.

string name              # LeRobot's feature name, such as "observation.images.top".
sensor_msgs/Image image  # The image, which is always rgb8 without row padding.
