# Maps the inputs of --teleop.type=gamepad to action components.
# The left stick sends delta_x = +1 when pushed forward, and delta_y = +1 when pushed left. The right stick sends
# delta_z. The input `gripper` is 0 (close), 1 (stay) or 2 (open).
agent.x: {move: {delta_y: -15}}
agent.y: {move: {delta_x: -15}}
eef.delta.x: {move: {delta_y: -1}}
eef.delta.y: {move: {delta_x: 1}}
eef.delta.z: {move: {delta_z: 1}}
gripper.command: {latch: {gripper=0: 1, gripper=2: -1}}
