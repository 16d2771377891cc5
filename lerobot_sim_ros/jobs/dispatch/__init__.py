"""Hands the episodes of a job to the sims, and retries episodes that end in an error."""
