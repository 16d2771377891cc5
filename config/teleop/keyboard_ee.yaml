# Maps the inputs of --teleop.type=keyboard_ee to action components.
# The arrow keys move horizontally, the Shift keys move down and up, and the Ctrl keys close and open the gripper.
# The teleoperator sends delta_x = +1 for Left, delta_y = +1 for Down, and gripper = 0 (close), 1 (stay) or 2 (open).
agent.x: {move: {delta_x: -10}}
agent.y: {move: {delta_y: 10}}
eef.delta.x: {move: {delta_x: -0.5}}
eef.delta.y: {move: {delta_y: -0.5}}
eef.delta.z: {move: {delta_z: 0.5}}
gripper.command: {latch: {gripper=0: 1, gripper=2: -1}}
