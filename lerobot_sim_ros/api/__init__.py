"""Implements the Python API. Each call runs its command in a child process, so the caller's process is unchanged."""
