"""Supports agents that are objects in the process that called the Python API."""
