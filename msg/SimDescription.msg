# The benchmark that a sim node runs, and its settings. Published on the latched topic "description".

uint32 format_version  # Version of these messages, and therefore of a bag that contains them.
string instance_id     # Unique id, which is new each time the node starts.
string run_id          # Id of the run that started this sim. Empty for a standalone sim.

string benchmark          # The value of lerobot's --env.type.
string semantics          # Versioned name of the benchmark's conventions, such as "libero-delta-v1".
string robot_type         # The robot_type of a dataset that is recorded from this sim.
float64 fps               # Steps per second of sim time.
string control_mode       # What an action commands: "position", "delta" or "eef_pose".
Feature[] features        # The parts of an observation.
Feature action            # The action's shape and component names.
float32[] action_low      # Lower bound of each action component, or -inf where it is unknown.
float32[] action_high     # Upper bound of each action component, or +inf where it is unknown.
Suite[] suites            # The tasks, in the order in which they are scored.
uint32 max_episode_steps  # The benchmark's step limit for the first task.

string mode           # The time mode: "lockstep" or "realtime".
bool keyed            # True if an episode depends only on its EpisodeKey, and not on earlier episodes.
bool privileged       # True if the observations include "privileged.state".
string settings_json  # JSON with the settings that rebuild the simulator, and the "agent" and "renderer".
string versions_json  # JSON that maps package names to their versions.
