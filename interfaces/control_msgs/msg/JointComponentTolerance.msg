# The same for a joint with several degrees of freedom. No sim has one.

uint16 X_AXIS=1
uint16 Y_AXIS=2
uint16 Z_AXIS=3
uint16 TRANSLATION=4
uint16 ROTATION=5

string joint_name     # the joint
uint16 component      # one of the constants
float64 position      # metres or radians
float64 velocity      # the same a second
float64 acceleration  # the same a second squared
