"""LeRobot's simulation benchmarks on ROS 2."""

from pkgutil import extend_path

# Run from a checkout, this folder hides an installed copy, which has the generated `msg` and `srv`.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"
