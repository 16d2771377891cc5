# Run with: lerobot-env-server --config_path=examples/server.yaml
# The server listens on tcp/127.0.0.1:7448.
deployment: metaworld
sim:
  type: metaworld
  task: push-v3
  kwargs:
    gym_kwargs: {obs_type: pixels_agent_pos}
