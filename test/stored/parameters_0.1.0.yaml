/eval/bag_writer:
  ros__parameters:
    folder: out/bag
    run_id: d72a1ef8
    sims: '["/eval"]'
/eval/evaluator:
  ros__parameters:
    crew.helpers: '["agent", "bag"]'
    crew.run_id: d72a1ef8
    crew.sims: '["/eval"]'
    crew.timeout_s: 600.0
    eval.fail_below: 0.0
    eval.full_bag: true
    eval.latencies_ms: '[0.0, 50.0]'
    eval.max_episode_steps: '5'
    eval.n_episodes: 2
    eval.output_dir: out
    eval.resume: false
    eval.seed: 7
    eval.server: 'null'
    eval.settings: '{"agent": {"kind": "expert"}, "speed": 1.0}'
    eval.shard: '[0, 1]'
    eval.smoke: false
    eval.videos: 0
/eval/policy:
  ros__parameters:
    agent.kind: expert
    agent.options: '{"factory": "lerobot_sim_ros.agents.metaworld_expert:make_expert"}'
    run_id: d72a1ef8
    sims: '["/eval"]'
/eval/sim:
  ros__parameters:
    benchmark.plugins: '[]'
    benchmark.server: 'null'
    benchmark.sim: '{"type": "metaworld", "task": "reach-v3", "kwargs": {"gym_kwargs": {"obs_type": "pixels_agent_pos", "render_mode": "rgb_array"}}}'
    benchmark.task_ids: 'null'
    benchmark.type: metaworld
    controls: false
    echo_actions: true
    joy_map: ''
    latency_ms: 0.0
    max_episode_steps: 0
    privileged: true
    run_id: d72a1ef8
    seed: 1000
    timing.await_agent: false
    timing.realtime: false
    timing.speed: 1.0
    timing.timeout_s: 60.0
/record/director:
  ros__parameters:
    crew.helpers: '["agent", "recorder"]'
    crew.run_id: 51f3f72c
    crew.sims: '["/record"]'
    crew.timeout_s: 600.0
    dataset.encoder_threads: 0
    dataset.only_successes: false
    dataset.private: false
    dataset.push_to_hub: false
    dataset.repo_id: test/push
    dataset.rgb_encoder: '{}'
    dataset.root: out
    dataset.single_task: ''
    dataset.tags: '["a", "b"]'
    dataset.video: true
    record.command: lerobot-sim-ros record --robot.env.type=pusht --agent=random --dataset.repo_id=test/push --dataset.root=out --dataset.num_episodes=3 --dataset.tags=a,b --sim.latency_ms=20 --workers=1 --namespace=/record --print_plan=true --resume=true
    record.episode_time_s: 'null'
    record.fps: 'null'
    record.latency_ms: 20.0
    record.max_episode_steps: 0
    record.max_failures: 25
    record.num_episodes: 3
    record.resume: false
    record.seed: 1000000
    record.task_id: 'null'
/record/policy:
  ros__parameters:
    agent.kind: random
    agent.options: '{}'
    run_id: 51f3f72c
    sims: '["/record"]'
/record/recorder:
  ros__parameters:
    command: Start the recorder again with resume:=true, and stop it with Ctrl-C.
    dataset.encoder_threads: 0
    dataset.only_successes: false
    dataset.private: false
    dataset.push_to_hub: false
    dataset.repo_id: test/push
    dataset.rgb_encoder: '{}'
    dataset.root: out
    dataset.single_task: ''
    dataset.tags: '["a", "b"]'
    dataset.video: true
    num_episodes: 0
    resume: false
    run_id: 51f3f72c
/record/sim:
  ros__parameters:
    benchmark.plugins: '[]'
    benchmark.server: 'null'
    benchmark.sim: '{"type": "gym", "task": "PushT-v0", "fps": 10, "control_mode": "position", "semantics": "pusht-position-v1", "state_names": ["agent.x", "agent.y"], "action_names": ["agent.x", "agent.y"], "kwargs": {"gym_id": "gym_pusht/PushT-v0", "gym_kwargs": {"obs_type": "pixels_agent_pos", "render_mode": "rgb_array", "visualization_width": 384, "visualization_height": 384, "max_episode_steps": 300}, "disable_env_checker": true, "instruction": "Push the T-shaped block onto the T-shaped target."}}'
    benchmark.task_ids: 'null'
    benchmark.type: pusht
    controls: true
    echo_actions: false
    joy_map: ''
    latency_ms: 0.0
    max_episode_steps: 0
    privileged: false
    run_id: 51f3f72c
    seed: 1000
    timing.await_agent: false
    timing.realtime: false
    timing.speed: 1.0
    timing.timeout_s: 60.0
/alone/sim:
  ros__parameters:
    benchmark.plugins: '[]'
    benchmark.server: 'null'
    benchmark.sim: '{"type": "gym", "task": "PushT-v0", "fps": 10, "control_mode": "position", "semantics": "pusht-position-v1", "state_names": ["agent.x", "agent.y"], "action_names": ["agent.x", "agent.y"], "kwargs": {"gym_id": "gym_pusht/PushT-v0", "gym_kwargs": {"obs_type": "pixels_agent_pos", "render_mode": "rgb_array", "visualization_width": 384, "visualization_height": 384, "max_episode_steps": 300}, "disable_env_checker": true, "instruction": "Push the T-shaped block onto the T-shaped target."}}'
    benchmark.task_ids: 'null'
    benchmark.type: pusht
    controls: true
    echo_actions: false
    joy_map: ''
    latency_ms: 0.0
    max_episode_steps: 9
    privileged: true
    run_id: ''
    seed: 1000
    timing.await_agent: false
    timing.realtime: true
    timing.speed: 2.0
    timing.timeout_s: 3600.0
