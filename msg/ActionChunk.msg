# One or more actions, with which an agent answers an Observation whose action_due is true. Published on "action".

string agent_id    # Unique id, new each time the agent starts. It must not change within an episode.
string episode_id  # Copied from the observation.
uint32 step        # Copied from the observation.

float32[] actions            # The actions, concatenated. SimDescription.action gives the order of the components.
uint32 width 0               # Number of components in each action. 0 means that "actions" is a single action.
bool new_inference true      # False if these actions are left over from an earlier inference.
bool next_needs_images true  # Whether the observation after the last of these actions must have images.
string error                 # If not empty, the agent has failed, and the episode ends with this error.
