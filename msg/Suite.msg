# A group of tasks.

string name               # lerobot's task group
int32[] task_ids          # the tasks that this sim can start
int32[] chained_task_ids  # those whose first frame in lerobot-eval depends on the episode before; see ResetEpisode
