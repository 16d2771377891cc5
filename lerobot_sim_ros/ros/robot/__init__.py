"""The topics and commands that make a sim look like an ordinary robot."""
