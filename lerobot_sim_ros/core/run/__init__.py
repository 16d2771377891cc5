"""The description of a run, and the rules for when two runs may share one score."""
