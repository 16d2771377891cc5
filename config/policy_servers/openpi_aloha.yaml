# What openpi's examples/aloha_sim sends. It has no prompt, and the server converts joints and grippers itself.
control_mode: position
replan_steps: 10
inputs:
  state: {from: observation.state, dtype: float64}
  images:
    cam_high: {from: observation.images.top, size: [224, 224], layout: chw}
