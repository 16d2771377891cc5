# A preset that sends a policy server the same observations as openpi's client examples/libero/main.py.
# lerobot's frames are already rotated by 180 degrees, as that client's frames are.
env: {observation_height: 256, observation_width: 256}
control_mode: delta
replan_steps: 5
inputs:
  observation/image: {from: observation.images.image, size: [224, 224]}
  observation/wrist_image: {from: observation.images.image2, size: [224, 224]}
  observation/state: {from: observation.state, dtype: float64}
  prompt: task
