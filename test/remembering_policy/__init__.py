"""A policy plugin: ACT with a memory that its config does not show."""
