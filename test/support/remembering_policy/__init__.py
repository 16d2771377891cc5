"""This plugin is an ACT with a memory that its config does not show."""
