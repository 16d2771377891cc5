"""Parses a command line or a config file into a typed request."""
