"""Agents that live in the process that called the Python API."""
