"""Hand the episodes of a job to the sims, and retry those that end in an error."""
