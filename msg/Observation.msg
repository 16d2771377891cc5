# One step of an episode. The sim publishes this on "observation" for every step, starting at step 0, and repeats it
# while it waits for an action.

std_msgs/Header header  # The stamp is the sim time, which is different for every step of one sim.
string episode_id       # Unique id of the episode, even across restarts of the sim.
EpisodeKey key          # The values that identify this episode, such as its task and seed.
uint32 step             # Number of actions applied so far.
string task             # The instruction, in natural language.

NamedVector[] vectors  # Every part of the observation that is not an image.
NamedImage[] images    # The camera images. Empty if no node asked for this step's images.

float32[] action          # The action that led to this step. Empty at step 0.
float32[] applied_action  # That action with noise added. Empty unless the condition includes action_noise.
float32 reward            # The reward for that action.
bool terminated           # True if the task has reached a terminal state.
bool truncated            # True if a step limit has been reached.
bool is_success           # True if the task is solved at this step.
Metric[] metrics          # The simulator's latest info["metrics"].
bool action_due           # True if the sim wants an ActionChunk that answers this step.
