# Heartbeat of a sim or of one of our agents, twice a second on "status" unless the node is busy.

string role         # "sim" or "agent"
string instance_id  # new for each start of the node
float64 uptime_s    # seconds since the node started
bool needs_images   # agent: whether step 0 must have images
string waiting_for  # what keeps it from working, then a line for each likely cause; empty if nothing has for a while
string agent        # agent: the name of the one that is loaded, in a run of several
bool is_compiling   # agent: it is compiling its policy, so the wait for it has no time limit
