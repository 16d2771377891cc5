# The time that an observation waited because the policy node was serving other sims. The policy node publishes this on
# "queued", just before it starts to infer from that observation.

string episode_id  # Copied from the observation.
uint32 step        # Copied from the observation.
float32 waited_ms  # The wait, in milliseconds. It does not count as the policy's latency.
