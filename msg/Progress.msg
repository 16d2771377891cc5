# How far a recorder has come. Published on "progress", and repeated as a heartbeat.

string name                # the recorder's role, as a reset names it: "recorder", "bag", ...
string instance_id         # new for each start of the recorder
string episode_id          # the episode it is taking in; empty before the first
uint32 step                # the last step of that episode that it took in
string settled_episode_id  # the last episode that it has finished with
string settled_as          # "saved" (durable), "skipped" (not wanted) or "lost" (did not arrive whole)
