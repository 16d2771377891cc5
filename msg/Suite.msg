# A group of tasks.

string name               # The suite's name in lerobot, such as "libero_10".
int32[] task_ids          # The tasks that this sim can start.
# The tasks whose first frame in lerobot-eval depends on the previous episode. See previous_actions in ResetEpisode.
int32[] chained_task_ids
