"""Defines how strong each factor of a condition, such as `camera` or `mass`, is at levels 1, 2 and 3.

If you change a value here, stored episodes of that condition can no longer be reproduced.
"""

CAMERA_SHIFT_M = (0.02, 0.05, 0.10)
CAMERA_TURN_DEGREES = (1.0, 2.5, 5.0)
FIELD_OF_VIEW_SHARE = (0.02, 0.05, 0.10)
BRIGHTNESS_RATIO = (1.2, 1.5, 1.9)
LIGHT_TURN_DEGREES = (10.0, 25.0, 45.0)
LIGHT_CAST_SHARE = (0.05, 0.12, 0.25)
PAINT_SHARE = (0.2, 0.45, 0.8)
GREY_LEVELS = (5.0, 15.0, 40.0)  # The standard deviation of image noise, on a scale of 0 to 255.
METRES_OR_RADIANS = (0.002, 0.01, 0.03)  # The standard deviation of noise on a state or on a target action.
DELTA_SHARE = (0.05, 0.2, 0.5)  # The same for a delta action, as a share of the largest possible action.
FRICTION_RATIO = (1.5, 3.0, 8.0)
MASS_RATIO = (1.5, 3.0, 8.0)
PUSH_M_S = (0.4, 0.8, 1.2)
PUSH_M = (0.01, 0.025, 0.05)  # A pushed object is stopped if it moves this far within PUSH_S.
