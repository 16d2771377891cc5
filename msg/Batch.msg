# The episodes that a policy node infers together. Latched on "batch" beside the batch's first sim, by the evaluator or
# the director: once all of them have started, and again whenever one is over.

string[] episode_ids  # one for each row; empty for a row that has no episode, or no longer
