# An agent's answer to an Observation whose action_due is true. Published on "action".

string agent_id              # new for each start of the agent; one agent drives a whole episode
string episode_id            # copied from the observation
uint32 step                  # copied from the observation

float32[] actions            # one or more actions end to end, in the description's component order
uint32 width 0               # components in each action; 0 means that "actions" is a single action
bool new_inference true      # false if these actions were left over from an earlier inference
bool next_needs_images true  # whether the observation after the last action must have images
string error                 # if set, the agent cannot answer: the episode ends with this error
