"""Messages, QoS, transport and the nodes. The only package that imports rclpy."""
