# The robot profile of ALOHA, as two ViperX arms under ros2_control. Arm joints are in radians.
# The benchmark's grippers go from 0 (closed) to 1 (open). This profile converts that to the left finger's position,
# in metres.
joints:
  joint_0: left_waist
  joint_1: left_shoulder
  joint_2: left_elbow
  joint_3: left_forearm_roll
  joint_4: left_wrist_angle
  joint_5: left_wrist_rotate
  joint_6: {name: left_finger, offset: 0.01844, scale: 0.03956}
  joint_7: right_waist
  joint_8: right_shoulder
  joint_9: right_elbow
  joint_10: right_forearm_roll
  joint_11: right_wrist_angle
  joint_12: right_wrist_rotate
  joint_13: {name: right_finger, offset: 0.01844, scale: 0.03956}
joint_states: /joint_states
cameras:
  top: /cam_high/color/image_raw
controllers:
  /left_arm_controller:
    type: joint_trajectory
    joints: [left_waist, left_shoulder, left_elbow, left_forearm_roll, left_wrist_angle, left_wrist_rotate]
  /left_gripper_controller: {type: gripper, joints: [left_finger], goal_tolerance: 0.003, allow_stalling: true}
  /right_arm_controller:
    type: joint_trajectory
    joints: [right_waist, right_shoulder, right_elbow, right_forearm_roll, right_wrist_angle, right_wrist_rotate]
  /right_gripper_controller: {type: gripper, joints: [right_finger], goal_tolerance: 0.003, allow_stalling: true}
