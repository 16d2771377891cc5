# A preset that sends a policy server the same observations as vla-eval's LIBEROBenchmark client.
# lerobot's frames are already rotated by 180 degrees, as that client's frames are.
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
# A server that asks for one of these parameters is refused. X-VLA's server asks for absolute_action, and it also
# reads controller_states, which lerobot's LIBERO does not provide.
refused_params: [absolute_action]
