float64 position    # target, in the gripper joint's unit
float64 max_effort  # newtons; a sim ignores it
