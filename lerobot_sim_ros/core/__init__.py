"""What every layer shares: the description of a run, the records of an episode, errors and safe files."""
