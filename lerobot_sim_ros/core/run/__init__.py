"""Describes a run, and decides when the episodes of two runs may be combined into one score."""
