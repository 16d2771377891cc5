# Run with: lerobot-sim-ros eval --config_path=examples/eval.yaml
env:
  type: metaworld
  task: reach-v3,push-v3
agent: expert
eval:
  n_episodes: 5
sim:
  latency_ms: [0, 50]
