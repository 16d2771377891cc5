# A preset that sends a policy server the same observations as openpi's client examples/aloha_sim.
# That client sends no prompt, and the server converts the joint and gripper values itself.
control_mode: position
replan_steps: 10
inputs:
  state: {from: observation.state, dtype: float64}
  images:
    cam_high: {from: observation.images.top, size: [224, 224], layout: chw}
