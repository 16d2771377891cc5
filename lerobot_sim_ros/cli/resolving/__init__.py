"""Turns parsed flags into a complete `RunSpec`, by looking up the benchmark, the agents and any resumed run."""
