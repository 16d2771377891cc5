# A group of tasks.

string name       # lerobot's task group
int32[] task_ids  # the tasks that this sim can start
