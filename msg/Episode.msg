# A whole episode: enough to score it and to replay it. Latched on "episode" when it ends.

string episode_id        # as in its observations
EpisodeKey key           # which episode this is
string task              # the instruction
# How it ended. Whole episodes: "terminated", "truncated" (the benchmark's limit), "capped" (the
# run's lower limit), "unstable" (the actions made the physics blow up), "ended" (by a person).
# Others: "discarded", "redo", "aborted", "error", and in a run's sim "fatal" (an error that stops the run).
string outcome
string error             # the cause, if outcome is "error", "fatal" or "unstable"
string[] caveats         # sentences that its score has to be read with

float32[] actions        # steps x width, row-major, held steps included, before any action noise
float32[] rewards        # one for each step
int32[] inferred_at      # for each step: the step whose observation its action was inferred from, or -1 if it was held
bool[] successes         # is_success after each step
uint64[] digests         # hash of the vector observations: step 0, then one after each step
Metric[] metrics         # the last step's info["metrics"]
uint8[] last_frame       # JPEG of its cameras at the end, if it failed and the reset asked for that

uint32 held_steps        # steps on which the sim held, for want of an action
uint32 dropped_actions   # repeated or outdated chunks that were ignored
uint32 rendered_steps    # observations that had images
float32[] inference_ms   # for each new inference: wall time from observation to answer, less any Queued time
float64 wall_s           # wall time of the episode, its reset included, in seconds
float64 reset_s          # of which: building and resetting the simulator, and waiting for your node to start
float64 step_s           # of which: physics and rendering
float64 agent_s          # of which: waiting for the agent (lockstep only)
