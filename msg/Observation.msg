# One step of an episode. Published on "observation" for every step from 0, and repeated while
# an action is due.

std_msgs/Header header  # stamp: sim time, different for every step of one sim
string episode_id       # unique, also across restarts
EpisodeKey key          # which episode this is
uint32 step             # number of actions applied so far
string task             # the instruction, in natural language

NamedVector[] vectors   # every non-image observation
NamedImage[] images     # every camera, or none if nobody asked for this step's frames

float32[] action        # the action that led here; empty at step 0
float32[] applied_action  # that action with its noise; empty without the factor action_noise
float32 reward          # the reward for that action
bool terminated         # the task reached a terminal state
bool truncated          # a step limit was reached
bool is_success         # the task is solved at this step
Metric[] metrics        # the latest info["metrics"]
bool action_due         # the sim wants an ActionChunk that answers this step
