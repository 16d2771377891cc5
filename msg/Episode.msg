# A finished episode, with everything that is needed to score it and to replay it. The sim publishes this on the latched
# topic "episode" when the episode ends.

string episode_id  # The same id as in the episode's observations.
EpisodeKey key     # The values that identify this episode, such as its task and seed.
string task        # The instruction, in natural language.
# How the episode ended. A complete episode has one of these outcomes:
# - "terminated": the task reached a terminal state.
# - "truncated": the benchmark's step limit was reached.
# - "capped": the run's lower step limit was reached.
# - "unstable": the actions made the physics unstable.
# - "ended": a person ended the episode.
# The other outcomes are "discarded", "redo", "aborted", "error", and "fatal" (an error that stops a run of eval or
# record).
string outcome
string error       # The cause, if the outcome is "error", "fatal" or "unstable".
string[] caveats   # Warnings that are needed to interpret the episode's score.

# The action of every step, including held steps, before any action noise. Row-major, steps x width.
float32[] actions
float32[] rewards    # The reward of each step.
int32[] inferred_at  # For each step, the step whose observation the action was inferred from, or -1 for a held step.
bool[] successes     # The value of is_success after each step.
uint64[] digests     # Hashes of the non-image observations: one for step 0, and one after each step.
Metric[] metrics     # The simulator's info["metrics"] of the last step.
uint8[] last_frame   # JPEG of the cameras' final images, if the episode failed and the reset asked for it.

uint32 held_steps       # Number of held steps, in which the robot had no new action.
uint32 dropped_actions  # Number of repeated or outdated chunks that the sim ignored.
uint32 rendered_steps   # Number of observations that had images.
# For each new inference, the wall time from the observation to the answer, in milliseconds. Time that was reported in a
# Queued message is subtracted.
float32[] inference_ms
float64 wall_s          # Wall time of the episode, including its reset, in seconds.
float64 reset_s         # Part of wall_s spent building and resetting the simulator, or waiting for your node to start.
float64 step_s          # Part of wall_s spent on physics and rendering.
float64 agent_s         # Part of wall_s spent waiting for the agent, in lockstep only.
