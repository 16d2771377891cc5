# Limits on one joint's error. 0 keeps the controller's limit, and -1 removes it.

string name           # the joint
float64 position      # in the joint's unit
float64 velocity      # in that unit a second
float64 acceleration  # a sim ignores it
