"""Contains the function that runs each command."""
