geometry_msgs/TransformStamped[] transforms  # each is a child frame's pose in its parent's
