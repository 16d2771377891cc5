# The heartbeat of a sim or of this package's policy node. Published on "status" twice a second, unless the node is
# busy.

string role         # "sim" or "agent".
string instance_id  # Unique id, which is new each time the node starts.
float64 uptime_s    # Seconds since the node started.
bool needs_images   # Agent only: whether step 0 must have images.
# What the node is waiting for, followed by a line for each likely cause. Empty unless the wait has lasted a while.
string waiting_for
string agent        # Agent only: the name of the loaded agent, in a run with several agents.
bool is_compiling   # Agent only: true while the policy is being compiled, which has no timeout.
