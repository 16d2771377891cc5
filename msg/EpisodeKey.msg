# Names one episode. In lockstep, the same key under the same settings gives the same episode.

string suite         # lerobot's task group, such as "easy" or "libero_10"
int32 task_id        # task within the suite
int32 episode_index  # k: the task's k-th episode, from 0
int64 seed           # seed of the simulator and of the agent: the run's seed + k
float64 latency_ms   # sim time from an observation to the actions of its inference, in milliseconds
string agent         # which of the run's agents drives; empty if it has only one
string condition     # what is changed in the world, such as "camera:2+light:1"; empty for nominal
string inference     # "async" or "rtc": the robot plays on while the agent infers; empty: it holds
