# The robot profile of Meta-World's Sawyer arm, with the interface of MoveIt Servo.
# Twists are in m/s, and the hand does not rotate.
# The gripper's joint position is the distance between its fingers, from 0.03 m (closed) to 0.1 m (open).
joints:
  gripper.opening: {name: gripper_opening, scale: 0.1}
joint_states: /joint_states
eef_pose: /current_pose
cameras:
  image: /camera/color/image_raw
controllers:
  /servo_node: {type: twist, command_in_type: speed_units}
  /gripper_controller: {type: gripper, joints: [gripper_opening], goal_tolerance: 0.003, allow_stalling: true}
