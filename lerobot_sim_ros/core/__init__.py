"""Holds the code that every layer shares: run settings, episode records, errors and crash-safe file access."""
