# The episodes for which a policy node should infer together. The evaluator or the director publishes this on the
# latched topic "batch", in the namespace of the batch's first sim. It is published once all the episodes have started,
# and again whenever an episode ends.

string[] episode_ids  # One id for each row of the batch. The id is empty if the row has no running episode.
