# What vla-eval's LIBEROBenchmark sends. lerobot's frames are already turned by 180 degrees, as that client's are.
env: {observation_height: 256, observation_width: 256}
control_mode: delta
inputs:
  images:
    agentview: {from: observation.images.image, size: [256, 256]}
    wrist: {from: observation.images.image2, size: [256, 256], if: send_wrist_image}
  task_description: task
  states: {from: observation.state, dtype: float64, if: send_state, keep_rotation: quat_no_antipodal}
gripper: {snap: true}
action_spec: {position: delta_xyz, gripper: binary_close_positive}
# X-VLA's server asks for this. It also reads controller_states, which lerobot's LIBERO does not give.
refused_params: [absolute_action]
