"""Wraps the operating system: files, processes, the terminal and the resource limits of the machine."""
