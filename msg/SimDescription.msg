# What a sim node runs. Latched on "description".

uint32 format_version     # version of these messages, and so of a bag that holds them
string instance_id        # new for each start of the node
string run_id             # the run that started this sim; empty for a sim started alone

string benchmark          # lerobot's --env.type
string semantics          # name of the conventions, such as "libero-delta-v1"
string robot_type         # robot_type of a dataset recorded here
float64 fps               # steps in one second of sim time
string control_mode       # what an action commands: "position", "delta" or "eef_pose"
Feature[] features        # the observations
Feature action            # the action
float32[] action_low      # lower bound of each action component; -inf where unknown
float32[] action_high     # upper bound of each action component; +inf where unknown
Suite[] suites            # the tasks, in the order in which they are scored
uint32 max_episode_steps  # the first task's own step limit

string mode               # "lockstep" or "realtime"
bool keyed                # true if an episode depends on its key alone, not on earlier episodes
bool privileged           # true if observations carry "privileged.state"
string settings_json      # JSON: the settings that rebuild the simulator; under "agent" who drives it, and its "renderer"
string versions_json      # JSON: package name -> version
