# The robot profile of LIBERO's Panda arm, with the interface of MoveIt Servo.
# Twists are in m/s and rad/s. Each finger's position goes from 0 (closed) to 0.04 m (open).
joints:
  gripper.left: panda_finger_joint1
  gripper.right: {name: panda_finger_joint2, scale: -1}
joint_states: /joint_states
eef_pose: /current_pose
cameras:
  image: /front_camera/color/image_raw
  image2: /wrist_camera/color/image_raw
controllers:
  /servo_node: {type: twist, command_in_type: speed_units, base_frame: panda_link0, ee_frame: panda_hand}
  /panda_hand_controller: {type: gripper, joints: [panda_finger_joint1], goal_tolerance: 0.003, allow_stalling: true}
