"""The Python API. Each call runs its command in a process of its own, and so leaves the caller's as it was."""
