# From a policy node that serves several sims, on "queued", just before it starts on an observation that has waited.

string episode_id  # copied from the observation
uint32 step        # copied from the observation
float32 waited_ms  # how long the observation waited for other sims; this is not the policy's latency
