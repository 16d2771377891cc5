# Lists every benchmark that this package knows. The package, `make test` and `make reference` read this file.
#
# The fields of a benchmark that runs locally:
#   extra              The pip extra that installs the benchmark.
#   module             The Python module that the extra provides.
#   suites             The values that --env.task accepts.
#   smoke              The --env.* flags of the task that the tests run.
#   max_episode_steps  The step limit in those tests.
#   rename_map         The --rename_map with which the tests evaluate their checkpoint.
#   parity             Whether the tests compare every action with lerobot's own rollout.
#   worker_memory_gb   The memory that one sim process needs, from which the default of --workers is computed.
#   expert             The MODULE:FUNCTION that --agent=expert runs.
#   reference          A published checkpoint, its published score (null if we know of none) and the flags to evaluate
#                      it with. `migrate` marks a checkpoint that is older than lerobot's processor files, and so
#                      needs `lerobot-sim-ros convert`.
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
        policy.input_features: null  # The checkpoint declares the input features of its base model.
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

# These benchmarks need their own Python environment or a GPU, so they run in lerobot-env-server.
# Each value says what --env.task accepts.
served:
  libero_plus: LIBERO's suite names
  robocasa: task names, such as CloseFridge
  robolab: task names
  robomme: task names, such as PickXtimes
  robotwin: task names, such as beat_block_hammer
  vlabench: task names, such as select_fruit

# Under pose control, these benchmarks take targets for a frame that differs from the hand frame in their state. The
# value is the angle from the state's frame to the target's frame, in degrees about the hand's z axis.
target_frame_turns:
  libero: -90
  libero_plus: -90
