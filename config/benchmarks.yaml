# Every benchmark, once. `make test`, `make reference` and `lerobot-sim-ros list` read this file.
#
#   extra              the pip extra that installs it, and `module`, which that makes importable
#   suites             what --env.task takes
#   smoke              the --env.* flags of the task that tests run
#   max_episode_steps  the step cap of those tests
#   rename_map         the --rename_map under which the tests' checkpoint is scored
#   parity             whether tests compare every action with lerobot's own rollout
#   worker_memory_gb   memory of one sim process, for the default --workers
#   expert             MODULE:FUNCTION behind --agent=expert
#   reference          a published checkpoint, its score (null where we know of none) and its flags;
#                      `migrate` if it is from before processor files, and needs `lerobot-sim-ros convert`
local:
  pusht:
    extra: pusht
    module: gym_pusht
    suites: [PushT-v0]
    smoke: {task: PushT-v0}
    max_episode_steps: 30
    parity: true
    worker_memory_gb: 0.3
    reference:
      checkpoint: lerobot/diffusion_pusht
      migrate: true
      pc_success: 65.4
      source: https://huggingface.co/lerobot/diffusion_pusht
      flags: {env.task: PushT-v0, eval.n_episodes: 500}
  metaworld:
    extra: metaworld
    module: metaworld
    suites: [easy, medium, hard, very_hard, "any of the 50 task names, such as push-v3"]
    smoke: {task: push-v3}
    max_episode_steps: 10
    rename_map: {observation.image: observation.images.camera1}
    parity: true
    worker_memory_gb: 0.8
    expert: lerobot_sim_ros.agents.metaworld_expert:make_expert
    reference:
      checkpoint: lerobot/smolvla_metaworld
      pc_success: null
      source: https://huggingface.co/lerobot/smolvla_metaworld
      flags:
        env.task: easy,medium,hard,very_hard
        eval.n_episodes: 10
        policy.empty_cameras: 2
        policy.input_features: null  # it declares those of its base model
        rename_map: {}
  aloha:
    extra: aloha
    module: gym_aloha
    suites: [AlohaInsertion-v0, AlohaTransferCube-v0]
    smoke: {task: AlohaTransferCube-v0}
    max_episode_steps: 6
    parity: true
    worker_memory_gb: 0.8
    reference:
      checkpoint: lerobot/act_aloha_sim_transfer_cube_human
      migrate: true
      pc_success: 83.0
      source: https://huggingface.co/lerobot/act_aloha_sim_transfer_cube_human
      flags: {env.task: AlohaTransferCube-v0, eval.n_episodes: 500}
  libero:
    extra: libero
    module: libero
    suites: [libero_spatial, libero_object, libero_goal, libero_10, libero_90]
    smoke: {task: libero_goal, task_ids: [0, 7], observation_height: 128, observation_width: 128}
    max_episode_steps: 6
    parity: true
    worker_memory_gb: 3.0
    reference:
      checkpoint: lerobot/pi05_libero_finetuned
      pc_success: 97.5
      source: https://huggingface.co/docs/lerobot/libero
      flags:
        env.task: libero_spatial,libero_object,libero_goal,libero_10
        eval.n_episodes: 10
        policy.n_action_steps: 10

# These need their own Python environment or a GPU, so they come through lerobot-env-server.
served:
  libero_plus: LIBERO's suite names
  robocasa: task names, such as CloseFridge
  robolab: task names
  robomme: task names, such as PickXtimes
  robotwin: task names, such as beat_block_hammer
  vlabench: task names, such as select_fruit
