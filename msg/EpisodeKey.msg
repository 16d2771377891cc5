# The values that identify one episode. In lockstep, the same episode key and settings give the same episode.

string suite         # The group of tasks, such as "easy" or "libero_10".
int32 task_id        # The task's number within the suite.
int32 episode_index  # The episode's number within the task, starting at 0.
int64 seed           # Seed of the simulator and of the agent: the run's seed + episode_index.
float64 latency_ms   # Simulated delay from an observation to the actions inferred from it, in milliseconds.
string agent         # Name of the agent that chooses the actions. Empty if the run has only one agent.
string condition     # Change to the simulated world, such as "camera:2+light:1". Empty if there is none.
string inference     # "async" or "rtc" if the robot keeps moving during an inference. Empty if it waits.
